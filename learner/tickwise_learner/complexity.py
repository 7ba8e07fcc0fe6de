"""Growing and pruning a population toward its complexity setpoint."""

import numpy as np

from tickwise_learner.chance import Chance, uniform
from tickwise_learner.evolution import POSITION, Population
from tickwise_learner.fitness import Window, loss
from tickwise_learner.network import EMPTY, OUTGOING, RBF, TYPE, Floats, Shape, incoming
from tickwise_learner.search import SWARM, Scratch, Search
from tickwise_learner.topology import (
    can_remove,
    copy_network,
    grow,
    parameter_count,
    random_type,
    remove,
)
from tickwise_streamer.jit import inlined, inner_kernel, spliced

PRUNE, HOLD, GROW = -1, 0, 1


@inner_kernel
def mean_complexity(networks: Floats, shape: Shape) -> float:
    total = 0
    for member in range(len(networks)):
        total += parameter_count(networks[member], shape)
    return total / len(networks)


@inner_kernel
def resize(
    population: Population,
    member: int,
    wish: int,
    window: Window,
    search: Search,
    scratch: Scratch,
    chance: Chance,
) -> int:
    """Grow or prune one member, and return which was done.

    Outside the dead band the setpoint decides; inside it ``wish`` does, as far as the band's edge.
    """
    network, trial, shape = population.networks[member], scratch.trial, search.shape
    _renew_a_type(network, search, chance)
    offset = mean_complexity(population.networks, shape) - search.setpoint
    if abs(offset) > search.dead_band:
        wish = PRUNE if offset > 0 else GROW
    if wish == HOLD:
        return HOLD
    if wish == GROW:
        copy_network(network, trial)
        grow(trial, shape, search.node_types, chance)
    else:
        _prune(network, window, search, scratch, chance)
    change = parameter_count(trial, shape) - parameter_count(network, shape)
    new_offset = abs(offset + change / len(population.networks))
    if change == 0 or (new_offset > search.dead_band and new_offset >= abs(offset)):
        return HOLD
    copy_network(trial, network)
    if search.optimiser == SWARM:
        copy_network(network, population.particles[member, POSITION])
    return wish


@spliced
def _prune(
    network: Floats, window: Window, search: Search, scratch: Scratch, chance: Chance
) -> None:
    """Make ``scratch.trial`` the network without the node that it misses least."""
    chosen, least = 0, np.inf
    for row in range(1, len(network)):
        if can_remove(network, search.shape, row):
            cost = uniform(chance)
            if not search.prunes_at_random:
                copy_network(network, scratch.trial)
                remove(scratch.trial, search.shape, row)
                cost = loss(scratch.trial, window, search, scratch, np.inf)
            if cost < least:
                chosen, least = row, cost
    copy_network(network, scratch.trial)
    if chosen:
        remove(scratch.trial, search.shape, chosen)


@inlined
def _renew_a_type(network: Floats, search: Search, chance: Chance) -> None:
    """Convert one node whose type is no longer wanted, so that evolution can keep up."""
    for row in range(1, len(network)):
        old = network[row, TYPE]
        is_wanted = old == EMPTY
        for j in range(len(search.node_types)):
            is_wanted |= old == search.node_types[j]
        if is_wanted:
            continue
        new = network[row, TYPE] = random_type(
            search.node_types, (row - 1) // search.shape.width, chance
        )
        if old == RBF or new == RBF:  # The other types are alike, and keep their effect.
            for column in range(OUTGOING, incoming(search.shape)):
                network[row, column] = 0
        if new != old:
            return
