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
from tickwise_learner.volatility import AVERAGES, LONG_RUN, MEDIUM, SHIFTS, impact, statistic
from tickwise_streamer.jit import inlined, inner_kernel, spliced

PATH_BLOCK = N = 64
"""So many consecutive paths share a network. Loops over ``N`` are over a block's paths."""

# Rows of the workspace's spare that the network leaves alone.
_BASE, _CENTRE, _SPREAD, _MULTIPLE, _DEVIATION, _TOTAL = range(3, 9)
# The pull toward the long run, from below and from above. Weights chosen for the next step trust
# the present too long, and a calm most of all.
_RISE, _FALL = f32(0.055), f32(0.025)
_LARGEST_MULTIPLE, _FLOOR = f32(4), f32(1e-6)
# Once their say in the variance has faded the networks only shape the shocks, a slow affair.
_FADED, _RESHAPE_EVERY = 0.05, 8
_WIDEST_JUMP = f32(0.4)  # Beyond this log deviation, a few rare paths would carry the forward.
_HORIZON = 100.0  # Steps. News counts for what it adds to the variance of so many.
# With b = 1 - exp(-z²/_BELL), the filter's damped shock is about z·(1 - _DAMPING·b) and its square
# about _HEIGHT·b. Unlike the filter's own, these have means in closed form.
_BELL, _DAMPING, _HEIGHT = f32(22), f32(0.375), f32(21)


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
    news: Floats
    """Nearly the surprise in the variance to come, and of mean exactly 0 given the past."""


class Drivers(NamedTuple):
    """What makes one set of paths differ from another."""

    normals: Floats
    uniforms: Floats
    """By step and path, as are the normals. They choose the component of the mixture."""
    networks: NDArray[np.int64]
    """Which one each block of paths follows."""


class NewsWeights(NamedTuple):
    """What a shock adds to the variance to come."""

    by_size: f32
    by_sign: f32


class Dynamics(NamedTuple):
    """The state that paths start from, with variances in units of ``unit``², and its laws."""

    networks: Floats
    shape: Shape
    unit: float
    mean: float
    start: Floats
    """The volatility filter's levels, then the lags."""
    weights: Floats
    gains: Floats
    """Give each average's impact a mean of 1."""
    rates: Doubles
    usual_multiple: float
    """The filter is unbiased, so only the networks' departures from this move the variance."""
    say: float
    half_life: float
    """In steps, of the networks' say in the variance. Infinite: they are never restrained."""
    ceiling: float
    news: NewsWeights


class _Periods(NamedTuple):
    lengths: Doubles
    """In steps."""
    says: Floats
    """What is left of the networks' say at each one's start."""
    rates: Floats
    """Of the filter's averages, over each whole period."""


def news_weights(weights: Floats, gains: Floats, rates: Doubles) -> NewsWeights:
    lasting = weights[:AVERAGES] * rates / (rates + 1 / _HORIZON) * (gains / (1 + SHIFTS**2))
    return NewsWeights(f32(_HEIGHT * lasting.sum()), f32(-2 * lasting @ SHIFTS))


def simulate(dynamics: Dynamics, lengths: Doubles, drivers: Drivers, physical: bool) -> Simulation:
    """Step paths through periods of ``lengths`` steps."""
    says = 0.5 ** ((lengths.cumsum() - lengths) / dynamics.half_life)
    rates = 1 - (1 - dynamics.rates) ** lengths[:, None]
    periods = _Periods(lengths, says.astype(f32), rates.astype(f32))
    memory = np.empty((len(dynamics.start) + 1) * N, f32)  # Flat, so that offsets are constants.
    paths = Simulation(*np.empty((len(Simulation._fields), *drivers.normals.shape), f32))
    _walk(dynamics, periods, drivers, physical, workspace(dynamics.shape), memory, paths)
    return paths


