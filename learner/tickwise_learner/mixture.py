"""A mixture of Gaussians: the forecast of one return."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from tickwise_learner.network import DEVIATION, MEAN, SHARE
from tickwise_streamer.errors import InputError
from tickwise_streamer.jit import inner_kernel, kernel

Doubles = NDArray[np.float64]

_NODES, _NODE_WEIGHTS = np.polynomial.hermite_e.hermegauss(24)


class Moments(NamedTuple):
    mean: float
    variance: float
    skewness: float
    kurtosis: float
    """In excess of a Gaussian's."""


@dataclass(frozen=True)
class Mixture:
    table: Doubles
    """A row per component: its share, mean and deviation."""

    def log_density(self, x: ArrayLike) -> Any:
        return self._at(x, cumulative=False)

    def density(self, x: ArrayLike) -> Any:
        return np.exp(self.log_density(x))

    def cdf(self, x: ArrayLike) -> Any:
        return self._at(x, cumulative=True)

    def quantile(self, probability: ArrayLike) -> Any:
        wanted = np.asarray(probability, np.float64)
        if not np.all((wanted > 0) & (wanted < 1)):
            raise InputError("A quantile needs a probability strictly between 0 and 1.")
        reach = np.max(np.abs(self.table[:, MEAN]) + 40 * self.table[:, DEVIATION])
        x = np.zeros_like(wanted)
        for _ in range(60):
            reach /= 2
            x += np.where(self.cdf(x) < wanted, reach, -reach)
        return x[()]

    def expectation(self, function: Callable[[Doubles], Doubles]) -> Any:
        """The mean of a smooth function, by Gauss-Hermite quadrature. It may add leading axes."""
        shares, means, deviations = self.table.T
        values = function(means[:, None] + deviations[:, None] * _NODES)
        return values @ _NODE_WEIGHTS @ shares / _NODE_WEIGHTS.sum()

    def moments(self) -> Moments:
        shares, means, deviations = self.table.T
        mean = shares @ means
        offset, square = means - mean, deviations**2
        variance = shares @ (offset**2 + square)
        third = shares @ (offset * (offset**2 + 3 * square))
        fourth = shares @ (offset**4 + 6 * offset**2 * square + 3 * square**2)
        skewness, kurtosis = third / variance**1.5, fourth / variance**2 - 3
        return Moments(*map(float, (mean, variance, skewness, kurtosis)))

    def sample(self, count: int, seed: int | None = None) -> Doubles:
        if count < 0:
            raise InputError(f"Cannot draw {count} samples.")
        generator = np.random.default_rng(seed)
        chosen = generator.choice(self.table, count, p=self.table[:, SHARE])
        return generator.normal(chosen[:, MEAN], chosen[:, DEVIATION])

    def _at(self, x: ArrayLike, cumulative: bool) -> Any:
        points = np.array(x, np.float64, order="C")
        _evaluate(self.table, points.reshape(-1), cumulative)
        return points[()]


@inner_kernel
def log_density(table: Doubles, x: float) -> float:
    # Taking out the nearest component keeps a jump's density from underflowing.
    nearest, its_height = np.inf, 1.0
    for k in range(len(table)):
        square = ((x - table[k, MEAN]) / table[k, DEVIATION]) ** 2
        if square < nearest:
            nearest, its_height = square, table[k, SHARE] / table[k, DEVIATION]
    if nearest == np.inf:
        return np.nan if math.isnan(x) else -np.inf
    total = 0.0
    for k in range(len(table)):
        square = ((x - table[k, MEAN]) / table[k, DEVIATION]) ** 2
        total += table[k, SHARE] / table[k, DEVIATION] * math.exp(min(nearest - square, 0) / 2)
    return math.log(max(total, its_height)) - (nearest + math.log(2 * math.pi)) / 2


@inner_kernel
def tail(table: Doubles, x: float, side: float) -> float:
    """The probability below ``x`` (side -1) or above it (side 1)."""
    total = 0.0
    for k in range(len(table)):
        distance = side * (x - table[k, MEAN]) / table[k, DEVIATION]
        total += table[k, SHARE] * math.erfc(distance / 2**0.5)
    return total / 2


@kernel
def _evaluate(table: Doubles, points: Doubles, cumulative: bool) -> None:
    for i in range(len(points)):
        points[i] = tail(table, points[i], -1.0) if cumulative else log_density(table, points[i])
