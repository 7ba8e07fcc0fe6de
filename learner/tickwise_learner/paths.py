"""Paths of future returns, on which the networks are fed their own output."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tickwise_learner.learning import as_lag
from tickwise_learner.mixture import Doubles
from tickwise_learner.network import (
    DEVIATION,
    MEAN,
    SHARE,
    Floats,
    Shape,
    Workspace,
    forward,
    workspace,
)
from tickwise_learner.vector_math import clip, exp, f32, log
from tickwise_learner.volatility import AVERAGES, LONG_RUN, SHIFTS, impact, statistic
from tickwise_streamer.jit import inlined, kernel

PATH_BLOCK = 64
"""So many consecutive paths share a network."""

_OUTLOOK = 2
_BASE, _CENTRE, _SPREAD, _DEVIATION, _TOTAL = range(1, 6)  # Rows of the workspace's spare.
_LARGEST_MULTIPLE = f32(4)
_WIDEST_JUMP = f32(0.4)  # Beyond this log deviation, a few rare paths would carry the forward.


class Simulation(NamedTuple):
    """Arrays by step and path."""

    log_growth: Floats
    """Its exponential has mean 1 given the past, unless the measure is physical."""
    shock: Floats
    """Mean 0 and variance 1, given the past."""
    variance: Floats
    """Per unit of time, known at the step's start."""
    outlook: Floats
    """A slower level of variance, known at the step's start."""


class Dynamics(NamedTuple):
    """The state that paths start from, with variances in units of ``unit``², and its laws."""

    unit: float
    mean: float
    start: Floats
    """The volatility filter's levels, then the lags."""
    weights: Floats
    gains: Floats
    """Give each average's impact a mean of 1."""
    rates: Doubles
    half_life: float
    """In steps, of the networks' say in the variance. Infinite: they are never restrained."""
    reversion: float
    ceiling: float


@kernel
def simulate(
    networks: Floats,
    dealt: NDArray[np.int64],
    shape: Shape,
    dynamics: Dynamics,
    lengths: Doubles,
    normals: Floats,
    uniforms: Floats,
    physical: bool,
    paths: Simulation,
) -> None:
    """Fill ``paths``, block ``b`` by network ``dealt[b]``. ``lengths`` are in steps."""
    work, rates = workspace(shape), np.empty(AVERAGES, np.float32)
    memory = np.empty((len(dealt), len(dynamics.start), PATH_BLOCK), np.float32)
    for block in range(len(dealt)):
        for j in range(len(dynamics.start)):
            for i in range(PATH_BLOCK):
                memory[block, j, i] = dynamics.start[j]
    elapsed, unit_variance = 0.0, f32(dynamics.unit**2)
    for t in range(len(lengths)):
        length, say = f32(lengths[t]), f32(0.5 ** (elapsed / dynamics.half_life))
        for j in range(AVERAGES):
            rates[j] = 1 - (1 - dynamics.rates[j]) ** lengths[t]
        for block in range(len(dealt)):
            levels, lags = memory[block, : LONG_RUN + 1], memory[block, LONG_RUN + 1 :]
            these = slice(block * PATH_BLOCK, (block + 1) * PATH_BLOCK)
            shock, variance = paths.shock[t, these], paths.variance[t, these]
            growth, outlook = paths.log_growth[t, these], paths.outlook[t, these]
            _write_inputs(levels, lags, dynamics.weights, shape, work)
            forward(networks[dealt[block]], shape, work, np.int64(PATH_BLOCK))
            _standardise(work, dynamics, length, say, variance)
            _draw(work, normals[t, these], uniforms[t, these], shock)
            _grow(work, dynamics, length, physical, shock, growth)
            for i in range(PATH_BLOCK):
                outlook[i] = unit_variance * levels[_OUTLOOK, i]
            _advance(levels, dynamics, rates, length, shock, variance, work)
            _shift_lags(lags, shock, physical, work)
            for i in range(PATH_BLOCK):
                variance[i] *= unit_variance
        elapsed += lengths[t]


@inlined
def _write_inputs(
    levels: Floats, lags: Floats, weights: Floats, shape: Shape, work: Workspace
) -> None:
    base, signals = work.spare[_BASE], work.signals
    for i in range(PATH_BLOCK):
        total = f32(0)
        for j in range(AVERAGES + 1):
            total += weights[j] * levels[j, i]
        base[i] = total
    for j in range(len(lags)):
        for i in range(PATH_BLOCK):
            signals[j, i] = lags[j, i]
    for j in range(shape.inputs - len(lags)):
        for i in range(PATH_BLOCK):
            signals[len(lags) + j, i] = statistic(levels[j, i], base[i])