@inner_kernel
def _walk(
    dynamics: Dynamics,
    periods: _Periods,
    drivers: Drivers,
    physical: bool,
    work: Workspace,
    memory: Floats,
    paths: Simulation,
) -> None:
    levels, lags, usual_news = memory[:-N], memory[(LONG_RUN + 1) * N : -N], memory[-N:]
    shape, says = dynamics.shape, periods.says
    for block in range(len(drivers.networks)):
        for i in range(len(levels)):
            memory[i] = dynamics.start[i // N]
        these = slice(block * N, (block + 1) * N)
        for t in range(len(says)):
            length, shock = f32(periods.lengths[t]), paths.shock[t, these]
            variance = paths.variance[t, these]
            _blend(levels, dynamics, work)
            if says[t] > _FADED or t % _RESHAPE_EVERY == 0:
                _write_inputs(levels, lags, shape, work)
                forward(dynamics.networks[drivers.networks[block]], shape, work, len(shock))
                _standardise(work, dynamics, length, f32(dynamics.say) * says[t])
                _expect_news(work, dynamics.news, usual_news)
            _report(levels, dynamics, length, work, variance, paths.outlook[t, these])
            _draw(work, drivers.normals[t, these], drivers.uniforms[t, these], shock)
            _tell_news(shock, variance, dynamics.news, usual_news, paths.news[t, these])
            _grow(work, dynamics, length, physical, shock, paths.log_growth[t, these])
            _advance(levels, dynamics, periods.rates[t], length, shock, work)
            _shift_lags(lags, shock, physical, work)


@spliced
def _blend(levels: Floats, dynamics: Dynamics, work: Workspace) -> None:
    base, weights = work.spare[_BASE], dynamics.weights
    for i in range(N):
        total = f32(0)
        for j in range(AVERAGES + 1):
            total += weights[j] * levels[j * N + i]
        base[i] = total


@spliced
def _write_inputs(levels: Floats, lags: Floats, shape: Shape, work: Workspace) -> None:
    base, signals, lag_count = work.spare[_BASE], work.signals, len(lags) // N
    for j in range(shape.inputs):
        signal = signals[j]
        source = lags[j * N :] if j < lag_count else levels[(j - lag_count) * N :]
        for i in range(N):
            signal[i] = source[i] if j < lag_count else statistic(source[i], base[i])


@inlined
def _standardise(work: Workspace, dynamics: Dynamics, length: f32, say: f32) -> None:
    """Take the networks' multiple of the variance, and bring the mixture to mean 0, variance 1."""
    mixture, spare, components = work.mixture, work.spare, work.mixture.shape[1]
    base, centre, spread = spare[_BASE], spare[_CENTRE], spare[_SPREAD]
    multiple, widest, square = spare[_MULTIPLE], spare[_DEVIATION], spare[_TOTAL]
    for i in range(N):
        centre[i], spread[i], square[i] = 0, 0, 0
    for k in range(components):
        for i in range(N):
            centre[i] += mixture[SHARE, k, i] * mixture[MEAN, k, i]
    for k in range(components):
        for i in range(N):
            mixture[MEAN, k, i] = mean = mixture[MEAN, k, i] - centre[i]
            spread[i] += mixture[SHARE, k, i] * (mean * mean + mixture[DEVIATION, k, i] ** 2)
    limit = _LARGEST_MULTIPLE if dynamics.half_life < np.inf else f32(1e6)
    jump, usual = _WIDEST_JUMP / f32(dynamics.unit), f32(dynamics.usual_multiple)
    for i in range(N):
        multiple[i] = exp(say * log(clip(spread[i] / usual, f32(1) / limit, limit)))
        spread[i] = np.sqrt(spread[i])
        widest[i] = spread[i] * max(f32(1), jump / np.sqrt(base[i] * multiple[i] * length))
    for k in range(components):
        for i in range(N):
            mixture[DEVIATION, k, i] = width = min(mixture[DEVIATION, k, i], widest[i])
            square[i] += mixture[SHARE, k, i] * (mixture[MEAN, k, i] ** 2 + width * width)
    for i in range(N):
        square[i] = f32(1) / np.sqrt(square[i])
    for k in range(components):
        for i in range(N):
            mixture[MEAN, k, i] *= square[i]
            mixture[DEVIATION, k, i] *= square[i]


@spliced
def _report(
    levels: Floats,
    dynamics: Dynamics,
    length: f32,
    work: Workspace,
    variance: Floats,
    outlook: Floats,
) -> None:
    base, multiple, deviation = work.spare[_BASE], work.spare[_MULTIPLE], work.spare[_DEVIATION]
    unit = f32(dynamics.unit**2)
    for i in range(N):
        variance[i] = value = unit * base[i] * multiple[i]
        deviation[i] = np.sqrt(value * length)
    for i in range(N):
        outlook[i] = unit * levels[MEDIUM * N + i]


@spliced
def _expect_news(work: Workspace, weights: NewsWeights, usual: Floats) -> None:
    mixture, (by_size, by_sign) = work.mixture, weights
    for i in range(N):
        usual[i] = 0
    for k in range(mixture.shape[1]):
        share, mean, deviation = mixture[SHARE, k], mixture[MEAN, k], mixture[DEVIATION, k]
        for i in range(N):
            shrink = _BELL / (_BELL + f32(2) * deviation[i] * deviation[i])
            bell = np.sqrt(shrink) * exp(-shrink * mean[i] * mean[i] / _BELL)
            usual[i] += share[i] * bell * (by_sign * _DAMPING * shrink * mean[i] - by_size)


@spliced
def _tell_news(
    shock: Floats, variance: Floats, weights: NewsWeights, usual: Floats, news: Floats
) -> None:
    by_size, by_sign = weights
    for i in range(N):
        z = shock[i]
        curved = exp(-z * z / _BELL) * (by_sign * _DAMPING * z - by_size)
        news[i] = variance[i] * (curved - usual[i] + by_sign * (f32(1) - _DAMPING) * z)


@spliced
def _draw(work: Workspace, normals: Floats, uniforms: Floats, shock: Floats) -> None:
    mixture, below = work.mixture, work.spare[_TOTAL]
    for i in range(N):
        below[i] = 0
    for k in range(mixture.shape[1]):
        share, mean, deviation = mixture[SHARE, k], mixture[MEAN, k], mixture[DEVIATION, k]
        for i in range(N):
            drawn, earlier = mean[i] + deviation[i] * normals[i], shock[i]
            shock[i] = earlier if uniforms[i] < below[i] else drawn
            below[i] += share[i]


@spliced
def _grow(
    work: Workspace, dynamics: Dynamics, length: f32, physical: bool, shock: Floats, growth: Floats
) -> None:
    mixture, spare = work.mixture, work.spare
    scale, expected = spare[_DEVIATION], spare[_TOTAL]
    if physical:
        usual, unit = f32(dynamics.mean), f32(dynamics.unit)
        for i in range(N):
            drift = usual + unit * np.sqrt(spare[_BASE, i]) * spare[_CENTRE, i]
            growth[i] = scale[i] * shock[i] + length * drift
        return
    for i in range(N):
        expected[i] = 0
    for k in range(mixture.shape[1]):
        share, mean, deviation = mixture[SHARE, k], mixture[MEAN, k], mixture[DEVIATION, k]
        for i in range(N):
            width = scale[i] * deviation[i]
            expected[i] += share[i] * exp(scale[i] * mean[i] + f32(0.5) * width * width)
    for i in range(N):
        growth[i] = scale[i] * shock[i] - log(expected[i])


@spliced
def _advance(
    levels: Floats, dynamics: Dynamics, rates: Floats, length: f32, shock: Floats, work: Workspace
) -> None:
    anchor = dynamics.start[LONG_RUN]
    ceiling, gains = f32(dynamics.ceiling), dynamics.gains
    base, multiple = work.spare[_BASE], work.spare[_MULTIPLE]
    # One draw stands for all the steps in a long one, whose mean would be steadier.
    surprise = min(f32(1), f32(1) / np.sqrt(length))
    for i in range(N):
        z, variance = shock[i], base[i] * multiple[i]
        expected = variance + (_RISE if variance < anchor else _FALL) * (anchor - variance)
        for j in range(AVERAGES):
            news = f32(1) + surprise * (gains[j] * impact(z, z * z, SHIFTS[j]) - f32(1))
            level = levels[j * N + i]
            levels[j * N + i] = clip(level + rates[j] * (expected * news - level), _FLOOR, ceiling)


@spliced
def _shift_lags(lags: Floats, shock: Floats, physical: bool, work: Workspace) -> None:
    for j in range(len(lags) // N - 1, 0, -1):
        older, newer = lags[j * N :], lags[(j - 1) * N :]
        for i in range(N):
            older[i] = newer[i]
    centre, spread = work.spare[_CENTRE], work.spare[_SPREAD]
    for i in range(min(N, len(lags))):
        lags[i] = as_lag(f32(physical) * centre[i] + spread[i] * shock[i])
