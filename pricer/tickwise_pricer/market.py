"""What a price depends on besides the contract and the model."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from tickwise_pricer.arrays import Doubles
from tickwise_pricer.contracts import check_dividend, check_move
from tickwise_pricer.premium import Premium
from tickwise_streamer.errors import InputError

_Points = list[tuple[float, float]]


class Jump(NamedTuple):
    """A cash dividend or an event, ``years`` from now."""

    years: float
    size: float
    trading_years: float | None = None


@dataclass(frozen=True)
class Market:
    """The spot, with continuously compounded rates.

    ``rate`` and ``dividend_yield`` are numbers, or zero rates by years. ``dividends`` are pairs of
    years and amount, and ``events`` pairs of years and the deviation of the log return they add.
    """

    spot: float
    rate: float | Mapping[Any, float]
    dividend_yield: float | Mapping[Any, float] = 0.0
    dividends: Sequence[tuple[float, float] | Jump] = ()
    events: Sequence[tuple[float, float] | Jump] = ()
    premium: Premium | None = None
    """For a learned model's risk."""

    def __post_init__(self) -> None:
        if not math.isfinite(self.spot):
            raise InputError(f"The spot is {self.spot}. Give a number.")
        for name, curve in (("dividend yield", self._yields), ("rate", self._rates)):
            for _, rate in curve:
                _check_rate(name, rate)
        for jumps, check in ((self.dividends, check_dividend), (self.events, check_move)):
            for years, size, *_ in jumps:
                check(size)
                if not math.isfinite(years):
                    raise InputError(f"A dividend or event is {years} years away. Give a number.")

    def interest(self, years: Doubles) -> Doubles:
        """The log growth of money."""
        return _accrued(self._rates, years)

    def payout(self, years: Doubles) -> Doubles:
        """What the dividend yield takes from the log of the forward."""
        return _accrued(self._yields, years)

    def zero_rate(self, years: float) -> float:
        return _zero(self._rates, years)

    def zero_yield(self, years: float) -> float:
        return _zero(self._yields, years)

    @cached_property
    def _rates(self) -> _Points:
        return _points(self.rate)

    @cached_property
    def _yields(self) -> _Points:
        return _points(self.dividend_yield)


def _points(rates: float | Mapping[Any, float]) -> _Points:
    if not isinstance(rates, Mapping):
        return [(1.0, rates)]
    try:
        curve = sorted((float(years), rate) for years, rate in rates.items())
    except ValueError:
        curve = []
    if not curve or not all(0 < years < math.inf for years, _ in curve):
        raise InputError("A rate curve maps positive years to rates, as in 0.25=0.04,2=0.035.")
    return curve


def _accrued(curve: _Points, years: Doubles) -> Doubles:
    """Forward rates are flat between the curve's points."""
    last, rate = curve[-1]
    if len(curve) == 1:
        return rate * years
    times, rates = np.array([(0.0, 0.0), *curve]).T
    inside: Doubles = np.interp(years, times, times * rates)
    return inside + rate * np.maximum(years - last, 0)


def _zero(curve: _Points, years: float) -> float:
    if len(curve) == 1 or years == 0:
        return curve[0][1]
    return float(_accrued(curve, np.array([years]))[0]) / years


def _check_rate(name: str, rate: float) -> None:
    if not -1 < rate < 1:
        raise InputError(f"The {name} is {rate}. Give a fraction, such as 0.04 for 4%.")