@inlined
def _standardise(
    work: Workspace, dynamics: Dynamics, length: f32, say: f32, variance: Floats
) -> None:
    """Choose the step's variance, and bring the mixture to mean 0 and variance 1."""
    mixture, spare, components = work.mixture, work.spare, work.mixture.shape[1]
    base, centre, spread = spare[_BASE], spare[_CENTRE], spare[_SPREAD]
    deviation, square = spare[_DEVIATION], spare[_TOTAL]
    for i in range(PATH_BLOCK):
        centre[i], spread[i], square[i] = 0, 0, 0
    for k in range(components):
        for i in range(PATH_BLOCK):
            centre[i] += mixture[SHARE, k, i] * mixture[MEAN, k, i]
    for k in range(components):
        for i in range(PATH_BLOCK):
            mixture[MEAN, k, i] -= centre[i]
            second_moment = mixture[MEAN, k, i] ** 2 + mixture[DEVIATION, k, i] ** 2
            spread[i] += mixture[SHARE, k, i] * second_moment
    limit = _LARGEST_MULTIPLE if dynamics.half_life < np.inf else f32(1e6)
    unit = f32(dynamics.unit) * np.sqrt(length)
    for i in range(PATH_BLOCK):
        variance[i] = base[i] * exp(say * log(clip(spread[i], f32(1) / limit, limit)))
        deviation[i], spread[i] = unit * np.sqrt(variance[i]), np.sqrt(spread[i])
    for k in range(components):
        for i in range(PATH_BLOCK):
            widest = spread[i] * max(f32(1), _WIDEST_JUMP / deviation[i])
            mixture[DEVIATION, k, i] = width = min(mixture[DEVIATION, k, i], widest)
            square[i] += mixture[SHARE, k, i] * (mixture[MEAN, k, i] ** 2 + width * width)
    for i in range(PATH_BLOCK):
        square[i] = f32(1) / np.sqrt(square[i])
    for k in range(components):
        for i in range(PATH_BLOCK):
            mixture[MEAN, k, i] *= square[i]
            mixture[DEVIATION, k, i] *= square[i]


@inlined
def _draw(work: Workspace, normals: Floats, uniforms: Floats, shock: Floats) -> None:
    mixture, below = work.mixture, work.spare[_TOTAL]
    for i in range(PATH_BLOCK):
        below[i], shock[i] = 0, 0
    for k in range(mixture.shape[1]):
        for i in range(PATH_BLOCK):
            drawn, earlier = mixture[MEAN, k, i] + mixture[DEVIATION, k, i] * normals[i], shock[i]
            shock[i] = drawn if uniforms[i] >= below[i] else earlier
            below[i] += mixture[SHARE, k, i]


@inlined
def _grow(
    work: Workspace, dynamics: Dynamics, length: f32, physical: bool, shock: Floats, growth: Floats
) -> None:
    mixture, spare = work.mixture, work.spare
    deviation, expected = spare[_DEVIATION], spare[_TOTAL]
    if physical:
        mean, unit = f32(dynamics.mean), f32(dynamics.unit)
        for i in range(PATH_BLOCK):
            drift = mean + unit * np.sqrt(spare[_BASE, i]) * spare[_CENTRE, i]
            growth[i] = deviation[i] * shock[i] + length * drift
        return
    for i in range(PATH_BLOCK):
        expected[i] = 0
    for k in range(mixture.shape[1]):
        for i in range(PATH_BLOCK):
            mean, width = (
                deviation[i] * mixture[MEAN, k, i],
                deviation[i] * mixture[DEVIATION, k, i],
            )
            expected[i] += mixture[SHARE, k, i] * exp(mean + f32(0.5) * width * width)
    for i in range(PATH_BLOCK):
        growth[i] = deviation[i] * shock[i] - log(expected[i])


@inlined
def _advance(
    levels: Floats,
    dynamics: Dynamics,
    rates: Floats,
    length: f32,
    shock: Floats,
    variance: Floats,
    work: Workspace,
) -> None:
    anchor, reversion = dynamics.start[LONG_RUN], f32(dynamics.reversion)
    ceiling = f32(dynamics.ceiling)
    # One draw stands for all the steps in a long one, whose mean would be steadier.
    surprise = min(f32(1), f32(1) / np.sqrt(length))
    expected = work.spare[_TOTAL]
    for i in range(PATH_BLOCK):
        expected[i] = variance[i] + reversion * (anchor - variance[i])
    for j in range(AVERAGES):
        shift, gain, rate = SHIFTS[j], dynamics.gains[j], rates[j]
        for i in range(PATH_BLOCK):
            news = f32(1) + surprise * (gain * impact(shock[i], shock[i] ** 2, shift) - f32(1))
            levels[j, i] = min(levels[j, i] + rate * (expected[i] * news - levels[j, i]), ceiling)


@inlined
def _shift_lags(lags: Floats, shock: Floats, physical: bool, work: Workspace) -> None:
    for j in range(len(lags) - 1, 0, -1):
        for i in range(PATH_BLOCK):
            lags[j, i] = lags[j - 1, i]
    if len(lags):
        centre, spread = work.spare[_CENTRE], work.spare[_SPREAD]
        for i in range(PATH_BLOCK):
            lags[0, i] = as_lag(f32(physical) * centre[i] + spread[i] * shock[i])
