"""Fit the risk premium to quotes.

Least squares runs on a rough model: European prices on one small set of paths. The pricer itself
then shows how far the rough model is off at each quote, through noise, early exercise, dividends
and events, and the fit is repeated with that taken out.
"""

from dataclasses import replace

import numpy as np
from msgspec import structs
from numpy.typing import NDArray
from scipy.optimize import least_squares

from tickwise_learner.forecast import Forecast
from tickwise_pricer.contracts import Option
from tickwise_pricer.draws import Draws
from tickwise_pricer.estimates import Estimate
from tickwise_pricer.learned import Learned
from tickwise_pricer.market import Floats, Market
from tickwise_pricer.premium import LARGEST, MarketFit, Premium
from tickwise_pricer.pricing import estimate
from tickwise_pricer.quotes.board import Board, Rows
from tickwise_pricer.quotes.implied import implied_vol
from tickwise_pricer.quotes.risk_neutral import RiskNeutral
from tickwise_pricer.settings import Method
from tickwise_streamer.clock import DAY, iso
from tickwise_streamer.errors import InputError

FEWEST_QUOTES = 10

_MOST_QUOTES, _PATHS, _MOST_STEPS = 300, 4096, 756
_PRIOR = 3e-4  # A term of 1 costs as much as this error in volatility: it settles the idle ones.
_OUTLIER = 0.02  # Errors in volatility beyond this count less than their square.
_STEP = 0.02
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
    forecast: Forecast, board: Board, market: Market, seed: int = 0,
    fitted: NDArray[np.bool_] | None = None, start: Premium | None = None,
) -> MarketFit:  # fmt: skip
    """Fit the ``fitted`` quotes, by default the core. All else is as of the quotes' time."""
    rows = board.rows[board.core if fitted is None else fitted]
    count = len(rows)
    if count < FEWEST_QUOTES:
        raise InputError(f"Only {count} quotes are near the money. Give {FEWEST_QUOTES} or more.")
    rows = rows[np.linspace(0, count - 1, min(count, _MOST_QUOTES)).round().astype(int)]
    rough = _Rough(forecast, market, rows, seed)
    terms = np.array(structs.astuple(start or Premium()))
    if start is None:
        terms[0] = np.clip(
            2 * np.log(np.median(rows["mid_vol"]) / forecast.volatility(0.25)), -4, 4
        )
        terms, _ = rough.fit(terms, rows["mid_vol"])
    charged = replace(market, premium=Premium(*terms.tolist()))
    prices = [
        each.price for each in price_quotes(rows, board, forecast, charged, Method(seed=seed))
    ]
    offsets = np.nan_to_num(board.vols(np.array(prices), rows) - rough.vols(terms))
    terms, errors = rough.fit(terms, rows["mid_vol"] - offsets)
    gap = np.mean(rows["mid_vol"] - offsets - rough.vols(0 * terms))
    premium = Premium(*terms.round(4).tolist())
    return MarketFit(board.time, count, premium, float(gap), float(np.sqrt(np.mean(errors**2))))


def _options(rows: Rows, board: Board, forecast: Forecast) -> list[Option]:
    trading = forecast.trading_years(rows["expiry"]).tolist()
    style = "american" if board.american else "european"
    return [
        Option("call" if sign > 0 else "put", strike, years, style, trading_years=left)  # type: ignore[arg-type]
        for (sign, strike, years), left in zip(
            rows[["sign", "strike", "years"]].tolist(), trading, strict=True
        )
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
        estimates += estimate(chosen, forecast, market, finer)
    return estimates


class _Rough:
    def __init__(self, forecast: Forecast, market: Market, rows: Rows, seed: int) -> None:
        expiries, firsts = np.unique(rows["expiry"], return_index=True)
        self._model = RiskNeutral(forecast, market.spot, rows["years"][-1], Premium())
        times = np.append(
            0, forecast.trading_years(expiries) + 1e-9 * np.arange(1, len(firsts) + 1)
        )
        longest = np.maximum(self._model.step_years, times[1:] / _MOST_STEPS)
        ends = np.append(0, np.ceil(np.diff(times) / longest - 0.02).clip(1).cumsum()).astype(int)
        self._lengths, self._ends = (
            np.diff(np.interp(np.arange(ends[-1] + 1), ends, times)),
            ends[1:],
        )
        draws = Draws(seed, True, 0, _PATHS, False)
        normals = draws.normals(self._lengths, extra=len(market.events))
        self._steps = Learned.simulate(self._model, self._lengths, normals, draws)
        growth, variance, outlook = np.empty((3, *self._steps.shock.shape), np.float32)
        self._charged = self._steps._replace(log_growth=growth, variance=variance, outlook=outlook)
        self._events = np.zeros((len(firsts), _PATHS), np.float32)
        for (years, move, *_), news in zip(market.events, normals[ends[-1] :], strict=True):
            self._events[(years > 0) & (years <= rows["years"][firsts])] += move * news
        self._years, self._strikes = rows["years"], rows["strike"] / rows["forward"]
        self._groups = np.split(self._strikes, firsts[1:])

    def vols(self, terms: Floats) -> Floats:
        premium = Premium(*terms.tolist())
        growth = self._model.charge(premium, self._lengths, self._steps, self._charged).log_growth
        total, done, puts = np.zeros(_PATHS, np.float32), 0, []
        for end, events, strikes in zip(self._ends, self._events, self._groups, strict=True):
            total += growth[done:end].sum(axis=0)
            spots, done = np.sort(np.exp(total + events)).astype(np.float64), end
            spots /= spots.mean()
            below = spots.searchsorted(strikes)
            puts.append((strikes * below - np.append(0, spots.cumsum())[below]) / _PATHS)
        vols = implied_vol(np.concatenate(puts), -1, self._strikes, self._years, 1.0).vol
        return np.nan_to_num(vols)

    def fit(self, start: Floats, targets: Floats) -> tuple[Floats, Floats]:
        """The best terms, and their errors."""
        weight = _PRIOR * len(targets) ** 0.5

        def misses(terms: Floats) -> Floats:
            return np.append(self.vols(terms) - targets, weight * terms)

        def slopes(terms: Floats) -> Floats:
            # Single precision needs a far wider step than SciPy's own.
            here = misses(terms)
            return np.array([misses(terms + step) - here for step in _STEP * np.eye(5)]).T / _STEP

        bound = LARGEST - 2 * _STEP
        best = least_squares(
            misses, start, slopes, (-bound, bound), ftol=0.01, gtol=None, loss="soft_l1",
            f_scale=_OUTLIER, max_nfev=10, method="dogbox",
        )  # fmt: skip
        return best.x, best.fun[: len(targets)]
