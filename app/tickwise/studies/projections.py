"""Section 5.4 of the dissertation: evolving networks of differing sizes to fit six functions."""

import math
from collections.abc import Callable, Mapping
from functools import partial
from itertools import pairwise, product
from typing import Any, NamedTuple

import msgspec
import numpy as np
import polars as pl
from matplotlib.figure import Figure

from tickwise.studies.drawing import legend, log_ticks, margin, mean_lines, panels, parts
from tickwise.studies.generations import evolve
from tickwise.studies.populations import sigmoid_networks
from tickwise.studies.runner import Row, Study
from tickwise_learner.chance import seeded
from tickwise_learner.evolution import Population
from tickwise_learner.fitness import Window, loss
from tickwise_learner.mixture import Doubles
from tickwise_learner.network import Floats, Shape
from tickwise_learner.search import scratch_for, search_for
from tickwise_learner.settings import LearnerSettings, changed

FUNCTIONS: dict[str, Callable[[Doubles, Doubles], Doubles]] = {
    "F1": lambda x, y: x**2 + y**2,
    "F2": lambda x, y: np.abs(x) + np.abs(y) + x * y,
    "F3": np.maximum,
    "F4": lambda x, y: np.floor(x + 0.5) ** 2 + np.floor(y + 0.5) ** 2,
    "F5": lambda x, y: -x * np.sin(np.sqrt(np.abs(x))) - y * np.sin(np.sqrt(np.abs(y))),
    "F6": lambda x, y: np.exp(-np.hypot(x, y)),
}
_PROJECTIONS = {
    name: {"projection": name}
    for name in ("additive", "subtractive", "random-additive", "random-subtractive")
}
# These three keep the random additive projection, which the dissertation settles on.
_RIVALS: dict[str, dict[str, Any]] = {
    "symmetry breaking": {"align": True},
    "genetic": {"optimiser": "genetic"},
    "swarm": {"optimiser": "swarm"},
}
_FIRST_OF_TWO_LAYERS = 2
_POINTS, _TEST_POINTS = 100, 1024
_TARGET_DEVIATION = 0.1
"""The networks are built to forecast the mean of a return, which is small beside its noise."""


class Size(msgspec.Struct):
    trials: int
    sweep_trials: int
    iterations: tuple[int, ...]
    """After each of these, the error is measured."""
    models: int = 40
    nodes: float = 3
    """The mean width of the last layer, which is one more than a Poisson draw."""
    swept_models: tuple[int, ...] = (10, 20, 40, 60, 100)
    swept_nodes: tuple[float, ...] = (2, 2.5, 3, 4, 5)


FULL, QUICK = Size(40, 8, (1, 3, 10, 30, 100, 300, 1000)), Size(2, 1, (1, 10, 30))


class Trial(NamedTuple):
    layers: int
    function: str
    models: int
    nodes: float
    trial: int


def plan(size: Size, seed: int) -> Study:
    swept = [(models, size.nodes) for models in size.swept_models if models != size.models]
    swept += [(size.models, nodes) for nodes in size.swept_nodes if nodes != size.nodes]
    cells = [((size.models, size.nodes), size.trials, _PROJECTIONS | _RIVALS)]
    cells += [(cell, size.sweep_trials, _PROJECTIONS) for cell in swept]
    jobs = [
        partial(_race, Trial(layers, function, *cell, trial), variants, size.iterations, seed)
        for cell, trials, variants in cells
        for layers, function, trial in product((1, 2), FUNCTIONS, range(trials))
    ]
    figures = {
        "convergence": partial(_draw_convergence, size),
        "models": partial(_draw_sweep, size, "models", "Networks"),
        "nodes": partial(_draw_sweep, size, "nodes", "Mean nodes"),
    }
    return Study(size, jobs, partial(_summarise, size), figures)


