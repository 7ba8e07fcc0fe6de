"""What a price depends on besides the contract and the model."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from tickwise_pricer.arrays import Doubles
from tickwise_pricer.limits import MAX_JUMPS, check_dividend, check_move, check_price, check_range
from tickwise_pricer.premium import Premium
from tickwise_streamer.errors import InputError

_Points = list[tuple[float, float]]
_STEEPEST = math.nextafter(1, 0)  # A rate of 1 is far more likely meant as 1%.
_FURTHEST = 1e4  # Years.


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
        check_price("The spot", self.spot)
        for name, curve in (("The dividend yield", self._yields), ("The rate", self._rates)):
            for _, rate in curve:
                check_range(
                    name, rate, -_STEEPEST, _STEEPEST, "Give a fraction, such as 0.04 for 4%."
                )
        _check_jumps("dividends", self.dividends, check_dividend)
        _check_jumps("events", self.events, check_move)
        if not isinstance(self.premium, Premium | None):
            raise InputError("Give the premium as a Premium, as in Premium(level=0.2).")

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
    except (ValueError, TypeError, OverflowError):
        curve = []
    if not curve or not all(0 < years <= _FURTHEST for years, _ in curve):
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


def _check_jumps(
    name: str, jumps: Sequence[tuple[float, float] | Jump], check_size: Callable[[float], None]
) -> None:
    try:
        count, listed = len(jumps), [Jump(*each) for each in jumps]
    except TypeError:
        raise InputError(f"Give the {name} as a list of pairs, each of years and size.") from None
    if count > MAX_JUMPS:
        raise InputError(f"{count:,} {name} are too many. Give {MAX_JUMPS:,} at most.")
    for years, size, _ in listed:
        check_range(f"The time in years to one of the {name}", years, -_FURTHEST, _FURTHEST)
        check_size(size)
