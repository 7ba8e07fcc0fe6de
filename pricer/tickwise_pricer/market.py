"""What a price depends on besides the contract and the model."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tickwise_pricer.contracts import check_dividend, check_move
from tickwise_streamer.errors import InputError

Floats = NDArray[np.float64]


class Jump(NamedTuple):
    """A cash dividend or an event, ``years`` from now."""

    years: float
    size: float
    trading_years: float | None = None


@dataclass(frozen=True)
class Market:
    """The spot, with continuously compounded rates.

    ``rate`` is a number, or zero rates by years. ``dividends`` are pairs of years and amount, and
    ``events`` pairs of years and the standard deviation of the log return that they add.
    """

    spot: float
    rate: float | Mapping[Any, float]
    dividend_yield: float = 0.0
    dividends: Sequence[tuple[float, float] | Jump] = ()
    events: Sequence[tuple[float, float] | Jump] = ()

    def __post_init__(self) -> None:
        if not math.isfinite(self.spot):
            raise InputError(f"The spot is {self.spot}. Give a number.")
        _check_rate("dividend yield", self.dividend_yield)
        for _, rate in self._curve:
            _check_rate("rate", rate)
        for jumps, check in ((self.dividends, check_dividend), (self.events, check_move)):
            for years, size, *_ in jumps:
                check(size)
                if not math.isfinite(years):
                    raise InputError(f"A dividend or event is {years} years away. Give a number.")

    def interest(self, years: Floats) -> Floats:
        """The log growth of money. Forward rates are flat between the curve's points."""
        last, rate = self._curve[-1]
        times, rates = np.array([(0, 0), *self._curve]).T
        inside: Floats = np.interp(years, times, times * rates)
        return inside + rate * np.maximum(years - last, 0)

    def zero_rate(self, years: float) -> float:
        if len(self._curve) == 1 or years == 0:
            return self._curve[0][1]
        return float(self.interest(np.array([years]))[0]) / years

    @cached_property
    def _curve(self) -> list[tuple[float, float]]:
        if not isinstance(self.rate, Mapping):
            return [(1.0, self.rate)]
        try:
            curve = sorted((float(years), rate) for years, rate in self.rate.items())
        except ValueError:
            curve = []
        if not curve or not all(0 < years < math.inf for years, _ in curve):
            raise InputError("A rate curve maps positive years to rates, as in 0.25=0.04,2=0.035.")
        return curve


def _check_rate(name: str, rate: float) -> None:
    if not -1 < rate < 1:
        raise InputError(f"The {name} is {rate}. Give a fraction, such as 0.04 for 4%.")
