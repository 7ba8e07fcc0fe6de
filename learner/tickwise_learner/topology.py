"""Adding and removing a network's nodes, and listing its weights."""

import numpy as np
from numpy.typing import NDArray

from tickwise_learner.chance import Chance, below, noise
from tickwise_learner.network import (
    BIAS,
    EMPTY,
    OUTGOING,
    RBF,
    TANH,
    TYPE,
    Floats,
    Shape,
    incoming,
    layer_of,
    layer_width,
    node_row,
    output_count,
)
from tickwise_streamer.jit import inlined, inner_kernel


@inlined
def weight_columns(network: Floats, shape: Shape, row: int) -> tuple[int, int]:
    """The first and past-the-last columns that hold weights."""
    if row == 0:
        return OUTGOING, incoming(shape) + shape.inputs
    if network[row, TYPE] == EMPTY:
        return 0, 0
    layer = layer_of(shape, row)
    sources = layer_width(network, shape, layer - 1) if layer else shape.inputs
    return BIAS, incoming(shape) + sources


@inner_kernel
def parameter_count(network: Floats, shape: Shape) -> int:
    count, sources = output_count(shape) + shape.inputs, shape.inputs
    for layer in range(shape.layers):
        width = layer_width(network, shape, layer)
        count += width * (1 + sources + output_count(shape))
        sources = width
    return count


@inlined
def copy_network(source: Floats, target: Floats) -> None:
    for row in range(source.shape[0]):
        for column in range(source.shape[1]):
            target[row, column] = source[row, column]


@inlined
def random_type(types: NDArray[np.int64], layer: int, chance: Chance) -> int:
    # A radial node's distance would jump whenever the layer before it grew.
    chosen = int(types[below(chance, len(types))])
    return TANH if chosen == RBF and layer else chosen


@inner_kernel
def grow(network: Floats, shape: Shape, types: NDArray[np.int64], chance: Chance) -> None:
    """Add a node, which leaves the output as it was, to a random layer or a new one."""
    depth = 0
    while depth < shape.layers and layer_width(network, shape, depth):
        depth += 1
    choices = min(depth + 1, shape.layers)
    first_choice = below(chance, choices)
    for attempt in range(choices):
        layer = (first_choice + attempt) % choices
        width = layer_width(network, shape, layer)
        if width < shape.width:
            row = node_row(shape, layer, width)
            network[row, TYPE] = random_type(types, layer, chance)
            for column in range(incoming(shape), weight_columns(network, shape, row)[1]):
                network[row, column] = 0.5 * noise(chance)
            return


@inlined
def can_remove(network: Floats, shape: Shape, row: int) -> bool:
    """A layer's last node must stay while a later layer reads it."""
    layer = layer_of(shape, row)
    is_read = layer + 1 < shape.layers and layer_width(network, shape, layer + 1) > 0
    is_last = layer_width(network, shape, layer) == 1
    return network[row, TYPE] != EMPTY and not (is_read and is_last)


@inner_kernel
def remove(network: Floats, shape: Shape, row: int) -> None:
    layer, node = divmod(row - 1, shape.width)
    end = node_row(shape, layer + 1, 0)
    for later in range(row, end):
        for column in range(network.shape[1]):
            network[later, column] = network[later + 1, column] if later + 1 < end else 0
    last = network.shape[1] - 1
    for reader in range(end, min(end + shape.width, len(network))):
        for column in range(incoming(shape) + node, last + 1):
            network[reader, column] = network[reader, column + 1] if column < last else 0
