"""Forecasts a formula's structure from the shape of the quotes and from earlier searches."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from tickwise_pricer.arrays import Doubles
from tickwise_pricer.smile.primitives import ARITY, Library
from tickwise_pricer.smile.surface import Surface
from tickwise_pricer.smile.tape import ARGUMENTS

_PRIOR_LINKS = 3.0
"""The evidence, in links seen, that the plain popularity of primitives is worth."""
FEATURES = 18


class Example(NamedTuple):
    """The shape of some quotes, and a formula that was found for them."""

    features: Sequence[float]
    structure: Sequence[str]
    weights: Sequence[float]


def features(surface: Surface) -> Doubles:
    """Log volatility and density of quotes around nine landmarks, in units of the surface's own."""
    place = surface.k / (surface.level * np.sqrt(surface.t))
    term = np.log(surface.t / np.median(surface.t))
    across, along = np.meshgrid([-2.5, 0, 1.5], [-1.5, 0, 1.5])
    distance = (place - across.reshape(-1, 1)) ** 2 + (term - along.reshape(-1, 1)) ** 2
    nearness = 1 / (1 + distance) ** 3
    shape = nearness @ np.log(surface.vol / surface.level) / nearness.sum(axis=1)
    return np.array([*shape, *nearness.sum(axis=1) / nearness.sum()])


def relevance(examples: Sequence[Example], surface: Surface) -> Doubles:
    """Each example's share of the forecast: a kernel as wide as the nearest few are far."""
    known = np.array([example.features for example in examples])
    distance = ((known - features(surface)) ** 2).sum(axis=1)
    width = np.quantile(distance, 0.1) + 1e-12
    shares: Doubles = np.exp(-2 * distance / width)
    shares /= shares.sum()
    return shares


def plain_links(library: Library) -> Doubles:
    """The chance of each child under each parent and slot, by popularity alone."""
    is_leaf = library.grammar.facts[:, ARITY] == 0
    odds = library.popularity / np.bincount(is_leaf, library.popularity)[is_leaf.astype(int)] / 2
    return np.tile(odds, (len(odds) + 1, len(ARGUMENTS), 1))


def learn_links(library: Library, examples: Sequence[Example], shares: Doubles) -> Doubles:
    """Link probabilities from the examples' trees, each counted by its share."""
    counts = np.zeros_like(plain := plain_links(library))
    for example, share in zip(examples, shares, strict=True):
        for link in links_of(library, example.structure):
            counts[link] += share / (shares**2).sum()
    # A link seldom seen falls back on how often its child is seen anywhere.
    anywhere = counts.sum(axis=(0, 1))
    backing = (plain + anywhere / anywhere.sum()) / 2
    counts += _PRIOR_LINKS * backing
    counts /= counts.sum(axis=2, keepdims=True)
    return counts


def links_of(library: Library, structure: Sequence[str]) -> Iterator[tuple[int, int, int]]:
    """Each (parent, slot, child) of a tree. The root's parent is -1."""
    vacant = [(-1, 0)]
    for name in structure:
        child = library.names.index(name)
        yield *vacant.pop(), child
        vacant += _slots(library, child)


def decode(library: Library, links: Doubles, nodes: int) -> list[str]:
    """The lecture's greedy tree: the likeliest child that still lets it close within ``nodes``."""
    vacant, structure = [(-1, 0)], list[str]()
    while vacant:
        odds = links[vacant.pop()]
        fits = library.grammar.facts[:, ARITY] < nodes - len(structure) - len(vacant)
        child = int(np.argmax(odds * fits))
        structure.append(library.names[child])
        vacant += _slots(library, child)
    return structure


def is_tree(library: Library, structure: Sequence[str]) -> bool:
    if not structure or not set(structure) <= set(library.names):
        return False
    arities = library.grammar.facts[[library.names.index(name) for name in structure], ARITY]
    vacant = 1 + np.cumsum(arities - 1)
    return bool(vacant[-1] == 0 and (vacant[:-1] > 0).all())


def _slots(library: Library, parent: int) -> list[tuple[int, int]]:
    return [(parent, slot) for slot in reversed(range(library.primitives[parent].arity))]
