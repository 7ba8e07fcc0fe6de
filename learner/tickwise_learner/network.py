"""A mixture-density network, and the one kernel that evaluates it.

A network is a matrix. Row 0 is the head: the outputs' biases, and a linear skip from the inputs to
the log scale. Each hidden layer then has ``width`` rows, one a node, the unused ones last. A node
reads the layer before its own and feeds the outputs directly, so one whose outgoing weights are
zero changes nothing, even if it opens a new layer. Weights are in units of their prior deviation.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tickwise_learner.vector_math import clip, exp, f32
from tickwise_streamer.jit import inlined, inner_kernel, kernel, spliced

Floats = NDArray[np.float32]

BLOCK = 256
"""The most observations or paths evaluated at once: their signals stay in the first-level cache."""

EMPTY, SOFTSIGN, TANH, SIGMOID, RBF = range(5)
NODE_TYPES = {"softsign": SOFTSIGN, "tanh": TANH, "sigmoid": SIGMOID, "rbf": RBF}
TYPE, BIAS, OUTGOING = 0, 1, 2
"""A row's columns. The incoming weights follow the outgoing ones."""
SHARE, MEAN, DEVIATION = range(3)

_SPARE_ROWS = 12  # The network uses the first three and the last three; paths use those between.
_HEAD_PRIOR, _SKIP_PRIOR, _OUTGOING_PRIOR = f32(0.12), f32(0.05), f32(0.075)
_BIAS_PRIOR, _INCOMING_PRIOR = f32(0.75), f32(1.5)
_CENTRE_PRIOR, _LOG_SHARPNESS_PRIOR = f32(0.3), f32(0.5)  # Of a radial node.

# How far an output moves each part of the mixture.
_MEAN_GAIN, _JUMP_GAIN = f32(0.4), f32(14)
_OFFSET_GAIN, _WIDTH_GAIN, _SHARE_GAIN = f32(4), f32(3), f32(6)
# Where zero outputs put the second of two components: lower, wider and rarer than the first.
_USUAL_FALL, _USUAL_LOG_WIDTH, _USUAL_RARITY = f32(0.25), f32(0.72), f32(1.2)
_JUMP_SHARE, _JUMP_DEVIATION = f32(0.003), f32(4.2)
_CALM_DEVIATION = f32(0.98)  # With the usual jumps, the whole then has a variance of about 1.


class Shape(NamedTuple):
    """What all the networks of a population have in common."""

    inputs: int
    components: int
    layers: int
    width: int
    jumps: bool = True
    """Whether a wide component follows the learned ones."""


class Workspace(NamedTuple):
    signals: Floats
    """The inputs, which the caller fills, and then each node's value."""
    outputs: Floats
    mixture: Floats
    """``SHARE``, ``MEAN`` or ``DEVIATION`` by component, the jumps last, by observation."""
    spare: Floats


@inlined
def output_count(shape: Shape) -> int:
    return 3 * shape.components


@spliced
def mixture_size(shape: Shape) -> int:
    return shape.components + shape.jumps


@inlined
def incoming(shape: Shape) -> int:
    return OUTGOING + output_count(shape)


@inlined
def node_row(shape: Shape, layer: int, node: int) -> int:
    return 1 + layer * shape.width + node


@spliced
def layer_of(shape: Shape, row: int) -> int:
    return (row - 1) // shape.width


@inlined
def layer_width(network: Floats, shape: Shape, layer: int) -> int:
    width = 0
    while width < shape.width and network[node_row(shape, layer, width), TYPE] != EMPTY:
        width += 1
    return width


def blank_networks(shape: Shape, *counts: int) -> Floats:
    columns = incoming(shape) + max(shape.inputs, shape.width if shape.layers > 1 else 0)
    return np.zeros((*counts, 1 + shape.layers * shape.width, columns), np.float32)


@kernel
def workspace(shape: Shape) -> Workspace:
    signal_rows = shape.inputs + 1 + shape.layers * shape.width
    first_output = signal_rows + 3 * mixture_size(shape)
    rows = first_output + output_count(shape) + _SPARE_ROWS
    memory = np.empty(rows * BLOCK + 16, np.float32)
    skip = 16 - np.int64(memory.ctypes.data % 64) // 4  # Vectors then never straddle cache lines.
    table = memory[skip : skip + rows * BLOCK].reshape(rows, BLOCK)
    mixture = table[signal_rows:first_output].reshape(3, mixture_size(shape), BLOCK)
    return Workspace(
        table[:signal_rows], table[first_output:-_SPARE_ROWS], mixture, table[-_SPARE_ROWS:]
    )


@inner_kernel
def forward(network: Floats, shape: Shape, work: Workspace, n: int) -> None:
    """Turn the first ``n`` columns of inputs in ``work.signals`` into ``work.mixture``."""
    signals, outputs, start = work.signals, work.outputs, incoming(shape)
    for o in range(len(outputs)):
        _fill(outputs[o], _HEAD_PRIOR * network[0, OUTGOING + o], n)
    _add_weighted(outputs[0], signals[: shape.inputs], network[0, start:], _SKIP_PRIOR, n)
    sources = signals[: shape.inputs]
    for layer in range(shape.layers):
        first, width = node_row(shape, layer, 0), layer_width(network, shape, layer)
        values = signals[shape.inputs + first : shape.inputs + first + width]
        for node in range(width):
            _evaluate_node(network[first + node], start, sources, values[node], n)
        for o in range(len(outputs)):
            _add_weighted(outputs[o], values, network[first:, OUTGOING + o], _OUTGOING_PRIOR, n)
        sources = values
    _to_mixture(shape, work, n)


