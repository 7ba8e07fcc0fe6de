"""Price processes whose truth is known. Time is in trading years."""

from collections.abc import Sequence
from enum import IntEnum
from typing import Annotated, ClassVar

import numpy as np
from msgspec import Meta, Struct
from numpy.typing import NDArray

from tickwise_streamer.jit import exact_kernel

Doubles = NDArray[np.float64]
Small = Annotated[float, Meta(ge=0, le=1000)]
Positive = Annotated[float, Meta(ge=1e-9, le=1000)]
Signed = Annotated[float, Meta(ge=-1000, le=1000)]


class Draw(IntEnum):
    SHOCKS, EVENTS, SIZES, BOUNCES = range(4)


class Path:
    """One symbol's random streams, and what its process carries from step to step.

    Each kind of draw has its own stream, so that neither the parameters nor the batch sizes
    change the shocks.
    """

    def __init__(self, seed: Sequence[int]) -> None:
        self._seed = seed
        self._streams: dict[Draw, np.random.Generator] = {}
        self.steps = 0
        self.level = 0.0
        self.variance = np.ones(1)
        """Relative to its starting level."""

    def stream(self, draw: Draw) -> np.random.Generator:
        """Made on first use, since most processes need just one and there may be many symbols."""
        if draw not in self._streams:
            seed = np.random.SeedSequence(self._seed, spawn_key=[draw])
            self._streams[draw] = np.random.default_rng(seed)
        return self._streams[draw]

    def walk(self, moves: Doubles) -> Doubles:
        levels = np.cumsum(np.concatenate([[self.level], moves]))[1:]
        self.level = float(levels[-1])
        return levels


class Process(Struct, frozen=True, kw_only=True):
    spot: Annotated[float, Meta(ge=-1e12, le=1e12)] = 100.0

    def prices(self, years: Doubles, shocks: Doubles, path: Path) -> Doubles:
        """Return the price after each of the next steps, which last ``years``."""
        raise NotImplementedError


class Gbm(Process, frozen=True, kw_only=True):
    """Geometric Brownian motion. Subclasses vary its variance or add jumps."""

    spot: Annotated[float, Meta(gt=0, le=1e12)] = 100.0
    vol: Small = 0.2
    drift: Signed = 0.05

    def prices(self, years: Doubles, shocks: Doubles, path: Path) -> Doubles:
        variance = self.vol**2 * years * self.relative_variance(years, shocks, path)
        moves = self.drift * years - variance / 2 + np.sqrt(variance) * shocks
        return self.spot * np.exp(path.walk(moves + self.jumps(years, path)))

    def relative_variance(self, years: Doubles, shocks: Doubles, path: Path) -> Doubles | float:
        return 1.0

    def jumps(self, years: Doubles, path: Path) -> Doubles | float:
        return 0.0


class Gjr(Gbm, frozen=True, kw_only=True):
    """GJR-GARCH, a step a tick, with ``vol`` as its long-run volatility."""

    alpha: Small = 0.03
    gamma: Small = 0.1
    beta: Small = 0.9

    def __post_init__(self) -> None:
        if self.persistence >= 1:
            raise ValueError(f"the variance persists by {self.persistence:g}; keep that under 1")

    @property
    def persistence(self) -> float:
        return self.alpha + self.gamma / 2 + self.beta

    def impact(self, shocks: Doubles) -> Doubles:
        return (self.alpha + self.gamma * (shocks < 0)) * shocks**2

    def relative_variance(self, years: Doubles, shocks: Doubles, path: Path) -> Doubles:
        return _garch(self.beta + self.impact(shocks), 1 - self.persistence, path.variance)


class Ngarch(Gjr, frozen=True, kw_only=True):
    alpha: Small = 0.06
    gamma: Signed = 0.8
    beta: Small = 0.88

    @property
    def persistence(self) -> float:
        return self.alpha * (1 + self.gamma**2) + self.beta

    def impact(self, shocks: Doubles) -> Doubles:
        return self.alpha * (shocks - self.gamma) ** 2


class Heston(Gbm, frozen=True, kw_only=True):
    """Heston by Euler steps with full truncation, from its long-run volatility ``vol``."""

    vol: Positive = 0.2
    kappa: Annotated[float, Meta(ge=0, le=250)] = 3.0
    sigma: Small = 0.4
    rho: Annotated[float, Meta(ge=-1, le=1)] = -0.7

    def relative_variance(self, years: Doubles, shocks: Doubles, path: Path) -> Doubles:
        own = path.stream(Draw.SIZES).standard_normal(len(years))
        noise = np.sqrt(years) * (self.rho * shocks + np.sqrt(1 - self.rho**2) * own)
        return _square_root(self.kappa * years, self.sigma / self.vol * noise, path.variance)


