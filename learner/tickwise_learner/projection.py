"""Projections, which let networks of differing sizes exchange weights.

Layer by layer, the parents are brought to one width: the largest, by adding zero nodes (additive),
or the smallest, by leaving nodes out (subtractive). The random variants choose where. A trial keeps
its target's architecture, so all that matters is which node of a donor each target node meets.
"""

import numpy as np
from numpy.typing import NDArray

from tickwise_learner.chance import Chance, uniform
from tickwise_learner.network import (
    BIAS,
    EMPTY,
    RBF,
    TYPE,
    Floats,
    Shape,
    incoming,
    layer_of,
    layer_width,
    node_row,
)
from tickwise_streamer.jit import inlined, inner_kernel

Ints = NDArray[np.int64]

ZERO, LEFT_OUT = -1, -2
"""What a target's node can meet instead of a donor's: a zero node, or no exchange at all."""


@inner_kernel
def match_nodes(
    networks: Floats,
    parents: Ints,
    shape: Shape,
    additive: bool,
    at_random: bool,
    chance: Chance,
    meets: Ints,
    places: Ints,
) -> None:
    """Set ``meets[p, row]`` to the row of parent ``p`` that meets that row of parent 0."""
    for p in range(len(parents)):
        for row in range(meets.shape[1]):
            meets[p, row] = LEFT_OUT if row else 0
    for layer in range(shape.layers):
        common = layer_width(networks[parents[0]], shape, layer)
        for p in range(1, len(parents)):
            width = layer_width(networks[parents[p]], shape, layer)
            common = max(common, width) if additive else min(common, width)
        first = node_row(shape, layer, 0)
        for p in range(len(parents)):
            width = layer_width(networks[parents[p]], shape, layer)
            _place(first, width, common, at_random, chance, places[p])
            for place in range(common):
                if places[0, place] != ZERO:
                    meets[p, places[0, place]] = places[p, place]


@inlined
def _place(
    first: int, width: int, common: int, at_random: bool, chance: Chance, rows: Ints
) -> None:
    """Deal ``width`` nodes to ``common`` places in their order, by selection sampling."""
    many, wanted = max(width, common), min(width, common)
    taken = 0
    for candidate in range(many):
        if width < common:
            rows[candidate] = ZERO
        if (uniform(chance) if at_random else 0.0) * (many - candidate) < wanted - taken:
            place, node = (candidate, taken) if width < common else (taken, candidate)
            rows[place] = first + node
            taken += 1


@inner_kernel
def align_nodes(target: Floats, donor: Floats, shape: Shape, meets: Ints, signs: Floats) -> None:
    """Break symmetry: reorder and flip a donor's nodes to resemble the target's."""
    for layer in range(shape.layers):
        first = node_row(shape, layer, 0)
        end = first + layer_width(target, shape, layer)
        for row in range(first, end):
            if meets[row] == LEFT_OUT:
                continue
            best, closest = row, np.inf
            for other in range(row, end):
                if meets[other] == LEFT_OUT:
                    continue
                product = square = 0.0
                if meets[other] != ZERO:
                    for column in range(BIAS, target.shape[1]):
                        weight = donor[meets[other], column]
                        product += weight * target[row, column]
                        square += weight * weight
                # Negating all of an odd node's weights leaves its effect as it was.
                flips = product < 0 and donor[meets[other], TYPE] != RBF
                distance = square - 2 * (-product if flips else product)
                if distance < closest:
                    best, closest, signs[row] = other, distance, -1 if flips else 1
            meets[row], meets[best] = meets[best], meets[row]


@inner_kernel
def project(
    target: Floats, donor: Floats, shape: Shape, meets: Ints, signs: Floats, projected: Floats
) -> None:
    """Write ``donor`` in the architecture of ``target``."""
    start = incoming(shape)
    for row in range(len(target)):
        source, layer = meets[row], layer_of(shape, row)
        for column in range(target.shape[1]):
            projected[row, column] = signs[row] * donor[source, column] if source >= 0 else 0
        projected[row, TYPE] = (donor[source] if source >= 0 else target[row])[TYPE]
        if source <= 0 or layer == 0:
            continue
        first = node_row(shape, layer - 1, 0)
        for node in range(shape.width):
            read, weight = meets[first + node], 0.0
            if read >= 0 and target[first + node, TYPE] != EMPTY:
                weight = signs[row] * signs[first + node] * donor[source, start + read - first]
            projected[row, start + node] = weight
