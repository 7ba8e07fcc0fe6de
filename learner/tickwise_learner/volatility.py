"""The volatility filter that scales returns before the networks see them.

Variance is a weighted mean of eight moving averages and the long-run variance. Some averages are of
squared returns, and some of returns shifted first, so that a fall counts for more than a rise or
the reverse. Bayes' rule chooses the weights among a fixed set of experts. Any such mean reverts to
the long run, so it can be iterated for years without exploding.
"""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tickwise_learner.network import Floats
from tickwise_learner.vector_math import exp, f32, log
from tickwise_streamer.jit import inlined, inner_kernel

DAILY_RATES = np.array([0.3, 0.06, 0.025, 0.004, 0.4, 0.13, 0.03, 0.1])
SHIFTS = np.array([0, 0, 0, 0, 1.6, 1.6, 1.6, -1.6], np.float32)
AVERAGES = len(SHIFTS)
LONG_RUN = AVERAGES
"""The long-run variance follows the averages wherever they are listed."""
MEDIUM = 2
MEMORY = 2000
"""The steps over which the long-run mean and variance forget."""

_EXPERTS = 256
_TYPICAL_WEIGHTS = np.array([0.5, 1, 1, 0.35, 1, 0.75, 0.25, 0.15, 0.4])
_OUTLIER = f32(30)  # Squared shocks saturate here: one jump says little about tomorrow.
_FORGETTING, _REVIVAL, _CONFIDENCE, _FREEDOM = f32(0.999), f32(5e-5), f32(1.3), f32(7)
_FORGETFUL, _BREAKS = 1, f32(1e-3)  # The expert that suits a break in volatility, and its chance.
_SMALLEST_VARIANCE, _LEAST_IMPACT = 1e-30, 1e-6  # A still price must not take a level to zero.
_MEAN_PRIOR = 250  # The mean starts as if from so many returns of zero.

FILTER = np.dtype(
    [
        ("steps", "i8"),
        ("mean", "f8"),
        ("wander", "f8"),  # The mean square of the log of the medium average over the long run.
        ("variance", "f8"),  # Of the coming step, as are the next two.
        ("weights", "f8", (AVERAGES + 1,)),
        ("levels", "f8", (AVERAGES + 1,)),
        ("rates", "f8", (AVERAGES,)),
        ("averages", "f8", (AVERAGES,)),
        ("norms", "f8", (AVERAGES,)),  # Each average's long-run value, to put it in scale.
        ("belief", "f4", (_EXPERTS,)),
    ]
)
Filter = Any
"""One record of ``FILTER``."""


def _experts() -> tuple[Floats, Floats]:
    """A constant variance, a plain average, and weights scattered by a Kronecker sequence."""
    primes = np.array([2, 3, 5, 7, 11, 13, 17, 19, 23, 29, 31])
    points = np.outer(np.sqrt(primes), np.arange(1, _EXPERTS + 1)) % 1 * 0.99 + 0.005
    leverage, haste, *own = 0.6 * np.log(points / (1 - points))
    speeds = np.log(np.append(DAILY_RATES, DAILY_RATES.min()) / 0.05)
    logs = own + np.outer(np.sign(np.append(SHIFTS, 0)), leverage) + 0.3 * np.outer(speeds, haste)
    weights = _TYPICAL_WEIGHTS[:, None] * np.exp(logs)
    weights[:, :2] = np.eye(AVERAGES + 1)[:, [LONG_RUN, 1]]
    prior = np.append([5, 1], np.ones(_EXPERTS - 2))
    return (weights / weights.sum(0)).astype(np.float32), (prior / prior.sum()).astype(np.float32)


EXPERT_WEIGHTS, PRIOR = _experts()


def new_filter() -> NDArray[np.void]:
    state = np.zeros(1, FILTER)
    state["variance"] = state["levels"] = 1e-4  # Only the first return is scored against this.
    state["weights"], state["rates"], state["belief"] = EXPERT_WEIGHTS @ PRIOR, DAILY_RATES, PRIOR
    return state


@inlined
def impact(shock: Any, square: Any, shift: Any) -> Any:
    """What a step adds to an average, in units of its variance. ``square`` measures ``shock``²."""
    damping = f32(1) / np.sqrt(f32(1) + square / _OUTLIER)
    shifted = (square * damping - f32(2) * shift * shock) * damping + shift * shift
    return np.maximum(shifted, f32(0)) / (f32(1) + shift * shift)


@inlined
def statistic(level: f32, variance: f32) -> f32:
    """A network's input: close to the log of the ratio, but bounded."""
    return f32(2) * (level - variance) / (level + variance)


@inner_kernel
def update(state: Filter, step_return: float, square: float, filtered: bool, spare: Floats) -> None:
    """Take in one step. ``square`` is its realised variance, or NaN."""
    surprise = step_return - state.mean
    square = surprise**2 if math.isnan(square) else square
    variance = state.variance if state.steps else max(square, _SMALLEST_VARIANCE)
    _weigh_experts(state, min(square / variance, 1e12), spare)
    state.steps += 1
    slowest = 1 / min(state.steps, MEMORY)
    state.mean += surprise / min(state.steps + _MEAN_PRIOR, MEMORY)
    long_run = state.levels[LONG_RUN] + slowest * (square - state.levels[LONG_RUN])
    state.levels[LONG_RUN] = long_run = max(long_run, _SMALLEST_VARIANCE)
    state.variance = 0
    for j in range(AVERAGES + 1):
        weight = f32(0)
        for e in range(_EXPERTS):
            weight += state.belief[e] * EXPERT_WEIGHTS[j, e]
        state.weights[j] = weight if filtered else j == LONG_RUN
        if j < LONG_RUN:
            added = impact(surprise / variance**0.5, square / variance, SHIFTS[j])
            news = variance * (_LEAST_IMPACT + added)
            state.averages[j] += max(state.rates[j], slowest) * (news - state.averages[j])
            state.norms[j] += slowest * (news - state.norms[j])
            state.levels[j] = long_run * state.averages[j] / state.norms[j]
        state.variance += state.weights[j] * state.levels[j]
    state.wander += slowest * (math.log(state.levels[MEDIUM] / long_run) ** 2 - state.wander)


@inlined
def _weigh_experts(state: Filter, square: float, variances: Floats) -> None:
    """Bayes' rule with a Student-t likelihood, forgetting slowly and giving up on no expert."""
    belief = state.belief
    for e in range(_EXPERTS):
        variances[e] = 0
    for j in range(AVERAGES + 1):
        level = f32(state.levels[j] / state.variance)
        for e in range(_EXPERTS):
            variances[e] += level * EXPERT_WEIGHTS[j, e]
    excess, total = f32(square) / (_FREEDOM - f32(2)), f32(0)
    for e in range(_EXPERTS):
        misfit = log((f32(1) + excess / variances[e]) / (f32(1) + excess))
        evidence = f32(-0.5) * _CONFIDENCE * (log(variances[e]) + (_FREEDOM + f32(1)) * misfit)
        belief[e] = PRIOR[e] * exp(_FORGETTING * log(belief[e] / PRIOR[e]) + evidence)
        total += belief[e]
    for e in range(_EXPERTS):
        belief[e] = (f32(1) - _REVIVAL - _BREAKS) * belief[e] / total + _REVIVAL * PRIOR[e]
    belief[_FORGETFUL] += _BREAKS