class Merton(Gbm, frozen=True, kw_only=True):
    """Normal jumps in the log price, ``intensity`` of them a year, compensated in the drift."""

    intensity: Small = 2.0
    jump_mean: Annotated[float, Meta(ge=-5, le=5)] = -0.03
    jump_sd: Annotated[float, Meta(ge=0, le=5)] = 0.05

    def jumps(self, years: Doubles, path: Path) -> Doubles:
        count = path.stream(Draw.EVENTS).poisson(self.intensity * years)
        noise = self.jump_sd * np.sqrt(count) * path.stream(Draw.SIZES).standard_normal(len(years))
        expected = self.intensity * years * np.expm1(self.jump_mean + self.jump_sd**2 / 2)
        return np.asarray(self.jump_mean * count + noise - expected)


class Regimes(Gbm, frozen=True, kw_only=True):
    """The volatility flips between ``vol`` and ``vol2``: at random, or once, after tick ``at``."""

    vol: Positive = 0.2
    vol2: Small = 0.4
    switches: Small = 1.0
    at: Annotated[int, Meta(ge=1)] | None = None

    def relative_variance(self, years: Doubles, shocks: Doubles, path: Path) -> Doubles:
        if self.at is None:
            flips = path.stream(Draw.EVENTS).poisson(self.switches * years) % 2 == 1
        else:
            flips = path.steps + np.arange(len(years)) == self.at
        is_second = (np.cumsum(flips) + (path.variance[0] != 1)) % 2 == 1
        variance = np.where(is_second, (self.vol2 / self.vol) ** 2, 1.0)
        path.variance[0] = variance[-1]
        return variance


class Arithmetic(Process, frozen=True, kw_only=True):
    """Brownian motion, with ``vol`` and ``drift`` in units of the price."""

    vol: Annotated[float, Meta(ge=0, le=1e12)] = 20.0
    drift: Annotated[float, Meta(ge=-1e12, le=1e12)] = 0.0

    def prices(self, years: Doubles, shocks: Doubles, path: Path) -> Doubles:
        return self.spot + path.walk(self.drift * years + self.vol * np.sqrt(years) * shocks)


class Noise(Process, frozen=True, kw_only=True):
    """Equation 3.36 of Sharp's dissertation, added to ``spot``. Its time counts ticks."""

    mean: Signed = 0.05
    sd: Small = 0.2
    accumulates: ClassVar[bool] = False

    def prices(self, years: Doubles, shocks: Doubles, path: Path) -> Doubles:
        t = path.steps + np.arange(len(years), dtype=np.float64)
        terms = np.where(t > 0, self.signal(t) + self.mean + self.sd * shocks, 0)
        return self.spot + (path.walk(terms) if self.accumulates else terms)

    def signal(self, t: Doubles) -> Doubles | float:
        return 0.0


class Walk(Noise, frozen=True):
    """Equation 3.37."""

    accumulates = True


class Cosine(Noise, frozen=True):
    """Equation 3.38."""

    def signal(self, t: Doubles) -> Doubles:
        return np.cos(t / 2)


class CosineWalk(Walk, frozen=True):
    """Equation 3.39."""

    def signal(self, t: Doubles) -> Doubles:
        return np.asarray(np.cos(t / 2) / (1 + np.exp(-0.02 * t)))


PROCESSES: dict[str, type[Process]] = {
    "gbm": Gbm,
    "gjr": Gjr,
    "ngarch": Ngarch,
    "heston": Heston,
    "merton": Merton,
    "regimes": Regimes,
    "arithmetic": Arithmetic,
    "noise": Noise,
    "walk": Walk,
    "cosine": Cosine,
    "cosine-walk": CosineWalk,
}


@exact_kernel
def _garch(growth: Doubles, floor: float, state: Doubles) -> Doubles:
    variance = np.empty(growth.size)
    for step in range(growth.size):
        variance[step] = state[0]
        state[0] = floor + growth[step] * state[0]
    return variance


@exact_kernel
def _square_root(pull: Doubles, noise: Doubles, state: Doubles) -> Doubles:
    variance = np.empty(pull.size)
    for step in range(pull.size):
        variance[step] = max(state[0], 0.0)
        state[0] += pull[step] * (1 - variance[step]) + np.sqrt(variance[step]) * noise[step]
    return variance
