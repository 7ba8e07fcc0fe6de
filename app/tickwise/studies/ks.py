"""Section 3.4.4 of the dissertation: training by the Kolmogorov-Smirnov statistic D."""

from functools import cache, partial
from itertools import product
from typing import NamedTuple

import msgspec
import numpy as np
import polars as pl
from matplotlib.figure import Figure
from scipy import stats

from tickwise.studies.drawing import LAW, legend, mean_lines, panels, parts
from tickwise.studies.populations import sigmoid_networks
from tickwise.studies.runner import Row, Study
from tickwise_learner.learning import LOG_DENSITY, PIT
from tickwise_learner.mixture import Doubles
from tickwise_learner.scale import Scale
from tickwise_learner.settings import LearnerSettings, changed
from tickwise_streamer.processes import Noise
from tickwise_streamer.sources import read_ticks

PROCESSES = {"noise": "3.36", "walk": "3.37", "cosine": "3.38", "cosine-walk": "3.39"}
_CONFIDENCES = (0.9, 0.95, 0.98, 0.99)
_EVERY = 10  # Iterations between measurements.


class Size(msgspec.Struct):
    runs: int
    iterations: int
    networks: int = 80
    nodes: tuple[int, ...] = (2, 3, 4, 5)
    window: int = 30


FULL, QUICK = Size(40, 300), Size(2, 120)


class Learner(NamedTuple):
    name: str
    nodes: int = 0
    """0 stands for Tickwise's default learner."""
    objective: str = "ks"


def plan(size: Size, seed: int) -> Study:
    learners = [Learner(f"{nodes} nodes", nodes) for nodes in size.nodes]
    # These two tell a fault of the objective from one of the networks.
    learners += [Learner("likelihood", max(size.nodes), "likelihood"), Learner("default")]
    cells = product(PROCESSES, learners, range(size.runs))
    jobs = [partial(_train, *cell, size, seed) for cell in cells]
    return Study(size, jobs, partial(_summarise, size), {"training": partial(_draw, size)})


@cache
def critical_value(confidence: float, count: int) -> float:
    """Of D itself, as are the columns K of Table 3.1."""
    return float(stats.kstwo.ppf(confidence, count))


def distance(pits: Doubles) -> float:
    return float(stats.ks_1samp(pits, lambda pit: pit, method="asymp").statistic)


def trained_distance(scale: Scale) -> float:
    """The members' mean D in their window. Under the objective ks, each one's loss is D²."""
    return float(np.sqrt(scale.state.arrays["losses"]).mean())


def _train(process: str, learner: Learner, run: int, size: Size, seed: int) -> list[Row]:
    random = np.random.default_rng([seed, run])
    spec = f"sim:{process}?ticks={size.iterations + 1}&seed={random.integers(2**53)}"
    changes = np.diff(np.concatenate([ticks.price for ticks in read_ticks(spec)]))
    words = [seed, run]
    scale = homogeneous(learner, size, words) if learner.nodes else Scale(LearnerSettings(), words)
    is_by_ks = learner.nodes and learner.objective == "ks"
    # Given the time and the past, each process is normal with the noise's deviation.
    best_score = -stats.norm.entropy(scale=Noise().sd)
    rows, pits = [], np.empty(0)
    for end in range(_EVERY, size.iterations + 1, _EVERY):
        scores = scale.learn(changes[end - _EVERY : end])
        pits = np.append(pits, scores[:, PIT])
        if end > size.window:
            rows.append(
                {
                    "process": process,
                    "learner": learner.name,
                    "run": run,
                    "iteration": end,
                    "in_window": trained_distance(scale) if is_by_ks else None,
                    "out_of_sample": distance(pits[-size.window :]),
                    "shortfall": best_score - scores[:, LOG_DENSITY].mean(),
                }
            )
    return rows


def homogeneous(learner: Learner, size: Size, seed_words: list[int]) -> Scale:
    """The dissertation's learner, with networks that all have one size and keep it."""
    nodes = learner.nodes
    preset = changed(LearnerSettings(), {"preset": "dissertation"})
    settings = msgspec.structs.replace(
        preset,
        windows=(size.window,),
        population=size.networks,
        trials=size.networks,
        complexity=(nodes + 1) * (1 + preset.inputs + preset.outputs) - 1,
        objective=learner.objective,
        feedback=False,
    )
    state = Scale(settings, seed_words).state
    widths, random = [[nodes]] * size.networks, np.random.default_rng([*seed_words, nodes])
    state.arrays["networks"][0] = sigmoid_networks(state.shape, widths, random)
    return Scale.restore(settings, state)


def _summarise(size: Size, rows: pl.DataFrame) -> pl.DataFrame:
    late = rows.filter(pl.col("iteration") > size.iterations / 2)
    limit = critical_value(0.95, size.window)
    return late.group_by("process", "learner", maintain_order=True).agg(
        pl.mean("in_window", "out_of_sample"),
        rejected_in=(pl.col("in_window") > limit).mean(),
        rejected_out=(pl.col("out_of_sample") > limit).mean(),
        shortfall=pl.mean("shortfall"),
    )


def _draw(size: Size, figure: Figure, rows: pl.DataFrame) -> None:
    labels = {
        "in_window": "D in the window",
        "out_of_sample": f"D of the last {size.window} forecasts",
        "shortfall": "Log score short of the truth's, nats",
    }
    title = f"Training {size.networks} networks by K-S (means of {size.runs} runs, 95% bands)"
    grid = panels(figure, title, len(labels), len(PROCESSES), sharex=True, sharey="row")
    limits = [critical_value(confidence, size.window) for confidence in _CONFIDENCES]
    for column, (process, part) in zip(grid.T, parts(rows, "process"), strict=True):
        for axes, measure in zip(column, labels, strict=True):
            mean_lines(axes, part, "iteration", measure, "learner")
        for axes in column[:2]:
            label = "critical values at 90, 95, 98 and 99%"
            axes.hlines(limits, size.window, size.iterations, "grey", ":", label=label, lw=1)
            axes.axhline(stats.kstwo.mean(size.window), label="a true model's mean", **LAW)
        column[0].set_title(f"{process} ({PROCESSES[process]})")
        column[-1].set_xlabel("Iteration")
    for axes, label in zip(grid[:, 0], labels.values(), strict=True):
        axes.set_ylabel(label)
        axes.set_ylim(bottom=0)
    legend(figure, 4)
