"""The pricer of one symbol: forecasts in, chains out."""

from typing import TYPE_CHECKING

import numpy as np
from msgspec import structs

from tickwise_learner.forecast import Forecast
from tickwise_pricer.arrays import Doubles
from tickwise_pricer.contracts import Option
from tickwise_pricer.estimates import Chain, Estimate
from tickwise_pricer.listing import live_options, market_of
from tickwise_pricer.market import Market
from tickwise_pricer.pricing import estimate
from tickwise_pricer.quotes.readings import Readings, optional
from tickwise_pricer.refresh import Slopes, tick_of
from tickwise_pricer.settings import PricerSettings
from tickwise_streamer.clock import to_time

if TYPE_CHECKING:
    from tickwise_pricer.quotes.tracking import Quoted


class SymbolPricer:
    def __init__(self, settings: PricerSettings, quoted: "Quoted | None" = None) -> None:
        self.settings, self._quoted = settings, quoted
        self._slopes: Slopes | None = None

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
            **tick_of(forecast),
            symbol=forecast.symbol,
            priced_revision=forecast.revision,
            seed=settings.seed,
            rate=settings.rate or 0.0,
            dividend_yield=market.zero_yield(1),
            estimates=estimates,
            market=self._quoted.fit if self._quoted else None,
        )
        can_refresh = settings.greeks and options
        self._slopes = Slopes(chain, options, market, forecast) if can_refresh else None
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
    estimates: list[Estimate], options: list[Option], market: Market, vols: Doubles
) -> list[Estimate]:
    prices, premiums = np.array([(each.price, each.premium) for each in estimates]).T
    gaps = Readings(options, market, premiums).prices(vols, market.spot) - prices
    return [
        structs.replace(each, market_vol=vol, gap=gap)
        for each, vol, gap in zip(estimates, optional(vols), optional(gaps), strict=True)
    ]
