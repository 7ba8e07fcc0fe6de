"""From what a user listed by date to the options and the market of one moment."""

import math
import statistics
from collections.abc import Iterable
from datetime import datetime
from typing import TypeVar

import numpy as np

from tickwise_learner.forecast import Forecast
from tickwise_pricer.contracts import Contract, Dividend, Event, Option
from tickwise_pricer.market import Jump, Market
from tickwise_pricer.settings import PricerSettings
from tickwise_streamer.clock import HOUR, YEAR, to_time
from tickwise_streamer.errors import InputError

Listed = TypeVar("Listed", Contract, Dividend, Event)

_MATURITIES = (1 / 12, 0.25, 1.0)
_BEFORE_THE_OPEN = 12 * HOUR  # From the ex-date's close: the first trade of that day is ex.


def market_of(settings: PricerSettings, forecast: Forecast) -> Market:
    if settings.rate is None:
        raise InputError(
            "No interest rate can be inferred from prices. Give one, as in --rate 0.04."
        )
    cash = _own(settings.dividends, forecast)
    ex_dates = [datetime.fromisoformat(each.ex_date).date() for each in cash]
    ex_times = [to_time(date, forecast.calendar) - _BEFORE_THE_OPEN for date in ex_dates]
    dividends = _ahead(ex_times, [each.amount for each in cash], forecast)
    news = _own(settings.events, forecast)
    news_times = [to_time(each.date, forecast.calendar) for each in news]
    events = _ahead(news_times, [each.move for each in news], forecast)
    dividend_yield = settings.dividend_yield
    if dividend_yield is None:
        dividend_yield = 0.0 if dividends else forecast.implied_yield
    return Market(forecast.spot, settings.rate, dividend_yield, dividends, events, settings.premium)


def live_options(settings: PricerSettings, forecast: Forecast) -> list[tuple[Option, str | None]]:
    """The symbol's options that have not expired, each with its expiry if it has one."""
    contracts = _own(settings.contracts, forecast)
    if not settings.contracts:
        return [(option, None) for option in _around_the_spot(forecast)]
    if not contracts:
        raise InputError(
            f"No contract is for {forecast.symbol}. List one, or name the series with --symbol."
        )
    times = {
        text: to_time(text, forecast.calendar) for text in {c.expiry for c in contracts} if text
    }
    trading = dict(zip(times, forecast.trading_years(list(times.values())).tolist(), strict=True))
    live = []
    for contract, strike in zip(contracts, _strikes(contracts, forecast), strict=True):
        expiry = contract.expiry
        years = (times[expiry] - forecast.time) / YEAR if expiry else contract.years or 0.0
        if years >= 0:
            terms = contract.style, contract.exercise_dates, trading[expiry] if expiry else None
            live.append((Option(contract.right, strike, years, *terms), expiry))
    return live


def _own(listed: Iterable[Listed], forecast: Forecast) -> list[Listed]:
    symbol = forecast.symbol.casefold()
    return [each for each in listed if each.symbol is None or each.symbol.casefold() == symbol]


def _ahead(times: list[int], sizes: list[float], forecast: Forecast) -> list[Jump]:
    rows = zip(times, sizes, forecast.trading_years(times).tolist(), strict=True)
    now = forecast.time
    return [Jump((time - now) / YEAR, size, trading) for time, size, trading in rows if time > now]


def _strikes(contracts: list[Contract], forecast: Forecast) -> list[float]:
    """Strikes in today's shares.

    With no date of listing, they are taken to predate the past year's splits of 2:1 or more
    only if that brings their median nearer to the spot.
    """
    if not forecast.splits:
        return [contract.strike for contract in contracts]
    recent = [
        split.ratio
        for split in forecast.splits
        if split.time > forecast.time - YEAR and not 0.5 < split.ratio < 2
    ]
    undated = [abs(contract.strike) for contract in contracts if not contract.listed]
    middle = statistics.median(undated or [0]) or forecast.spot
    likeliest = min(
        np.cumprod([1, *reversed(recent)]).tolist(),
        key=lambda ratio: abs(math.log(middle / ratio / forecast.spot)),
    )

    def ratio(listed: str | None) -> float:
        if listed is None:
            return float(likeliest)
        time = to_time(listed, forecast.calendar)
        return math.prod(split.ratio for split in forecast.splits if split.time > time)

    return [contract.strike / ratio(contract.listed) for contract in contracts]


def _around_the_spot(forecast: Forecast) -> list[Option]:
    rough = forecast.status.volatility / 4 if forecast.arithmetic else forecast.spot / 20
    power = math.floor(math.log10(max(rough, 1e-300)))
    step = max(each for each in (0.5, 1, 2, 2.5, 5) if each * 10.0**power <= rough) * 10.0**power
    middle = round(forecast.spot / step)
    return [
        Option(right, round((middle + offset) * step, 2 - power), years)
        for years in _MATURITIES
        for offset in range(-2, 3)
        for right in ("put", "call")
    ]
