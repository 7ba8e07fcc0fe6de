"""The pricer of one symbol: forecasts in, chains out."""

import math
from typing import TYPE_CHECKING, Any

import numpy as np
from msgspec import structs

from tickwise_learner.forecast import Forecast
from tickwise_pricer.contracts import Option
from tickwise_pricer.estimates import Chain, Estimate
from tickwise_pricer.listing import live_options, market_of
from tickwise_pricer.market import Floats, Market
from tickwise_pricer.pricing import estimate
from tickwise_pricer.quotes.readings import Readings, optional
from tickwise_pricer.settings import PricerSettings
from tickwise_streamer.clock import YEAR, to_time

if TYPE_CHECKING:
    from tickwise_pricer.quotes.tracking import Quoted

_REACH = 0.3  # How far a refresh may move the spot, in deviations to the nearest expiry,
_STALE = 0.01  # and what part of the time to it may have passed.


class SymbolPricer:
    def __init__(self, settings: PricerSettings, quoted: "Quoted | None" = None) -> None:
        self.settings, self._quoted = settings, quoted
        self._slopes: _Slopes | None = None

    def price(self, forecast: Forecast) -> Chain:
        settings, forecast = self.settings, self._view(forecast)
        if self._quoted:
            settings = self._quoted.settings(settings, forecast.time)
        market, live = market_of(settings, forecast), live_options(settings, forecast)
        options = [option for option, _ in live]
        estimates = [
            structs.replace(each, expiry=expiry)
            for each, (_, expiry) in zip(
                estimate(options, forecast, market, settings), live, strict=True
            )
        ]
        if self._quoted and options:
            estimates = _with_gaps(estimates, options, market, self._quoted.vols(live))
        chain = Chain(
            **_tick(forecast),
            symbol=forecast.symbol,
            priced_revision=forecast.revision,
            seed=settings.seed,
            rate=settings.rate or 0.0,
            dividend_yield=market.zero_yield(1),
            estimates=estimates,
            market=self._quoted.fit if self._quoted else None,
        )
        can_refresh = settings.greeks and options
        self._slopes = _Slopes(chain, options, market, forecast) if can_refresh else None
        return chain

    def refresh(self, forecast: Forecast) -> Chain | None:
        """Move the last chain to a new spot by delta and gamma. None if it must be priced anew."""
        return self._slopes.follow(self._view(forecast)) if self._slopes else None

    def _view(self, forecast: Forecast) -> Forecast:
        as_of, spot = self.settings.as_of, self.settings.spot
        if as_of is None and spot is None:
            return forecast
        return forecast.at(as_of and to_time(as_of, forecast.calendar), spot)


def _with_gaps(
    estimates: list[Estimate], options: list[Option], market: Market, vols: Floats
) -> list[Estimate]:
    prices, premiums = np.array([(each.price, each.premium) for each in estimates]).T
    gaps = Readings(options, market, premiums).prices(vols, market.spot) - prices
    return [
        structs.replace(each, market_vol=vol, gap=gap)
        for each, vol, gap in zip(estimates, optional(vols), optional(gaps), strict=True)
    ]


class _Slopes:
    """A chain by columns, ready to follow the spot."""

    def __init__(
        self, chain: Chain, options: list[Option], market: Market, forecast: Forecast
    ) -> None:
        self._chain, self._splits = chain, len(forecast.splits)
        rows = map(structs.astuple, chain.estimates)
        self._columns: dict[str, Any] = dict(
            zip(Estimate.__struct_fields__, zip(*rows, strict=True), strict=True)
        )
        self._levels = np.array([self._columns[name] for name in ("price", "low", "high")])
        self._delta, self._gamma = (np.array(self._columns[name]) for name in ("delta", "gamma"))
        self._signs = np.array([option.sign for option in options], float)
        self._strikes = np.array(self._columns["strike"])
        self._exercisable = np.array([o.style == "american" or not o.years for o in options])
        self._exercised = np.array(self._columns["exercise_now"])

        running = [option for option in options if option.years]
        nearest = min((option.trading_years or option.years for option in running), default=1)
        swing = forecast.status.volatility * (1 if forecast.arithmetic else chain.spot)
        self._reach = _REACH * swing * math.sqrt(nearest)
        ends = [_STALE * option.years for option in options if option.trading_years is not None]
        ends += [jump[0] for jump in (*market.dividends, *market.events)]
        self._until = chain.time + min(ends, default=math.inf) * YEAR

        # One more reading, a little way off, spares every refresh its own.
        readings = Readings(options, market, np.array(self._columns["premium"]))
        names = ["implied_vol"] + ["gap"] * (chain.market is not None)
        move = self._reach / 3
        prices = self._levels[0] + (self._delta + self._gamma * move / 2) * move
        there = [readings.vols(prices, chain.spot + move)]
        if chain.market:
            market_vols = np.array(self._columns["market_vol"], float)
            there.append(readings.prices(market_vols, chain.spot + move) - prices)
        here = np.array([self._columns[name] for name in names], float)
        self._readings = names, here, np.nan_to_num((there - here) / move)

    def follow(self, forecast: Forecast) -> Chain | None:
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
        columns["upper_bound"] = [None] * len(payoff)
        names, here, slopes = self._readings
        columns.update(zip(names, map(optional, here + slopes * move), strict=True))
        estimates = list(map(Estimate, *columns.values()))
        return structs.replace(chain, **_tick(forecast), estimates=estimates)


def _tick(forecast: Forecast) -> dict[str, Any]:
    status = forecast.status
    place = {"time": status.time, "rank": status.rank, "revision": status.revision}
    return place | {"spot": status.spot, "status": status}
