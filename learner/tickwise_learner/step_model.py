"""What a time scale has learned, without its history: enough to forecast and to simulate."""

import math
from functools import lru_cache

import msgspec
import numpy as np
from numpy.typing import ArrayLike

from tickwise_learner import paths
from tickwise_learner.mixture import Doubles, Mixture
from tickwise_learner.network import Floats, Shape
from tickwise_learner.paths import PATH_BLOCK, Dynamics, Simulation
from tickwise_learner.volatility import (
    LONG_RUN,
    MEMORY,
    SHIFTS,
    impact,
)
from tickwise_streamer.errors import InputError

_HALF_LIFE_DAYS = 10.0
# Weights chosen for the next step trust the present too long, and a calm most of all.
_REVERSION = 0.055, 0.025
_CEILING = 25.0  # Of a path's variance, over the larger of today's and the long run's.
_OUTLOOK_PATHS = 2048


class StepModel(msgspec.Struct, frozen=True):
    shape: Shape
    networks: np.ndarray
    """By window and member."""
    window_weights: np.ndarray
    table: np.ndarray
    """The components of the next return's mixture."""
    mean: float
    lags: np.ndarray
    levels: np.ndarray
    rates: np.ndarray
    weights: np.ndarray
    wander: float
    usual_multiple: float
    steps: int
    step_days: float
    stabilised: bool
    say: float = 1.0
    """How far the networks may move the variance of the first step, from 0 to 1."""

    def mixture(self) -> Mixture:
        return Mixture(self.table)

    def simulate(
        self,
        lengths: ArrayLike,
        normals: Floats,
        uniforms: Floats,
        physical: bool = False,
        first_block: int = 0,
    ) -> Simulation:
        """Step paths through periods of ``lengths`` steps. Variances are per step."""
        lengths = np.array(lengths, np.float64)
        normals, uniforms = (np.require(a, np.float32, ["C", "W"]) for a in (normals, uniforms))
        count = normals.shape[-1]
        if count % PATH_BLOCK or not normals.shape == uniforms.shape == (len(lengths), count):
            raise InputError(
                f"Give a normal and a uniform a step for a multiple of {PATH_BLOCK} paths."
            )
        result = Simulation(*np.empty((5, *normals.shape), np.float32))
        networks = self.networks.reshape(-1, *self.networks.shape[2:])
        dealt = self._deal(first_block, count // PATH_BLOCK)
        paths.simulate(
            networks,
            dealt,
            self.shape,
            self._dynamics(),
            lengths,
            normals,
            uniforms,
            physical,
            result,
        )
        return result

    def summed_variance(self, horizons: ArrayLike) -> Doubles:
        """The expected sum of squared returns over so many steps, on simulated paths."""
        horizons = np.asarray(horizons, np.float64)
        lengths = _grid(horizons.max())
        variance = self.simulate(lengths, *_shocks(len(lengths))).variance.mean(1, np.float64)
        totals = np.cumsum(np.append(0, variance * lengths))
        return np.asarray(np.interp(horizons, np.cumsum(np.append(0, lengths)), totals))

    def volatility_error(self, horizons: ArrayLike) -> Doubles:
        """The relative standard error of the volatility to each horizon, from finite history.

        The first term is that of a sample deviation. The others, for the networks' noise and for
        volatility that wanders, were fitted to the errors on simulated GBM and GARCH histories.
        """
        n = min(max(self.steps, 1), 2 * MEMORY)
        near = 1 / (1 + np.asarray(horizons, np.float64) / 21)
        wander = max(self.wander - 0.025 * n / (n + 400), 0) ** 0.6  # Beyond what chance gives.
        noise = self.say * near**1.3 * 0.15 / n**0.6
        from_wander = wander * (0.005 + (1 - near) * (0.002 + 53 / n))
        return np.asarray(np.sqrt(0.5 / n + noise + from_wander))

    def _deal(self, first_block: int, blocks: int) -> np.ndarray:
        """Spread blocks evenly over the networks, however many of the first ones are taken."""
        members = self.networks.shape[1]
        weights = np.repeat(self.window_weights, members) / members
        shares, means, deviations = self.table.reshape(len(weights), -1, 3).T
        # In order of variance, so that a few blocks already have the ensemble's mean of it.
        order = np.argsort(np.sum(shares * (means**2 + deviations**2), axis=0) / shares.sum(0))
        places = (np.arange(first_block, first_block + blocks) + 0.5) * 0.6180339887498949 % 1
        return order[np.searchsorted(np.cumsum(weights[order])[:-1], places)]

    def _dynamics(self) -> Dynamics:
        variance = float(self.weights @ self.levels)
        return Dynamics(
            variance**0.5,
            self.mean,
            np.append(self.levels / variance, self.lags).astype(np.float32),
            self.weights.astype(np.float32),
            self._gains().astype(np.float32),
            self.rates,
            self.usual_multiple if self.stabilised else 1.0,
            float(self.say),
            _HALF_LIFE_DAYS / self.step_days if self.stabilised else np.inf,
            _REVERSION,
            _CEILING * max(1, self.levels[LONG_RUN] / variance),
        )

    def _gains(self) -> Doubles:
        mean, variance, *_ = self.mixture().moments()

        def impacts(x: Doubles) -> Doubles:
            shock = (x - mean) / variance**0.5
            return impact.py_func(shock, shock**2, SHIFTS[:, None, None])  # type: ignore[attr-defined,no-any-return]

        return np.asarray(1 / self.mixture().expectation(impacts))


def _grid(horizon: float) -> Doubles:
    """Single steps for 252 of them, and at most as many longer ones after that."""
    near = min(math.ceil(horizon), 252) or 1
    far = min(max(math.ceil(horizon - near), 0), 252)
    return np.append(np.ones(near), np.full(far, (horizon - near) / max(far, 1)))


@lru_cache(maxsize=2)
def _shocks(steps: int) -> tuple[Floats, Floats]:
    generator, size = np.random.default_rng(0), (steps, _OUTLOOK_PATHS // 2)
    both = [(generator.standard_normal(size[1]), generator.random(size[1])) for _ in range(steps)]
    normals, uniforms = np.array(both, np.float32).reshape(steps, 2, size[1]).swapaxes(0, 1)
    return np.hstack([normals, -normals]), np.hstack([uniforms, uniforms])
