"""What the engine needs from a path model, and the spots that follow from it."""

import math
from abc import ABC, abstractmethod
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tickwise_learner.vector_math import exp, f32
from tickwise_pricer.arrays import Doubles, Singles
from tickwise_pricer.draws import Draws
from tickwise_streamer.jit import inner_kernel

Dates = NDArray[Any]
"""Records of ``dates.DATE``."""


class Sample(NamedTuple):
    """Simulated paths, as arrays of steps by paths."""

    lengths: Doubles
    normals: Singles
    """Those that drove the steps, and then some rows more."""
    log_growth: Singles
    """Without interest and yield: its exponential has mean 1, given the past."""
    shock: Singles
    """Mean 0 and variance 1, given the past."""
    variance: Singles
    """A year's worth, known at the step's start. With one column, it is the same on every path."""
    outlook: Singles
    """A slower level of variance."""
    news: Singles = np.empty((0, 0), f32)
    """The surprise in the variance to come, for a model where that is not the squared shock."""


class Setup(NamedTuple):
    """What a first look at the paths tells."""

    variance: float
    """A year's worth, on average. It is the unit of the variance forecast."""
    own_drift: float
    by_growth: float
    by_shock: float
    """As in ``PathModel.hedging``."""


class Course(NamedTuple):
    """Paths as one maturity sees them."""

    sample: Sample
    dates: Dates
    setup: Setup
    spots: Singles
    """By date and path, in units of the market's spot."""
    growth: Singles
    """From each date to the next, without interest, yield or dividends."""


class PathModel(ABC):
    """A law for the underlying's returns, in trading time."""

    step_years: float = math.inf
    """The longest step that is simulated accurately."""
    continuous: bool = True
    """Whether shorter steps leave the law as it is."""
    hedging: tuple[float, float] = (1.0, 0.0)
    """Whether hedges may trade the growth, or only the shock. Paths whose growth they may not
    trade keep a drift of their own, in place of the market's."""
    paths: float = math.inf
    """How many there are."""
    displacement: float = 0.0
    """Added to the spot and the strikes, where it is their sum that is lognormal."""
    precision: float = 1e-5
    """The default tolerance, as a part of ``scale``."""
    chain_precision: float = 0.0
    """By default, stop sooner if the errors of a chain of 200 have this root mean square."""
    roughness: float = 1.0
    """From 1 for a steady variance to 4 for bursts, which need more dates and a better rule."""
    bump_scale: float = 1.0
    """Without hedges, small bumps are lost in the noise of the few paths that change their mind."""
    greek_paths: int = 16384
    """The fewest paths that give Greeks as exact as the model deserves."""

    def scale(self, spot: float) -> float:
        """The size of prices."""
        return spot

    def volatility_error(self, years: Doubles) -> Doubles | None:
        """The relative standard error of the volatility to each horizon, if it was learned."""
        return None

    @abstractmethod
    def simulate(self, lengths: Doubles, normals: Singles, draws: Draws) -> Sample:
        """Take steps of these lengths, in years, with returns driven by ``normals``, a row each."""


@inner_kernel
def grow(course: Course) -> None:
    """From the first row of spots, fill the others, and the growth that led to each."""
    (lengths, normals, log_growth, _, variance, _, _), dates, _, spots, growth = course
    count = spots.shape[1]
    for d in range(len(dates) - 1):
        date, spot, later, total = dates[d], spots[d], spots[d + 1], growth[d]
        move, stretch = f32(date.move), f32(date.stretch)
        for i in range(count):
            total[i] = f32(-0.5) * move * move
        if move > 0:
            for i in range(count):
                total[i] += move * normals[date.event, i]
        for step in range(date.step, dates[d + 1].step):
            for i in range(count):
                total[i] += stretch * log_growth[step, i]
            if stretch != 1:
                convexity = f32(0.5 * lengths[step] * date.stretch * (date.stretch - 1))
                for i in range(count):
                    total[i] -= convexity * variance[step, i if variance.shape[1] > 1 else 0]
        drift, drop = f32(date.drift), f32(date.drop)
        for i in range(count):
            total[i] = exp(total[i])
            later[i] = max(spot[i] * drift * total[i] - drop, f32(1e-9))
