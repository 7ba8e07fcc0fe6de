"""How well a network fits a window of observations."""

import math
from typing import NamedTuple

import numpy as np

from tickwise_learner.network import BIAS, BLOCK, DEVIATION, MEAN, SHARE, Floats, Workspace, forward
from tickwise_learner.objectives import BINS, Fit, weighted_loss
from tickwise_learner.search import Scratch, Search
from tickwise_learner.topology import parameter_count
from tickwise_learner.vector_math import clip, exp, f32, log, normal_cdf
from tickwise_streamer.jit import inlined, inner_kernel

LANES = 64
"""Blocks are padded to a multiple of this, which spares each loop a scalar remainder."""
_TARGET, _DENSITY, _PIT = range(3)  # Rows of the workspace's spare.
_LOG_ROOT_TWO_PI = 0.5 * math.log(2 * math.pi)


class Window(NamedTuple):
    table: Floats
    """A column per observation: the target, then the network's inputs."""
    start: int
    end: int


@inner_kernel
def loss(network: Floats, window: Window, search: Search, scratch: Scratch, margin: float) -> float:
    """Return the objective, and leave what it was made from in ``scratch.fit``.

    With a finite ``margin`` the network races, newest block first, against the last one scored
    without, and gets an infinite loss as soon as it falls that many nats behind.
    """
    work, fit = scratch.work, scratch.fit[0]
    fit.count, fit.log_likelihood, fit.error = window.end - window.start, 0.0, 0.0
    fit.parameters, fit.squared_weights = parameter_count(network, search.shape), 0.0
    for row in range(len(network)):
        for column in range(BIAS, network.shape[1]):
            fit.squared_weights += network[row, column] ** 2
    for b in range(BINS):
        fit.histogram[b] = 0
    for block, end in enumerate(range(window.end, window.start, -BLOCK)):
        start = max(window.start, end - BLOCK)
        padded = -((start - end) // LANES) * LANES
        load_inputs(window.table, start, end - start, padded, search.shape.inputs, work)
        forward(network, search.shape, work, padded)
        _copy_padded(window.table[0, start:end], work.spare[_TARGET], padded)
        if search.reads_density:
            _add_densities(work, end - start, padded, fit)
        if search.error_power:
            _add_errors(work, end - start, padded, search.error_power, fit)
        seen = (window.end - start) / fit.count
        progress = fit.log_likelihood - seen * search.prior_weight * fit.squared_weights / 2
        if margin == np.inf:
            scratch.pace[block] = progress
        elif seen < 1 and progress < scratch.pace[block] - margin:
            return np.inf
    return weighted_loss(search.terms, fit)


@inlined
def load_inputs(
    table: Floats, start: int, n: int, padded: int, inputs: int, work: Workspace
) -> None:
    for j in range(inputs):
        _copy_padded(table[1 + j, start : start + n], work.signals[j], padded)


@inlined
def _copy_padded(source: Floats, target: Floats, padded: int) -> None:
    for i in range(len(source)):
        target[i] = source[i]
    padding = target[len(source) : padded]
    for i in range(len(padding)):
        padding[i] = 0


@inlined
def _add_densities(work: Workspace, n: int, padded: int, fit: Fit) -> None:
    mixture = work.mixture
    target, density, pit = work.spare[_TARGET], work.spare[_DENSITY], work.spare[_PIT]
    for i in range(padded):
        density[i], pit[i] = 0, 0
    for k in range(mixture.shape[1]):
        share, mean, deviation = mixture[SHARE, k], mixture[MEAN, k], mixture[DEVIATION, k]
        for i in range(padded):
            precision = f32(1) / deviation[i]
            z = (target[i] - mean[i]) * precision
            height, below = exp(f32(-0.5) * z * z), normal_cdf(z)
            density[i] += share[i] * precision * height
            pit[i] += share[i] * below
    total = f32(0)
    for i in range(padded):
        total += log(density[i]) * f32(i < n)
        pit[i] = clip(pit[i] * f32(BINS), f32(0), f32(BINS - 1))
    fit.log_likelihood += total - n * _LOG_ROOT_TWO_PI
    histogram = fit.histogram
    for i in range(n):
        histogram[np.uint32(pit[i])] += 1


@inlined
def _add_errors(work: Workspace, n: int, padded: int, power: float, fit: Fit) -> None:
    """Leaves the errors in the targets' place."""
    mixture, error = work.mixture, work.spare[_TARGET]
    for k in range(mixture.shape[1]):
        for i in range(padded):
            error[i] -= mixture[SHARE, k, i] * mixture[MEAN, k, i]
    total = f32(0)
    for i in range(n):
        total += exp(f32(power) * log(abs(error[i])))
    fit.error += total
