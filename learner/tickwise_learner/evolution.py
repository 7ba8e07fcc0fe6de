"""One generation of a population: a member faces trials, and the best of them takes its place."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tickwise_learner.chance import Chance, below, noise, uniform
from tickwise_learner.fitness import Window, loss
from tickwise_learner.network import Floats
from tickwise_learner.projection import LEFT_OUT, Ints, align_nodes, match_nodes, project
from tickwise_learner.search import DIFFERENTIAL, GENETIC, PARENTS, SWARM, Scratch, Search
from tickwise_learner.topology import copy_network, weight_columns
from tickwise_streamer.jit import inlined, inner_kernel, spliced

WEIGHT_LIMIT = 30.0
POSITION, VELOCITY = 0, 1
_JITTER = 6.0  # Over the root of the window: the more data, the sharper the optimum.
_SHORT_WINDOW = 100  # Shorter ones get no more jitter.
_INERTIA, _ATTRACTION = 0.7298, 1.4962  # Clerc and Kennedy's constriction.


class Population(NamedTuple):
    networks: Floats
    losses: NDArray[np.float64]
    """Each member's loss per observation when it was last challenged."""
    particles: Floats
    """In a swarm, each member's position and velocity; the member is the best place it has seen."""


class Variation(NamedTuple):
    """How far one trial strays from the member that it challenges."""

    crossover: float
    step: float
    jitter: float
    """Keeps a population from collapsing onto one network."""


@inner_kernel
def challenge(
    population: Population,
    member: int,
    trials: int,
    window: Window,
    search: Search,
    scratch: Scratch,
    chance: Chance,
) -> None:
    # Scoring the incumbent afresh costs one trial, and leaves no running score to keep true.
    network = population.networks[member]
    best = loss(network, window, search, scratch, np.inf)
    for _ in range(trials):
        variation = _vary(search, window.end - window.start, chance)
        propose(population, member, variation, search, scratch, chance)
        result = loss(scratch.trial, window, search, scratch, search.margin)
        if result <= best:
            best = result
            copy_network(scratch.trial, network)
    population.losses[member] = best / (window.end - window.start)


@spliced
def _vary(search: Search, observations: int, chance: Chance) -> Variation:
    drawn, step = uniform(chance), uniform(chance)
    jitter = _JITTER * uniform(chance) ** 2 / np.sqrt(max(observations, _SHORT_WINDOW))
    return Variation(drawn if math.isnan(search.crossover) else search.crossover, step, jitter)


@inner_kernel
def propose(
    population: Population,
    member: int,
    variation: Variation,
    search: Search,
    scratch: Scratch,
    chance: Chance,
) -> None:
    """Make ``scratch.trial``."""
    crossover, step, jitter = variation
    networks, shape, trial = population.networks, search.shape, scratch.trial
    target, donors, meets, signs = networks[member], scratch.donors, scratch.meets, scratch.signs
    parents = scratch.parents[: PARENTS[search.optimiser]]
    _choose_parents(population.losses, member, search.optimiser, chance, parents)
    match_nodes(
        networks, parents, shape, search.additive, search.at_random, chance, meets, scratch.places
    )
    for p in range(1, len(parents)):
        for row in range(len(signs)):
            signs[row] = 1
        if search.align:
            align_nodes(target, networks[parents[p]], shape, meets[p], signs)
        project(target, networks[parents[p]], shape, meets[p], signs, donors[p - 1])
    copy_network(target, trial)
    exchanged = 0
    for row in range(len(target)):
        first, end = weight_columns(target, shape, row)
        exchanged += (end - first) * (meets[0, row] != LEFT_OUT)
    until_forced = below(chance, exchanged) + 1  # One weight always crosses over.
    for row in range(len(target)):
        first, end = weight_columns(target, shape, row)
        for column in range(first, end if meets[0, row] != LEFT_OUT else first):
            value, until_forced = float(donors[0, row, column]), until_forced - 1
            if search.optimiser == SWARM:
                particle = population.particles[member, :, row, column]
                value = _fly(particle, target[row, column], value, chance)
            elif uniform(chance) >= crossover and until_forced:
                continue
            elif search.optimiser == DIFFERENTIAL:
                value += step * (donors[1, row, column] - donors[2, row, column])
            elif uniform(chance) < 0.5:
                value = donors[1, row, column]
            value += jitter * noise(chance)
            trial[row, column] = min(max(value, -WEIGHT_LIMIT), WEIGHT_LIMIT)


@inlined
def _choose_parents(
    losses: NDArray[np.float64], member: int, optimiser: int, chance: Chance, parents: Ints
) -> None:
    """The member and then distinct others: at random, by tournament, or the swarm's leader."""
    parents[0], chosen = member, 1
    rivals = len(losses) if optimiser == SWARM else int(optimiser == GENETIC)
    while chosen < len(parents):
        candidate = below(chance, len(losses))
        for rival in range(rivals):
            other = below(chance, len(losses)) if optimiser == GENETIC else rival
            if losses[other] < losses[candidate]:
                candidate = other
        is_new = True
        for p in range(chosen):
            is_new &= parents[p] != candidate
        if is_new or optimiser == SWARM:
            parents[chosen] = candidate
            chosen += 1


@inlined
def _fly(particle: Floats, own_best: float, leader: float, chance: Chance) -> float:
    position = particle[POSITION]
    pull = uniform(chance) * (own_best - position) + uniform(chance) * (leader - position)
    particle[VELOCITY] = _INERTIA * particle[VELOCITY] + _ATTRACTION * pull
    particle[POSITION] = min(max(position + particle[VELOCITY], -WEIGHT_LIMIT), WEIGHT_LIMIT)
    return float(particle[POSITION])
