"""A population that keeps the best tree of each number of parameters and band of size."""

import math
from typing import NamedTuple

import numpy as np

from tickwise_learner.chance import Chance, below, uniform
from tickwise_pricer.arrays import Doubles, Integers
from tickwise_pricer.smile.arbitrage import COARSE, Region
from tickwise_pricer.smile.breeding import (
    REMOVE,
    change,
    copy_rows,
    end_of,
    expand,
    keep_weights,
    measure,
)
from tickwise_pricer.smile.fitting import QUICK, Bench, Effort, Goal, fit
from tickwise_pricer.smile.primitives import PARAMETERS, Grammar
from tickwise_pricer.smile.surface import Surface
from tickwise_pricer.smile.tape import Tape
from tickwise_streamer.jit import inner_kernel

_BAND = 6
_SPARE = 2
"""Parameters beyond the limit: a formula often improves by growing first and shrinking after."""
_WATCHED = 8
_SLACK = 0.3
"""How far a tree's score may lie behind that of a simpler one."""
_MOVES_UP_TO = (0.35, 0.5, 0.78, 0.9, 1.0)
"""The cumulative chances of the moves, from INSERT to REGROW."""


class Population(NamedTuple):
    """Arrays by [parameters, band of size]."""

    trees: Doubles
    scores: Doubles
    watches: Integers

    @classmethod
    def empty(cls, max_parameters: int, max_size: int) -> "Population":
        cells = (max_parameters + _SPARE + 1, max_size // _BAND + 1)
        trees = np.zeros((*cells, max_size, 1 + len(PARAMETERS)))
        return cls(trees, np.full(cells, math.inf), np.zeros((*cells, 1 + _WATCHED), np.int64))


class Habitat(NamedTuple):
    """What trees are made of and judged by, and room to do both."""

    grammar: Grammar
    links: Doubles
    quotes: Doubles
    probes: Doubles
    size_cost: float
    floor: float
    """The mean squared error below which a formula is as good as exact."""
    worst: float
    """A score that any useful formula beats."""
    effort: Effort
    bench: Bench
    code: Integers
    numbers: Doubles
    stack: Integers
    watch: Integers
    drafts: Doubles

    @classmethod
    def of(
        cls, surface: Surface, region: Region, grammar: Grammar, links: Doubles, max_size: int
    ) -> "Habitat":
        # A symbol takes at most four rows of tape, and a move adds at most a tree's worth of nodes.
        rows = 4 * max_size + 64
        floor = (1e-6 * surface.level) ** 2
        return cls(
            grammar=grammar,
            links=links,
            quotes=surface.packed(),
            probes=region.probes(COARSE),
            size_cost=0.001 + 1 / len(surface),
            floor=floor,
            worst=math.log(np.ptp(surface.vol) ** 2 + floor) + 2,
            effort=QUICK,
            bench=Bench.of(rows),
            code=np.zeros((rows, 4), np.int64),
            numbers=np.zeros(rows),
            stack=np.zeros(rows, np.int64),
            watch=np.zeros(1 + _WATCHED, np.int64),
            drafts=np.zeros((2, rows, 1 + len(PARAMETERS))),
        )


@inner_kernel
def admit(tree: Doubles, population: Population, habitat: Habitat) -> bool:
    """Fit a tree, from ``habitat.watch``, and keep it if it earns a place. False if too large."""
    facts, scores = habitat.grammar.facts, population.scores
    count, size = measure(tree, facts, habitat.stack)
    if count >= len(scores) or size > population.trees.shape[2]:
        return False
    band, simpler = size // _BAND, habitat.worst
    for fewer in range(count + 1):
        for smaller in range(band + 1):
            simpler = min(simpler, scores[fewer, smaller])
    bar = math.exp(min(scores[count, band], simpler + _SLACK) - habitat.size_cost * size)
    length = expand(tree, habitat.grammar, habitat.code, habitat.numbers, habitat.stack)
    code, numbers, watch = habitat.code[:length], habitat.numbers, habitat.watch
    bar = bar * 0.9995 - habitat.floor
    goal = Goal(habitat.quotes, habitat.probes, watch)
    error = fit(Tape(code, numbers), goal, bar, habitat.effort, habitat.bench)
    if error < bar:
        keep_weights(tree, facts, code, numbers)
        copy_rows(tree, 0, end_of(tree, 0, facts), population.trees[count, band], 0)
        scores[count, band] = math.log(error + habitat.floor) + habitat.size_cost * size
        for place in range(len(watch)):
            population.watches[count, band, place] = watch[place]
    return True


@inner_kernel
def _select(scores: Doubles, rivals: int, chance: Chance) -> tuple[int, int]:
    """The winner of a tournament, in which a parameter beyond the limit is a handicap."""
    winner, best = (0, 0), math.inf
    while rivals:
        count, band = below(chance, len(scores)), below(chance, scores.shape[1])
        if scores[count, band] < math.inf:
            rivals -= 1
            score = scores[count, band] + 0.1 * max(count + _SPARE + 1 - len(scores), 0)
            if score < best:
                winner, best = (count, band), score
    return winner


@inner_kernel
def evolve(
    population: Population, donors: Population, habitat: Habitat, fits: int, chance: Chance
) -> None:
    """Breed and fit so many trees. Neither population may be empty."""
    grammar, drafts = habitat.grammar, habitat.drafts
    while fits:
        cell = _select(population.scores, 4, chance)
        source = donors if uniform(chance) < 0.5 else population
        donor = source.trees[_select(source.scores, 2, chance)]
        tree = population.trees[cell]
        for place in range(len(habitat.watch)):
            habitat.watch[place] = population.watches[cell[0], cell[1], place]
        moves = 1 + (uniform(chance) < 0.35)
        for turn in range(moves + 3):
            move, pick = 0, uniform(chance)
            while pick > _MOVES_UP_TO[move]:
                move += 1
            move = move if turn < moves else REMOVE  # The child has grown too large.
            change(move, tree, donor, drafts[turn % 2], grammar, habitat.links, chance)
            tree = drafts[turn % 2]
            if turn + 1 >= moves and admit(tree, population, habitat):
                fits -= 1
                break
