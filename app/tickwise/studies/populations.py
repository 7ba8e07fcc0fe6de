"""Populations with the architectures that the dissertation's experiments prescribe."""

from collections.abc import Sequence

import numpy as np

from tickwise_learner.network import SIGMOID, TYPE, Floats, Shape, blank_networks, node_row
from tickwise_learner.topology import weight_columns


def sigmoid_networks(
    shape: Shape, widths: Sequence[Sequence[int]], random: np.random.Generator
) -> Floats:
    """A network for each row of layer ``widths``, with standard normal weights."""
    networks = blank_networks(shape, len(widths))
    for network, layers in zip(networks, widths, strict=True):
        for layer, width in enumerate(layers):
            network[node_row(shape, layer, 0) :][:width, TYPE] = SIGMOID
        for row, weights in enumerate(network):
            first, end = weight_columns(network, shape, row)
            weights[first:end] = random.standard_normal(end - first)
    return networks
