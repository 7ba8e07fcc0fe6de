"""Growing and pruning a population toward its complexity setpoint."""

import numpy as np

from tickwise_learner.chance import Chance, uniform
from tickwise_learner.evolution import POSITION, Population
from tickwise_learner.fitness import Window, loss
from tickwise_learner.network import EMPTY, OUTGOING, RBF, TYPE, Floats, Shape, incoming, layer_of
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

    Outside the dead band the setpoint decides. Inside it ``wish`` does, as far as the band's edge,
    unless the objective charges for parameters: then a node goes if it does not pay its way.
    """
    network, trial, shape = population.networks[member], scratch.trial, search.shape
    _renew_a_type(network, search, chance)
    offset = mean_complexity(population.networks, shape) - search.setpoint
    is_outside = abs(offset) > search.dead_band
    is_optional = search.charges_for_size and not is_outside
    if is_outside or is_optional:
        wish = GROW if is_outside and offset < 0 else PRUNE
    if wish == HOLD:
        return HOLD
    copy_network(network, trial)
    if wish == GROW:
        grow(trial, shape, search.node_types, chance)
    else:
        _prune(population, member, offset, is_optional, window, search, scratch, chance)
    if not _is_allowed(population, member, trial, offset, search):
        return HOLD
    copy_network(trial, network)
    if search.optimiser == SWARM:
        copy_network(network, population.particles[member, POSITION])
    return wish


@inlined
def _is_allowed(
    population: Population, member: int, resized: Floats, offset: float, search: Search
) -> bool:
    """Whether the new size leaves the population in the dead band, or nearer to it."""
    networks, shape = population.networks, search.shape
    change = parameter_count(resized, shape) - parameter_count(networks[member], shape)
    distance = abs(offset + change / len(networks))
    return change != 0 and (distance <= search.dead_band or distance < abs(offset))


@spliced
def _prune(
    population: Population,
    member: int,
    offset: float,
    is_optional: bool,
    window: Window,
    search: Search,
    scratch: Scratch,
    chance: Chance,
) -> None:
    """Make ``scratch.trial`` the member without the node that it misses least."""
    network, trial = population.networks[member], scratch.trial
    chosen, least = 0, np.inf
    for row in range(len(network) - 1, -1, -1):  # Row 0, the last, stands for removing nothing.
        if row and not can_remove(network, search.shape, row):
            continue
        copy_network(network, trial)
        if row:
            remove(trial, search.shape, row)
            is_candidate = _is_allowed(population, member, trial, offset, search)
        else:
            is_candidate = is_optional and chosen > 0
        if is_candidate:
            at_random = search.prunes_at_random and not is_optional
            cost = uniform(chance) if at_random else loss(trial, window, search, scratch, np.inf)
            if cost < least:
                chosen, least = row, cost
    if chosen:
        remove(trial, search.shape, chosen)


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
        layer = layer_of(search.shape, row)
        new = network[row, TYPE] = random_type(search.node_types, layer, chance)
        if old == RBF or new == RBF:  # The other types are alike, and keep their effect.
            for column in range(OUTGOING, incoming(search.shape)):
                network[row, column] = 0
        if new != old:
            return