def _race(
    trial: Trial, variants: Mapping[str, Mapping[str, Any]], iterations: tuple[int, ...], seed: int
) -> list[Row]:
    """Each variant starts from the same networks, and sees the same points."""
    random = np.random.default_rng([seed, trial.trial])
    table = _samples(trial.function, _TEST_POINTS + _POINTS * iterations[-1], random)
    test = Window(table, 0, _TEST_POINTS)
    last_widths = 1 + random.poisson(trial.nodes - 1, trial.models)
    widths = [[_FIRST_OF_TWO_LAYERS, width][-trial.layers :] for width in last_widths]
    shape = Shape(
        inputs=2, components=1, layers=trial.layers, width=int(np.max(widths)), jumps=False
    )
    founders = sigmoid_networks(shape, widths, random)
    scratch = scratch_for(shape, founders.shape[1], founders.shape[2], _TEST_POINTS)

    rows = []
    for variant, changes in variants.items():
        settings = {"preset": "dissertation", "objective": "lp", "feedback": False, **changes}
        search = search_for(changed(LearnerSettings(), settings), shape)
        particles = np.stack([founders, np.zeros_like(founders)], axis=1)
        population = Population(founders.copy(), np.zeros(trial.models), particles)
        chance = seeded([seed, trial.trial])
        for done, iteration in pairwise((0, *iterations)):
            fresh = Window(table, test.end + _POINTS * done, test.end + _POINTS * iteration)
            evolve(population, fresh, _POINTS, search, scratch, chance)
            row = trial._asdict() | {"variant": variant, "iteration": iteration}
            members = {"error": population.losses.argmin(), "widest_error": last_widths.argmax()}
            for column, member in members.items():
                squares = loss(population.networks[member], test, search, scratch, math.inf)
                row[column] = math.sqrt(squares / _TEST_POINTS) / _TARGET_DEVIATION
            rows.append(row)
    return rows


def _samples(function: str, count: int, random: np.random.Generator) -> Floats:
    """Standardised, so that a constant has an error of 1 on every function."""
    points = random.uniform(-1, 1, (2, count))
    values = FUNCTIONS[function](*points)
    targets = _TARGET_DEVIATION * (values - values.mean()) / values.std()
    return np.vstack([targets, points], dtype=np.float32)


def _summarise(size: Size, rows: pl.DataFrame) -> pl.DataFrame:
    last = rows.filter(models=size.models, nodes=size.nodes, iteration=size.iterations[-1])
    additive = pl.col("error").filter(variant="additive").first()
    last = last.with_columns(gap=pl.col("error") - additive.over("layers", "function", "trial"))
    # A trial's six functions share their networks, so only whole trials are independent.
    trials = last.group_by("layers", "variant", "trial", maintain_order=True).agg(
        pl.mean("error", "gap", "widest_error")
    )
    return trials.group_by("layers", "variant", maintain_order=True).agg(
        pl.mean("error"),
        over_additive=pl.mean("gap"),
        margin=margin("gap"),
        widest_error=pl.mean("widest_error"),
    )


def _draw_convergence(size: Size, figure: Figure, rows: pl.DataFrame) -> None:
    rows = rows.filter(models=size.models, nodes=size.nodes)
    _draw(figure, rows, "iteration", f"{size.models} networks, {size.trials} trials")
    for axes in figure.axes:
        log_ticks(axes, size.iterations[::2])
    for axes in figure.axes[-len(FUNCTIONS) :]:
        axes.set_xlabel("Iterations")


def _draw_sweep(size: Size, swept: str, label: str, figure: Figure, rows: pl.DataFrame) -> None:
    held = {"models": size.models, "nodes": size.nodes, "iteration": size.iterations[-1]}
    del held[swept]
    is_shown = pl.col("variant").is_in(list(_PROJECTIONS)) & (pl.col("trial") < size.sweep_trials)
    detail = f"{size.iterations[-1]:,} iterations, {size.sweep_trials} trials"
    _draw(figure, rows.filter(is_shown, **held), swept, detail)
    for axes in figure.axes[-len(FUNCTIONS) :]:
        axes.set_xlabel(label)


def _draw(figure: Figure, rows: pl.DataFrame, x: str, detail: str) -> None:
    title = f"Test error of the best network, over that of a constant ({detail}, 95% bands)"
    grid = panels(figure, title, 2, len(FUNCTIONS), sharex=True, sharey=True)
    for row, (layers, deep) in zip(grid, parts(rows, "layers"), strict=True):
        for axes, (function, part) in zip(row, parts(deep, "function"), strict=True):
            mean_lines(axes, part, x, "error", "variant", marker="o")
            axes.set(title=function, ylim=(0, 1.1))
        row[0].set_ylabel("One hidden layer" if layers == 1 else "Two hidden layers")
    legend(figure)
