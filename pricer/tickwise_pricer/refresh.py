"""Cheap estimates between pricings: the last chain, moved by its delta and gamma."""

import math
from typing import Any

import numpy as np
from msgspec import structs

from tickwise_learner.forecast import Forecast
from tickwise_pricer.contracts import Option
from tickwise_pricer.estimates import Chain, from_columns, to_columns
from tickwise_pricer.learned import swing
from tickwise_pricer.market import Market
from tickwise_pricer.quotes.readings import Readings, optional
from tickwise_streamer.clock import YEAR

_REACH = 0.3  # How far a refresh may move the spot, in deviations to the nearest expiry,
_STALE = 0.01  # and what part of the time to it may have passed.


class Slopes:
    """A chain by columns, ready to follow the spot."""

    def __init__(
        self, chain: Chain, options: list[Option], market: Market, forecast: Forecast
    ) -> None:
        self._chain, self._splits = chain, len(forecast.splits)
        columns = self._columns = to_columns(chain.estimates)
        self._levels = np.array([columns[name] for name in ("price", "low", "high")])
        self._delta, self._gamma = np.array(columns["delta"]), np.array(columns["gamma"])
        self._signs = np.array([option.sign for option in options], float)
        self._strikes = np.array(columns["strike"])
        self._exercisable = np.array([o.style == "american" or not o.years for o in options])
        self._exercised = np.array(columns["exercise_now"])

        running = [option for option in options if option.years]
        nearest = min((option.volatile_years or option.years for option in running), default=1)
        self._reach = _REACH * swing(forecast, chain.spot) * math.sqrt(nearest)
        ends = [_STALE * option.years for option in options if option.trading_years is not None]
        ends += [jump[0] for jump in (*market.dividends, *market.events)]
        self._until = chain.time + min(ends, default=math.inf) * YEAR

        # One more reading, a little way off, spares every refresh its own.
        readings = Readings(options, market, np.array(columns["premium"]))
        move = self._reach / 3
        prices = self._levels[0] + (self._delta + self._gamma * move / 2) * move
        there = {"implied_vol": readings.vols(prices, chain.spot + move)}
        if chain.market:
            market_vols = np.array(columns["market_vol"], float)
            there["gap"] = readings.prices(market_vols, chain.spot + move) - prices
        self._lines = {}
        for name, moved in there.items():
            here = np.array(columns[name], float)
            self._lines[name] = here, np.nan_to_num((moved - here) / move)

    def follow(self, forecast: Forecast) -> Chain | None:
        """None if the chain must be priced anew."""
        chain, status = self._chain, forecast.status
        move = status.spot - chain.spot
        same_model = status.steps == chain.status.steps and len(forecast.splits) == self._splits
        if not same_model or abs(move) > self._reach or status.time > self._until:
            return None
        payoff = np.maximum(self._signs * (status.spot - self._strikes), 0) * self._exercisable
        change = self._gamma * move
        levels = np.maximum(self._levels + (self._delta + change / 2) * move, payoff)
        exercised = self._exercised & (levels[0] <= payoff + 1e-3 * abs(move))
        columns = self._columns.copy()
        columns["price"], columns["low"], columns["high"] = levels.tolist()
        columns["delta"] = (self._delta + change).tolist()
        columns["exercise_now"] = exercised.tolist()
        del columns["upper_bound"]
        for name, (here, slope) in self._lines.items():
            columns[name] = optional(here + slope * move)
        return structs.replace(chain, **tick_of(forecast), estimates=from_columns(columns))


def tick_of(forecast: Forecast) -> dict[str, Any]:
    """The fields of a chain that tell its tick."""
    status = forecast.status
    place = {"time": status.time, "rank": status.rank, "revision": status.revision}
    return place | {"spot": status.spot, "status": status}
