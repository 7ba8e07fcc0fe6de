"""What a time scale has learned, without its history: enough to forecast and to simulate."""

import inspect
import math
from functools import cache, cached_property

import msgspec
import numpy as np
from numpy.typing import ArrayLike, NDArray

from tickwise_learner import paths
from tickwise_learner.mixture import Doubles, Mixture
from tickwise_learner.network import Floats, Shape
from tickwise_learner.paths import PATH_BLOCK, Drivers, Dynamics, Simulation, news_weights
from tickwise_learner.volatility import LONG_RUN, MEMORY, SHIFTS, impact
from tickwise_streamer.errors import InputError

_HALF_LIFE_DAYS = 10.0
_CEILING = 25.0  # Of a path's variance, over the larger of today's and the long run's.
_OUTLOOK_PATHS = 2048
_SINGLE_STEPS = 252  # An outlook takes so many, and then at most as many longer ones.
_GOLDEN = (math.sqrt(5) - 1) / 2  # Its multiples fill the unit interval most evenly.


class StepModel(msgspec.Struct, frozen=True, dict=True):
    shape: Shape
    networks: np.ndarray
    """By window and member."""
    window_weights: np.ndarray
    table: np.ndarray
    """The components of the next return's mixture."""
    mean: float
    lags: np.ndarray
    levels: np.ndarray
    """With the next three, as ``volatility.FILTER`` has them."""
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
        if lengths.ndim != 1 or not np.all(np.isfinite(lengths) & (lengths >= 0)):
            raise InputError("Give a list of periods whose lengths are finite, and 0 or more.")
        blocks = normals.shape[-1] // PATH_BLOCK if normals.ndim else 0
        if not normals.shape == uniforms.shape == (len(lengths), blocks * PATH_BLOCK):
            raise InputError(
                f"Give a normal and a uniform a step for a multiple of {PATH_BLOCK} paths."
            )
        drivers = Drivers(normals, uniforms, self._deal(first_block, blocks))
        return paths.simulate(self._dynamics, lengths, drivers, physical)

    def summed_variance(self, horizons: ArrayLike) -> Doubles:
        """The expected sum of squared returns over so many steps, on simulated paths."""
        horizons = np.asarray(horizons, np.float64)
        lengths = _grid(horizons.max())
        normals, uniforms = (draws[: len(lengths)] for draws in _outlook_draws())
        variance = self.simulate(lengths, normals, uniforms).variance.mean(1, np.float64)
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

    def _deal(self, first_block: int, blocks: int) -> NDArray[np.int64]:
        """Spread blocks evenly over the networks, however many of the first ones are taken."""
        order, edges = self._ranking
        places = (np.arange(first_block, first_block + blocks) + 0.5) * _GOLDEN % 1
        return order[np.searchsorted(edges, places)]

    @cached_property
    def _ranking(self) -> tuple[NDArray[np.int64], Doubles]:
        """The networks, and where their weights divide the unit interval."""
        members = self.networks.shape[1]
        weights = np.repeat(self.window_weights, members) / members
        shares, means, deviations = self.table.reshape(len(weights), -1, 3).T
        # In order of variance, so that a few blocks already have the ensemble's mean of it.
        order = np.argsort(np.sum(shares * (means**2 + deviations**2), axis=0) / shares.sum(0))
        return order, np.cumsum(weights[order])[:-1]

    @cached_property
    def _dynamics(self) -> Dynamics:
        variance = float(self.weights @ self.levels)
        weights, gains = self.weights.astype(np.float32), self._gains().astype(np.float32)
        return Dynamics(
            networks=self.networks.reshape(-1, *self.networks.shape[2:]),
            shape=self.shape,
            unit=variance**0.5,
            mean=self.mean,
            start=np.append(self.levels / variance, self.lags).astype(np.float32),
            weights=weights,
            gains=gains,
            rates=self.rates,
            usual_multiple=self.usual_multiple if self.stabilised else 1.0,
            say=self.say,
            half_life=_HALF_LIFE_DAYS / self.step_days if self.stabilised else np.inf,
            ceiling=_CEILING * max(1, self.levels[LONG_RUN] / variance),
            news=news_weights(weights, gains, self.rates),
        )

    def _gains(self) -> Doubles:
        mean, variance, *_ = self.mixture().moments()

        def impacts(x: Doubles) -> Doubles:
            shock = (x - mean) / variance**0.5
            return np.asarray(inspect.unwrap(impact)(shock, shock**2, SHIFTS[:, None, None]))

        return np.asarray(1 / self.mixture().expectation(impacts))


def _grid(horizon: float) -> Doubles:
    near = min(math.ceil(horizon), _SINGLE_STEPS) or 1
    far = min(max(math.ceil(horizon - near), 0), _SINGLE_STEPS)
    return np.append(np.ones(near), np.full(far, (horizon - near) / max(far, 1)))


@cache
def _outlook_draws() -> tuple[Floats, Floats]:
    """Antithetic, and the same each time, so that an outlook moves only when the model does."""
    generator, pairs = np.random.default_rng(0), _OUTLOOK_PATHS // 2
    normals, uniforms = np.empty((2, 2 * _SINGLE_STEPS, 2, pairs), np.float32)
    for normal, uniform in zip(normals, uniforms, strict=True):
        normal[:], uniform[:] = generator.standard_normal(pairs), generator.random(pairs)
    normals[:, 1] *= -1
    return normals.reshape(-1, _OUTLOOK_PATHS), uniforms.reshape(-1, _OUTLOOK_PATHS)