@inlined
def _fill(row: Floats, value: f32, n: int) -> None:
    for i in range(n):
        row[i] = value


@inlined
def _add_weighted(total: Floats, rows: Floats, weights: Floats, gain: f32, n: int) -> None:
    # Four rows a pass, since stores limit the speed. Rows past the last get no weight.
    last = len(rows) - 1
    for j in range(0, len(rows), 4):
        a, b, c, d = rows[j], rows[min(j + 1, last)], rows[min(j + 2, last)], rows[min(j + 3, last)]
        wa = gain * weights[j]
        wb = gain * weights[j + 1] if j + 1 <= last else f32(0)
        wc = gain * weights[j + 2] if j + 2 <= last else f32(0)
        wd = gain * weights[j + 3] if j + 3 <= last else f32(0)
        for i in range(n):
            total[i] += wa * a[i] + wb * b[i] + wc * c[i] + wd * d[i]


@inlined
def _evaluate_node(node: Floats, start: int, sources: Floats, value: Floats, n: int) -> None:
    if node[TYPE] == RBF:
        _fill(value, f32(0), n)
        for j in range(len(sources)):
            source, centre = sources[j], _CENTRE_PRIOR * node[start + j]
            for i in range(n):
                value[i] += (source[i] - centre) * (source[i] - centre)
        sharpness = exp(_LOG_SHARPNESS_PRIOR * node[BIAS])
        for i in range(n):
            value[i] = exp(-sharpness * value[i])
        return
    _fill(value, _BIAS_PRIOR * node[BIAS], n)
    _add_weighted(value, sources, node[start:], _INCOMING_PRIOR, n)
    if node[TYPE] == SOFTSIGN:
        for i in range(n):
            value[i] /= f32(1) + abs(value[i])
    else:
        # The sigmoid is centred on zero, which the next bias absorbs, and so is a slower tanh.
        slope = f32(2) if node[TYPE] == TANH else f32(1)
        for i in range(n):
            value[i] = f32(2) / (f32(1) + exp(-slope * value[i])) - f32(1)


@inlined
def _to_mixture(shape: Shape, work: Workspace, n: int) -> None:
    """Outputs: log deviation, mean, log share of jumps, then three for each further component.

    Those three shape the mixture and leave its first two moments alone, so that evolution can
    improve one thing at a time. Zero outputs give a typical asset's tails and skew.
    """
    outputs, mixture, spare, learned = work.outputs, work.mixture, work.spare, shape.components
    reach = f32(math.sqrt(learned - 1))
    total, centre, square = spare[0], spare[1], spare[2]
    for i in range(n):
        mixture[SHARE, 0, i], mixture[MEAN, 0, i], mixture[DEVIATION, 0, i] = 1, 0, 1
    for i in range(n):
        total[i], centre[i], square[i] = 1, 0, 1
    for k in range(1, learned):
        place = f32(k / (learned - 1))
        share, mean, deviation = mixture[SHARE, k], mixture[MEAN, k], mixture[DEVIATION, k]
        offset, log_width, logit = outputs[3 * k], outputs[3 * k + 1], outputs[3 * k + 2]
        for i in range(n):
            mean[i] = _OFFSET_GAIN * offset[i] - _USUAL_FALL * reach * place
            wider = _WIDTH_GAIN * log_width[i] + _USUAL_LOG_WIDTH * reach * place
            deviation[i] = _bounded_exp(wider, 3)
        for i in range(n):
            likelier = _SHARE_GAIN * logit[i] - _USUAL_RARITY * reach * place * place
            share[i] = _bounded_exp(likelier, 9)
        for i in range(n):
            total[i] += share[i]
            centre[i] += share[i] * mean[i]
            square[i] += share[i] * (mean[i] * mean[i] + deviation[i] * deviation[i])
    usual_jumps, jumps, mean, deviation = f32(0), spare[-3], spare[-2], spare[-1]
    if shape.jumps:
        usual_jumps, jumps = _JUMP_SHARE, mixture[SHARE, learned]
        mean, deviation = mixture[MEAN, learned], mixture[DEVIATION, learned]
    for i in range(n):
        mean[i], deviation[i] = _MEAN_GAIN * outputs[1, i], _bounded_exp(outputs[0, i], 6)
    for i in range(n):
        jumps[i] = usual_jumps * _bounded_exp(_JUMP_GAIN * outputs[2, i], 3)
    for i in range(n):
        inverse = f32(1) / total[i]
        total[i], centre[i] = (f32(1) - jumps[i]) * inverse, centre[i] * inverse
        variance = max(square[i] * inverse - centre[i] * centre[i], f32(1e-3))
        square[i] = _CALM_DEVIATION * deviation[i] / np.sqrt(variance)
        deviation[i] *= _JUMP_DEVIATION
    for k in range(learned):
        for i in range(n):
            mixture[SHARE, k, i] *= total[i]
            mixture[MEAN, k, i] = mean[i] + square[i] * (mixture[MEAN, k, i] - centre[i])
            mixture[DEVIATION, k, i] *= square[i]


@inlined
def _bounded_exp(x: f32, limit: int) -> f32:
    return exp(clip(x, f32(-limit), f32(limit)))
