"""A learner's settings as its kernels take them, and the scratch space of a search."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tickwise_learner.network import BLOCK, NODE_TYPES, Floats, Shape, Workspace, workspace
from tickwise_learner.objective_names import BUILT_IN, parse_objective
from tickwise_learner.objectives import FIT, compile_objective
from tickwise_learner.settings import LearnerSettings
from tickwise_streamer.jit import kernel

DIFFERENTIAL, GENETIC, SWARM = range(3)
_OPTIMISERS = {"differential": DIFFERENTIAL, "genetic": GENETIC, "swarm": SWARM}
PARENTS = (4, 3, 2)
"""Of a trial under each optimiser, with the member that it challenges."""
_MOST_PARENTS = max(PARENTS)
SCORE, KALMAN, EQUAL = range(3)
_COMBINATIONS = {"score": SCORE, "kalman": KALMAN, "equal": EQUAL}
_MARGIN = 0.5  # Nats.


class Search(NamedTuple):
    shape: Shape
    terms: NDArray[np.void]
    error_power: float
    """Zero where no term reads the error."""
    reads_density: bool
    """Whether a term or the feedback reads the likelihood or the transforms."""
    margin: float
    """A poor start rules a trial out, but only if the objective follows the likelihood."""
    prior_weight: float
    """Relative to the likelihood's."""
    charges_for_size: bool
    trials: int
    optimiser: int
    crossover: float
    """NaN where each trial draws its own."""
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
    """The trial's other parents, in its architecture."""
    parents: NDArray[np.int64]
    meets: NDArray[np.int64]
    places: NDArray[np.int64]
    signs: Floats
    """With ``meets`` and ``places``, what a projection works on."""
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
        shape=shape,
        terms=compile_objective(settings.objective),
        error_power=float(settings.error_power) if reads_error else 0.0,
        reads_density=settings.feedback or not weights.keys() <= {"lp", "prior"},
        margin=_MARGIN if likelihood and not reads_error else np.inf,
        prior_weight=weights.get("prior", 0.0) / (likelihood or 1),
        charges_for_size=criteria > 0,
        trials=settings.trials,
        optimiser=_OPTIMISERS[settings.optimiser],
        crossover=np.nan if settings.crossover is None else float(settings.crossover),
        additive=settings.projection.endswith("additive"),
        at_random=settings.projection.startswith("random"),
        align=settings.align,
        node_types=node_types(settings),
        setpoint=float(settings.complexity),
        dead_band=float(settings.dead_band),
        prunes_at_random=settings.pruning == "random",
        feedback=settings.feedback,
        combination=_COMBINATIONS[settings.combination],
    )


@kernel
def scratch_for(shape: Shape, rows: int, columns: int, observations: int) -> Scratch:
    """For networks of so many rows and columns, on windows of up to so many observations."""
    networks = np.empty((_MOST_PARENTS, rows, columns), np.float32)
    maps = np.empty((3, _MOST_PARENTS, max(rows, _MOST_PARENTS)), np.int64)
    return Scratch(
        work=workspace(shape),
        fit=np.empty(1, FIT),
        trial=networks[0],
        donors=networks[1:],
        parents=maps[0, 0, :_MOST_PARENTS],
        meets=maps[1],
        places=maps[2],
        signs=np.empty(rows, np.float32),
        pace=np.empty(observations // BLOCK + 1),
    )
