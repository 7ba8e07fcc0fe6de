"""A learner's settings as its kernels take them, and the scratch space of a search."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tickwise_learner.network import NODE_TYPES, Floats, Shape, Workspace, workspace
from tickwise_learner.objective_names import BUILT_IN, parse_objective
from tickwise_learner.objectives import FIT, compile_objective
from tickwise_learner.settings import LearnerSettings
from tickwise_streamer.jit import kernel

DIFFERENTIAL, GENETIC, SWARM = range(3)
SCORE, KALMAN, EQUAL = range(3)


class Search(NamedTuple):
    shape: Shape
    terms: NDArray[np.void]
    error_power: float
    """Zero where no term reads the error."""
    margin: float
    """A poor start rules a trial out, but only if the objective follows the likelihood."""
    prior_weight: float
    """Relative to the likelihood's."""
    charges_for_size: bool
    trials: int
    optimiser: int
    additive: bool
    at_random: bool
    align: bool
    node_types: NDArray[np.int64]
    setpoint: float
    dead_band: float
    prunes_at_random: bool
    feedback: bool
    combination: int


class Scratch(NamedTuple):
    work: Workspace
    fit: NDArray[np.void]
    trial: Floats
    donors: Floats
    parents: NDArray[np.int64]
    meets: NDArray[np.int64]
    places: NDArray[np.int64]
    signs: Floats
    pace: NDArray[np.float64]
    """The incumbent's log-likelihood after each block of the window."""


def node_types(settings: LearnerSettings) -> NDArray[np.int64]:
    return np.array([NODE_TYPES[name] for name in settings.nodes], np.int64)


def search_for(settings: LearnerSettings, shape: Shape) -> Search:
    weights = parse_objective(settings.objective)
    reads_error = any(name == "lp" or name not in BUILT_IN for name in weights)
    criteria = sum(weights.get(name, 0) for name in ("aic", "aicc", "bic"))
    likelihood = weights.get("likelihood", 0) + 2 * criteria
    return Search(
        shape,
        compile_objective(settings.objective),
        float(settings.error_power) if reads_error else 0.0,
        0.5 if likelihood and not reads_error else np.inf,
        weights.get("prior", 0) / (likelihood or 1),
        criteria > 0,
        settings.trials,
        ("differential", "genetic", "swarm").index(settings.optimiser),
        settings.projection.endswith("additive"),
        settings.projection.startswith("random"),
        settings.align,
        node_types(settings),
        float(settings.complexity),
        float(settings.dead_band),
        settings.pruning == "random",
        settings.feedback,
        ("score", "kalman", "equal").index(settings.combination),
    )


@kernel
def scratch_for(shape: Shape, rows: int, columns: int, observations: int) -> Scratch:
    networks, maps = np.empty((4, rows, columns), np.float32), np.empty((9, rows + 4), np.int64)
    return Scratch(
        workspace(shape),
        np.empty(1, FIT),
        networks[0],
        networks[1:],
        maps[8, :4],
        maps[:4],
        maps[4:8],
        np.empty(rows, np.float32),
        np.empty(observations // 16 + 1),
    )
