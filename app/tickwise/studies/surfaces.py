"""Volatility surfaces whose formulas are known."""

from collections.abc import Iterator
from itertools import product
from typing import NamedTuple

import numpy as np

from tickwise_pricer.smile.primitives import Library
from tickwise_pricer.smile.structure import Example, features
from tickwise_pricer.smile.surface import Surface

_WINGS = [
    (["linear", "hyperbola", "add", "x"], [0.2, 0.12, 0.3, -0.15]),
    (["linear", "decay", "square", "x"], [-0.12, 0.32, -3]),
    (["linear", "softplus", "x"], [0.03, 0.18, -7]),
]
_SKEWS: list[tuple[list[str], list[float]]] = [
    (["x"], []),
    (["arctan", "x"], [3]),
    (["tanh", "k"], []),
]
_TERMS = [("tilt", 0.1, []), ("grow", -0.2, ["root_t"]), ("shift", 0.015, ["log_t"])]
_SKEW_WEIGHT = -0.05


class Made(NamedTuple):
    quotes: Surface
    truth: Surface
    """The quotes without their noise."""
    example: Example


def synthetic(
    library: Library, copies: int = 4, noise: float = 3e-4, scatter: float = 0.15, seed: int = 0
) -> Iterator[Made]:
    """``copies`` of each of 27 structures: a wing, a skew and a term structure.

    Each copy's weights are off by a share of up to ``scatter``.
    """
    t, x = (a.ravel() for a in np.meshgrid(np.geomspace(0.05, 1.5, 8), np.linspace(-0.6, 0.4, 24)))
    k, random = x * np.sqrt(t), np.random.default_rng(seed)
    for wing, skew, (root, weight, by_time), _ in product(_WINGS, _SKEWS, _TERMS, range(copies)):
        names = [root, "shift", *wing[0], *skew[0], *by_time]
        usual = np.array([weight, _SKEW_WEIGHT, *wing[1], *skew[1]])
        weights = (usual * random.uniform(1 - scatter, 1 + scatter, len(usual))).tolist()
        vols = library.formula(library.tree(names, weights)).vol(t, k)
        quotes = Surface(t, k, vols + random.normal(0, noise, len(t)))
        yield Made(quotes, Surface(t, k, vols), Example(features(quotes).tolist(), names, weights))
