"""Path models with known parameters, and a user's own paths."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from tickwise_learner.vector_math import f32
from tickwise_pricer.arrays import Doubles, Singles
from tickwise_pricer.closed_form import Exact, european
from tickwise_pricer.contracts import Option
from tickwise_pricer.draws import Draws
from tickwise_pricer.limits import check_range
from tickwise_pricer.market import Market
from tickwise_pricer.paths import PathModel, Sample
from tickwise_streamer.errors import InputError


@dataclass(frozen=True)
class BlackScholes(PathModel):
    vol: float

    def __post_init__(self) -> None:
        _check(self, vol=(0, 5))

    def european(self, option: Option, market: Market) -> Exact:
        """The closed form, with its Greeks."""
        return european(option, market, self.vol)

    def simulate(self, lengths: Doubles, normals: Singles, draws: Draws) -> Sample:
        variance = np.full((len(lengths), 1), self.vol**2, f32)
        return _gaussian(lengths, normals, variance)


@dataclass(frozen=True)
class Heston(PathModel):
    """dv = kappa·(theta - v)·dt + sigma·√v·dW from ``v0``, correlated ``rho`` with the spot."""

    v0: float
    kappa: float
    theta: float
    sigma: float
    rho: float

    step_years = 1 / 100

    def __post_init__(self) -> None:
        _check(self, v0=(0, 25), kappa=(1e-6, 100), theta=(1e-8, 25), sigma=(1e-6, 5), rho=(-1, 1))

    def simulate(self, lengths: Doubles, normals: Singles, draws: Draws) -> Sample:
        """Andersen's quadratic-exponential scheme, with its martingale correction."""
        from scipy.special import ndtr, ndtri  # Slow to import, and needed only here.

        kappa, theta, sigma, rho = self.kappa, self.theta, self.sigma, self.rho
        apart, uniforms = math.sqrt(1 - rho**2), draws.uniforms(len(lengths))
        log_growth, variance, news = np.empty((3, len(lengths), draws.count), f32)
        v = np.full(draws.count, float(self.v0))
        for step, length in enumerate(lengths):
            other = ndtri(uniforms[step].astype(float))
            z, own = rho * normals[step] + apart * other, apart * normals[step] - rho * other
            decay = math.exp(-kappa * length)
            mean = theta + (v - theta) * decay
            spread = sigma**2 * (1 - decay) / kappa * (v * decay + theta * (1 - decay) / 2)
            psi = spread / mean**2
            loading = rho / sigma * (1 + kappa * length / 2) - length / 4
            tilt = loading + apart**2 * length / 4

            inverse = 2 / np.minimum(psi, 1.5)
            b2 = inverse - 1 + np.sqrt(inverse * (inverse - 1))
            a = mean / (1 + b2)
            later = a * (np.sqrt(b2) + z) ** 2
            log_mean = tilt * b2 * a / (1 - 2 * tilt * a) - np.log1p(-2 * tilt * a) / 2
            if (low := np.flatnonzero(psi > 1.5)).size:
                alive = 2 / (psi[low] + 1)
                size = mean[low] / alive
                later[low] = size * np.maximum(np.log(alive / ndtr(-z[low])), 0)
                log_mean[low] = np.log(1 - alive + alive / (1 - tilt * size))

            free = apart**2 * length * (v + later) / 2
            log_growth[step] = tilt * later - log_mean - free / 2 + np.sqrt(free) * own
            variance[step], news[step], v = (v + mean) / 2, later - mean, later
        return Sample(lengths, normals, log_growth, normals, variance, variance, news)


@dataclass(frozen=True)
class NGARCH(PathModel):
    """Daily variance h' = omega + beta·h + alpha·h·(z - gamma)² from ``h1``, risk-neutral."""

    omega: float
    alpha: float
    beta: float
    gamma: float
    h1: float
    days_per_year: float = 252

    continuous = False

    def __post_init__(self) -> None:
        _check(self, omega=(0, 1), alpha=(0, 1), beta=(0, 1), gamma=(-10, 10), h1=(1e-12, 1))
        _check(self, days_per_year=(1, 366))
        if self._persistence > 1:
            raise InputError("NGARCH's variance explodes. Keep beta + alpha·(1 + gamma²) within 1.")
        object.__setattr__(self, "step_years", 1 / self.days_per_year)

    @property
    def _persistence(self) -> float:
        return self.beta + self.alpha * (1 + self.gamma**2)

    def simulate(self, lengths: Doubles, normals: Singles, draws: Draws) -> Sample:
        """A step of part of a day, or of several, has that much of a day's drift and noise."""
        variance = np.empty((len(lengths), draws.count), f32)
        v = np.full(draws.count, self.h1 * self.days_per_year, f32)
        for step, days in enumerate((lengths * self.days_per_year).tolist()):
            variance[step] = v
            news = self.alpha * ((normals[step] - self.gamma) ** 2 - 1 - self.gamma**2)
            kept = np.maximum(self._persistence**days + math.sqrt(days) * news, 0)
            v = self.omega * self.days_per_year * days + v * kept
        return _gaussian(lengths, normals, variance)


class Paths(PathModel):
    """A user's own ``prices``: a row a path, from now to ``years`` in equal steps.

    They are priced as they are, with their own drift and no hedge. A third fit the rule.
    """

    continuous = False
    hedging = (0.0, 0.0)
    bump_scale = 5.0
    greek_paths = 1 << 20

    def __init__(self, prices: ArrayLike, years: float) -> None:
        try:
            prices = np.asarray(prices, float)
        except (ValueError, TypeError):
            raise InputError("Give the paths as rows of numbers, all of one length.") from None
        if prices.ndim != 2 or prices.shape[1] < 2 or len(prices) < 2048:
            raise InputError("Give at least 2,048 paths, as rows of two or more prices.")
        if not (np.isfinite(prices).all() and prices.min() > 0):
            raise InputError("The paths' prices must all be positive numbers.")
        check_range("The paths' years", years, 1e-9, 1e3)
        self.starts = prices[:, 0].min(), prices[:, 0].max()
        self.paths, self.step_years = len(prices), years / (prices.shape[1] - 1)
        prices = np.random.default_rng(0).permutation(prices)  # Any part must be a fair sample.
        self._logs = np.log(prices.T / prices[:, 0], order="C").astype(f32)
        self._variances = np.append(0, np.diff(self._logs, axis=0).var(axis=1).cumsum())

    def simulate(self, lengths: Doubles, normals: Singles, draws: Draws) -> Sample:
        places = np.append(0, lengths.cumsum()) / self.step_years
        rows = places.round().astype(int)
        if rows[-1] >= len(self._logs) or not np.allclose(places, rows, atol=0.01):
            raise InputError(
                "Expiries, exercise dates and dividends must fall on the paths' steps."
            )
        first = int(self.paths) - draws.count if draws.fitting else draws.first
        log_growth = np.diff(self._logs[rows, first : first + draws.count], axis=0)
        variance = (np.diff(self._variances[rows]) / lengths).astype(f32)[:, None].copy()
        return Sample(lengths, normals, log_growth, normals, variance, variance)


def _gaussian(lengths: Doubles, normals: Singles, variance: Singles) -> Sample:
    square = variance * lengths.astype(f32)[:, None]
    log_growth = np.sqrt(square) * normals[: len(lengths)]
    log_growth -= square / 2
    return Sample(lengths, normals, log_growth, normals, variance, variance)


def _check(model: PathModel, **limits: tuple[float, float]) -> None:
    for name, (low, high) in limits.items():
        check_range(f"{type(model).__name__}'s {name}", getattr(model, name), low, high)
