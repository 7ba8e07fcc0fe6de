"""A model quick enough for least squares: European prices on one small set of paths."""

import numpy as np
from scipy.optimize import least_squares

from tickwise_learner.forecast import Forecast
from tickwise_pricer.arrays import Doubles
from tickwise_pricer.draws import Draws
from tickwise_pricer.learned import Learned
from tickwise_pricer.market import Market
from tickwise_pricer.premium import LARGEST, Premium
from tickwise_pricer.quotes.board import Rows
from tickwise_pricer.quotes.implied import implied_vol
from tickwise_pricer.quotes.risk_neutral import RiskNeutral
from tickwise_pricer.schedule import subdivide

_PATHS = 4096
_PRIOR = 3e-4  # A term of 1 costs as much as this error in volatility: it settles the idle ones.
_OUTLIER = 0.02  # Errors in volatility beyond this count less than their square.
_STEP = 0.02  # Single precision needs a far wider one than SciPy's own.


class Rough:
    """The volatilities of ``rows`` under any premium, whose terms are given as an array."""

    def __init__(self, forecast: Forecast, market: Market, rows: Rows, seed: int) -> None:
        expiries, firsts = np.unique(rows["expiry"], return_index=True)
        self._model = RiskNeutral(forecast, market.spot, rows["years"][-1], Premium())
        horizons = forecast.trading_years(expiries) + 1e-9 * np.arange(1, len(firsts) + 1)
        times, ends = subdivide(np.append(0, horizons), horizons, self._model)
        lengths, self._ends = np.diff(times), ends[1:]
        draws = Draws(seed, fitting=True, first=0, count=_PATHS)
        normals = draws.normals(lengths, extra=len(market.events))
        self._steps = Learned.simulate(self._model, lengths, normals, draws)
        growth, variance, outlook = np.empty((3, *self._steps.shock.shape), np.float32)
        self._charged = self._steps._replace(log_growth=growth, variance=variance, outlook=outlook)
        self._events = np.zeros((len(firsts), _PATHS), np.float32)
        for (years, move, *_), news in zip(market.events, normals[ends[-1] :], strict=True):
            self._events[(years > 0) & (years <= rows["years"][firsts])] += move * news
        self._years, self._strikes = rows["years"], rows["strike"] / rows["forward"]
        self._groups = np.split(self._strikes, firsts[1:])

    def vols(self, terms: Doubles) -> Doubles:
        premium = Premium(*terms.tolist())
        growth = self._model.charge(premium, self._steps, self._charged).log_growth
        total, done, puts = np.zeros(_PATHS, np.float32), 0, []
        for end, events, strikes in zip(self._ends, self._events, self._groups, strict=True):
            total += growth[done:end].sum(axis=0)
            spots, done = np.sort(np.exp(total + events)).astype(np.float64), end
            spots /= spots.mean()
            below = spots.searchsorted(strikes)
            puts.append((strikes * below - np.append(0, spots.cumsum())[below]) / _PATHS)
        vols = implied_vol(np.concatenate(puts), -1, self._strikes, self._years, 1.0).vol
        return np.nan_to_num(vols)

    def fit(self, start: Doubles, targets: Doubles) -> tuple[Doubles, Doubles]:
        """The best terms, and their errors."""
        weight = _PRIOR * len(targets) ** 0.5

        def misses(terms: Doubles) -> Doubles:
            return np.append(self.vols(terms) - targets, weight * terms)

        def slopes(terms: Doubles) -> Doubles:
            here, steps = misses(terms), _STEP * np.eye(len(terms))
            return np.array([misses(terms + step) - here for step in steps]).T / _STEP

        bound = LARGEST - 2 * _STEP
        best = least_squares(
            misses,
            start,
            jac=slopes,
            bounds=(-bound, bound),
            ftol=0.01,
            gtol=None,
            loss="soft_l1",
            f_scale=_OUTLIER,
            max_nfev=10,
            method="dogbox",
        )
        return best.x, best.fun[: len(targets)]
