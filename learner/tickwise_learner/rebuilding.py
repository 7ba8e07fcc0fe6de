"""Making a time scale's arrays, and remaking them for new settings with what they hold."""

import inspect

import numpy as np

from tickwise_learner.chance import Chance
from tickwise_learner.evolution import POSITION
from tickwise_learner.feedback import PITS, WINDOW
from tickwise_learner.learning import PROGRESS, Learning, as_lag
from tickwise_learner.network import EMPTY, TYPE, Floats, Shape, blank_networks, incoming
from tickwise_learner.search import node_types
from tickwise_learner.settings import STATISTICS, LearnerSettings
from tickwise_learner.topology import grow
from tickwise_learner.volatility import new_filter
from tickwise_streamer.errors import InputError

MOST_NETWORK_BYTES = 4_000_000
"""A forecast then fits in a message of 8 MB, and a snapshot in a document of 16."""
_SLACK = 256  # The history slides once in so many steps.


def with_room(history: Floats, settings: LearnerSettings) -> Floats:
    """The history, with blank columns for the steps to come."""
    table = np.zeros((len(history), max(settings.windows) + _SLACK), np.float32)
    table[:, : history.shape[1]] = history
    return table


def shape_for(settings: LearnerSettings, used_width: int = 0) -> Shape:
    """Networks that have grown keep their room, whatever the setpoint."""
    width = max(settings.widest, used_width)
    return Shape(settings.inputs, settings.components, settings.layers, width, settings.jumps)


def used_width(networks: Floats, shape: Shape) -> int:
    """The most nodes in any layer of any network."""
    is_used = networks[..., 1:, TYPE].reshape(-1, shape.width) != EMPTY
    return int(is_used.sum(1).max())


def check_size(settings: LearnerSettings, used_width: int = 0) -> None:
    one = blank_networks(shape_for(settings, used_width), 1, 1)
    count = len(settings.windows) * settings.population
    if (size := count * (one.nbytes + _particles(one, settings).nbytes)) > MOST_NETWORK_BYTES:
        raise InputError(
            f"These networks would take {size:,} bytes a symbol, over {MOST_NETWORK_BYTES:,}. "
            "Lower population, complexity or layers, or give fewer windows."
        )


def _random_networks(settings: LearnerSettings, shape: Shape, count: int, chance: Chance) -> Floats:
    """Networks of 1 + Poisson nodes, whose mean size is near the setpoint."""
    networks = blank_networks(shape, count)
    types = node_types(settings)
    extra = max(settings.nodes_for(settings.complexity) - 1, 0)
    sizes = 1 + np.random.default_rng(chance[0]).poisson(extra, count)
    for network, size in zip(networks, sizes, strict=True):
        for _ in range(size):
            grow(network, shape, types, chance)
    return networks


def first_state(settings: LearnerSettings, chance: Chance) -> tuple[Learning, Shape]:
    shape, counts = shape_for(settings), (len(settings.windows), settings.population)
    networks = np.array(
        [_random_networks(settings, shape, counts[1], chance) for _ in range(counts[0])]
    )
    windows = np.zeros(counts[0], WINDOW)
    windows["length"], windows["weight"] = settings.windows, 1 / counts[0]
    state = Learning(
        filter=new_filter(),
        progress=np.zeros(1, PROGRESS),
        chance=chance,
        history=with_room(np.zeros((1 + settings.lags + STATISTICS, 0), np.float32), settings),
        networks=networks,
        losses=np.zeros(counts),
        particles=_particles(networks, settings),
        windows=windows,
        pits=np.zeros(1, PITS),
    )
    return state, shape


def rebuilt(
    state: Learning, shape: Shape, old: LearnerSettings, new: LearnerSettings
) -> tuple[Learning, Shape]:
    """A new window takes over the population of the nearest old one; new members are copies."""
    distances = np.abs(np.log(np.divide.outer(new.windows, old.windows)))
    nearest = distances.argmin(1)
    chosen = nearest[:, None], np.arange(new.population) % old.population
    new_shape = shape_for(new, used_width(state.networks, shape))
    networks = _reshaped(state.networks[chosen], shape, new_shape, _input_sources(old, new))
    windows = state.windows[nearest]
    windows["length"], windows["weight"] = new.windows, windows["weight"] / windows["weight"].sum()
    history, progress = _history(state, new), state.progress.copy()
    progress["end"] = history.shape[1] - 1
    state = state._replace(
        progress=progress,
        history=with_room(history, new),
        networks=networks,
        losses=state.losses[chosen],
        particles=_particles(networks, new),
        windows=windows,
    )
    return state, new_shape


def _particles(networks: Floats, settings: LearnerSettings) -> Floats:
    """A swarm's members at rest where they are. Other optimisers keep nothing."""
    kept = 2 if settings.optimiser == "swarm" else 0
    particles = np.zeros((*networks.shape[:2], kept, *networks.shape[2:]), np.float32)
    particles[:, :, POSITION : POSITION + 1] = networks[:, :, None]
    return particles


def _history(state: Learning, settings: LearnerSettings) -> Floats:
    """The columns that the new windows need, with the lags that the new settings ask for."""
    end = state.progress[0]["end"]
    past = state.history[:, : end + 1]
    lags = np.pad(inspect.unwrap(as_lag)(past[0]), (settings.lags, 0))
    kept = past[:-STATISTICS][: 1 + settings.lags]
    added = [lags[settings.lags - lag :][: end + 1] for lag in range(len(kept), settings.lags + 1)]
    return np.vstack([kept, *added, past[-STATISTICS:]])[:, -max(settings.windows) - 1 :]


def _input_sources(old: LearnerSettings, new: LearnerSettings) -> dict[int, int]:
    """Where each input that both settings have was before."""
    sources = {lag: lag for lag in range(min(old.lags, new.lags))}
    if old.statistics and new.statistics:
        sources |= {new.lags + j: old.lags + j for j in range(STATISTICS)}
    return sources


def _reshaped(networks: Floats, old: Shape, new: Shape, inputs: dict[int, int]) -> Floats:
    """Copy the weights that both shapes have room for. The others start at zero."""
    result = blank_networks(new, *networks.shape[:2])
    old_in, new_in = incoming(old), incoming(new)
    shared, width = min(old_in, new_in), min(old.width, new.width)
    for layer in range(min(old.layers, new.layers)):
        first, count = (1, width) if layer else (0, width + 1)  # The head reads the inputs too.
        source = networks[:, :, first + layer * old.width :][:, :, :count]
        target = result[:, :, first + layer * new.width :][:, :, :count]
        target[..., :shared] = source[..., :shared]
        for after, before in ({node: node for node in range(width)} if layer else inputs).items():
            target[..., new_in + after] = source[..., old_in + before]
    return result
