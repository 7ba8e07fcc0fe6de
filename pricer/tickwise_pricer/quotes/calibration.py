"""Fit the risk premium to quotes.

Least squares runs on a rough model. The pricer itself then shows how far that is off at each quote,
through noise, early exercise, dividends and events, and the fit is repeated with that taken out.
"""

from dataclasses import replace

import numpy as np
from msgspec import structs

from tickwise_learner.forecast import Forecast
from tickwise_pricer.arrays import Flags
from tickwise_pricer.contracts import Option, Style
from tickwise_pricer.estimates import Estimate
from tickwise_pricer.market import Market
from tickwise_pricer.premium import MarketFit, Premium
from tickwise_pricer.pricing import pose, solve
from tickwise_pricer.quotes.board import Board, Rows
from tickwise_pricer.quotes.rough import Rough
from tickwise_pricer.settings import Method
from tickwise_streamer.clock import DAY, iso
from tickwise_streamer.errors import InputError

FEWEST_QUOTES = 10

_MOST_QUOTES = 300
_TOLERANCE = 1e-3  # Of the spot's deviation to expiry.
_LONGEST_GAP, _FURTHEST_SPOT = 7 * DAY, 1.4


def seen_from(forecast: Forecast, board: Board) -> Forecast:
    """The forecast at the quotes' time and spot. In a live stream, ticks may have come since."""
    if forecast.arithmetic:
        raise InputError("Quotes are compared in log returns. Leave out --arithmetic.")
    if abs(forecast.time - board.time) > _LONGEST_GAP:
        raise InputError(
            f"The quotes are of {iso(board.time)} and the last price is of {iso(forecast.time)}. "
            "Give quotes and prices that are within a week of each other."
        )
    if not 1 / _FURTHEST_SPOT < board.spot / forecast.spot < _FURTHEST_SPOT:
        raise InputError(
            f"The quotes' spot is {board.spot:.6g} and the last price is {forecast.spot:.6g}. "
            "Give the prices of the options' own underlying, not adjusted for later splits."
        )
    later = forecast.at(max(board.time, forecast.time), board.spot)
    return structs.replace(later, status=structs.replace(later.status, time=board.time))


def fit_premium(
    forecast: Forecast,
    board: Board,
    market: Market,
    method: Method,
    *,
    fitted: Flags | None = None,
    start: Premium | None = None,
) -> MarketFit:
    """Fit the ``fitted`` quotes, by default the core. All else is as of the quotes' time."""
    rows = board.rows[board.core if fitted is None else fitted]
    count = len(rows)
    if count < FEWEST_QUOTES:
        raise InputError(f"Only {count} quotes are near the money. Give {FEWEST_QUOTES} or more.")
    rows = rows[np.linspace(0, count - 1, min(count, _MOST_QUOTES)).round().astype(int)]
    rough = Rough(forecast, market, rows, method.seed)
    terms = np.array(structs.astuple(start or Premium()))
    if start is None:
        level = 2 * np.log(np.median(rows["mid_vol"]) / forecast.volatility(0.25))
        terms[0] = np.clip(level, -4, 4)
        terms, _ = rough.fit(terms, rows["mid_vol"])
    charged = replace(market, premium=Premium(*terms.tolist()))
    plain = Method(seed=method.seed, threads=method.threads)
    prices = [each.price for each in price_quotes(rows, board, forecast, charged, plain)]
    offsets = np.nan_to_num(board.vols(np.array(prices), rows) - rough.vols(terms))
    terms, errors = rough.fit(terms, rows["mid_vol"] - offsets)
    gap = np.mean(rows["mid_vol"] - offsets - rough.vols(0 * terms))
    premium = Premium(*terms.round(4).tolist())
    return MarketFit(board.time, count, premium, float(gap), float(np.sqrt(np.mean(errors**2))))


def _options(rows: Rows, board: Board, forecast: Forecast) -> list[Option]:
    trading = forecast.trading_years(rows["expiry"]).tolist()
    style: Style = "american" if board.american else "european"
    terms = rows[["sign", "strike", "years"]].tolist()
    return [
        Option("call" if sign > 0 else "put", strike, years, style, trading_years=left)
        for (sign, strike, years), left in zip(terms, trading, strict=True)
    ]


def price_quotes(
    rows: Rows, board: Board, forecast: Forecast, market: Market, method: Method
) -> list[Estimate]:
    """Near expiries get a finer tolerance, so that all are about as exact in volatility."""
    options, estimates = _options(rows, board, forecast), []
    bands = np.floor(np.log(rows["years"]) / np.log(3))
    vol = np.median(board.rows["mid_vol"][board.outside])
    for band in np.unique(bands):
        tolerance = method.tolerance or _TOLERANCE * board.spot * vol * 3 ** (band / 2)
        chosen = [options[row] for row in np.flatnonzero(bands == band)]
        finer = structs.replace(method, tolerance=max(tolerance, 1e-6 * board.spot))
        estimates += solve(chosen, pose(chosen, forecast, market, finer))
    return estimates
