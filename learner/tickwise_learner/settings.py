"""What can be chosen about a learner."""

import math
import textwrap
from collections.abc import Mapping
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta

from tickwise_learner.objective_names import parse_objective
from tickwise_streamer.errors import InputError

STATISTICS = 9
"""How many inputs describe the state of volatility."""
MOST_COMPONENTS = 16
_LONGEST_CAUSE = 400  # A refusal quotes what it was given.

NodeType = Literal["softsign", "tanh", "sigmoid", "rbf"]
Projection = Literal["additive", "subtractive", "random-additive", "random-subtractive"]


class LearnerSettings(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    seed: Annotated[int, Meta(ge=0, le=2**53, description="Seeds every random choice.")] = 0
    preset: Annotated[
        Literal["default", "dissertation"],
        Meta(description="Sets the method's settings at once. Those given with it overrule it."),
    ] = "default"
    complexity: Annotated[
        float, Meta(gt=0, le=600, description="Setpoint for the networks' mean parameter count.")
    ] = 65
    dead_band: Annotated[
        float, Meta(ge=0, le=100, description="How far complexity may stray from its setpoint.")
    ] = 5
    windows: Annotated[
        tuple[Annotated[int, Meta(ge=10, le=20_000)], ...],
        Meta(min_length=1, max_length=8, description="Each population's window, in steps."),
    ] = (160, 800, 3000)
    population: Annotated[int, Meta(ge=4, le=200, description="Networks per window.")] = 8
    trials: Annotated[
        int, Meta(ge=0, le=200, description="Trial networks per window and step.")
    ] = 3
    objective: Annotated[
        str,
        Meta(max_length=200, description="What evolution minimises: a sum such as bic + 0.5*ks."),
    ] = "likelihood + ks + prior"
    error_power: Annotated[float, Meta(ge=1, le=8, description="The p of objective lp.")] = 2
    optimiser: Annotated[
        Literal["differential", "genetic", "swarm"], Meta(description="How trials are made.")
    ] = "differential"
    crossover: Annotated[
        Annotated[float, Meta(ge=0, le=1)] | None,
        Meta(description="The share of its weights that a trial exchanges. Drawn for each trial."),
    ] = None
    projection: Annotated[
        Projection, Meta(description="How networks of differing sizes exchange weights.")
    ] = "random-additive"
    align: Annotated[bool, Meta(description="Match like nodes before an exchange.")] = True
    nodes: Annotated[
        tuple[NodeType, ...],
        Meta(
            min_length=1,
            max_length=16,
            description="Types of hidden node: softsign, tanh, sigmoid, rbf.",
        ),
    ] = ("tanh",)
    layers: Annotated[int, Meta(ge=1, le=4, description="The most hidden layers.")] = 1
    components: Annotated[
        int, Meta(ge=1, le=MOST_COMPONENTS, description="Learned Gaussians per network.")
    ] = 2
    jumps: Annotated[bool, Meta(description="Add a wide Gaussian, whose share is learned.")] = True
    statistics: Annotated[
        bool, Meta(description="Give the networks volatility statistics over several windows.")
    ] = True
    lags: Annotated[int, Meta(ge=0, le=32, description="Past returns that networks see.")] = 1
    stabilise: Annotated[
        bool,
        Meta(description="Scale returns by a volatility filter, and revert to it along paths."),
    ] = True
    feedback: Annotated[
        bool, Meta(description="Let the out-of-sample K-S test steer the search.")
    ] = True
    pruning: Annotated[
        Literal["least-useful", "random"], Meta(description="Which node pruning takes.")
    ] = "least-useful"
    combination: Annotated[
        Literal["score", "kalman", "equal"], Meta(description="How windows are weighted.")
    ] = "score"
    calendar: Annotated[
        Annotated[str, Meta(max_length=40)] | None,
        Meta(description="The market's hours: 24/7, 24/5 or an exchange such as XLON. Inferred."),
    ] = None
    steps_per_year: Annotated[
        Annotated[float, Meta(ge=0.01, le=1e8)] | None,
        Meta(description="Rows, or trading days, in a year. Inferred from the times, or else 252."),
    ] = None
    arithmetic: Annotated[
        bool, Meta(description="Learn price differences, for an asset that can go below zero.")
    ] = False

    def __post_init__(self) -> None:
        parse_objective(self.objective)
        if not self.inputs:
            raise InputError("The networks have no inputs. Give lags, or turn statistics on.")
        if len(set(self.windows)) < len(self.windows):
            raise InputError(f"windows names one length twice: {self.windows}.")
        if self.complexity + self.dead_band < (smallest := self.inputs + self.outputs):
            raise InputError(
                f"complexity {self.complexity:g} is out of reach: a network with no hidden node "
                f"has {smallest} parameters."
            )

    @property
    def inputs(self) -> int:
        return self.lags + STATISTICS * self.statistics

    @property
    def outputs(self) -> int:
        return 3 * self.components

    def nodes_for(self, complexity: float) -> float:
        """The width of the one-layer network that has so many parameters."""
        return max(0, (complexity + 1) / (1 + self.inputs + self.outputs) - 1)

    @property
    def widest(self) -> int:
        """Room in a layer for the setpoint, and for networks well above it."""
        return math.ceil(self.nodes_for(self.complexity + self.dead_band)) + 4


_DISSERTATION: dict[str, Any] = {
    "complexity": 35,
    "windows": (30,),
    "population": 40,
    "trials": 40,
    "objective": "ks",
    "crossover": 0.9,
    "align": False,
    "nodes": ("sigmoid",),
    "components": 1,
    "jumps": False,
    "statistics": False,
    "lags": 5,
    "stabilise": False,
    "pruning": "random",
}
PRESETS = {
    "dissertation": _DISSERTATION,
    "default": {name: getattr(LearnerSettings(), name) for name in _DISSERTATION},
}


def changed(settings: LearnerSettings, changes: Mapping[str, Any]) -> LearnerSettings:
    """Return ``settings`` with ``changes``, validated."""
    try:
        preset = PRESETS.get(str(changes.get("preset")), {})
        values = {**msgspec.structs.asdict(settings), **preset, **changes}
        plain = msgspec.to_builtins(values, enc_hook=lambda array: array.tolist())
        return msgspec.convert(plain, LearnerSettings)
    except (ValueError, TypeError, AttributeError, RecursionError) as error:
        cause = textwrap.shorten(str(error), _LONGEST_CAUSE).rstrip(".")
        raise InputError(f"Bad learner setting: {cause}.") from error
