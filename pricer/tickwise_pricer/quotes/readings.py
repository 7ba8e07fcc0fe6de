"""Estimates read as implied volatilities, and against those of the market."""

from collections.abc import Sequence

import numpy as np

from tickwise_pricer.arrays import Doubles
from tickwise_pricer.contracts import Option
from tickwise_pricer.market import Market
from tickwise_pricer.quotes.implied import implied_vol, value_at


class Readings:
    """Converts the prices of ``options`` to volatilities and back, at any spot.

    A Bermudan, or an American with a cash dividend ahead, is read by its European part: the price
    less ``premiums``, on the spot less the dividends' present value.
    """

    def __init__(self, options: Sequence[Option], market: Market, premiums: Doubles) -> None:
        years = np.array([option.years for option in options], float)
        self._cash = np.zeros(len(options))
        for at, amount, *_ in market.dividends:
            if 0 < at <= years.max():
                carry = (market.zero_rate(at) - market.zero_yield(at)) * at
                self._cash += amount * np.exp(-carry) * (at <= years)
        american = np.array([option.style == "american" for option in options]) & (self._cash == 0)
        self._premiums = np.where(american, 0, premiums)
        self._terms = (
            [option.sign for option in options],
            [option.strike for option in options],
            years,
        )
        spans = np.maximum(years, 1e-12)
        self._carry = market.interest(spans) / spans, market.payout(spans) / spans, american

    def vols(self, prices: Doubles, spot: float) -> Doubles:
        prices = prices - self._premiums
        return implied_vol(prices, *self._terms, spot - self._cash, *self._carry).vol

    def prices(self, vols: Doubles, spot: float) -> Doubles:
        return value_at(vols, *self._terms, spot - self._cash, *self._carry) + self._premiums


def optional(values: Doubles) -> list[float | None]:
    """With None for NaN, as messages have it."""
    return [value if value == value else None for value in values.tolist()]
