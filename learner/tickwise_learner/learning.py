"""One step of learning: forecast, score the outcome, then evolve."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tickwise_learner.chance import Chance, uniform
from tickwise_learner.complexity import GROW, HOLD, PRUNE, mean_complexity, resize
from tickwise_learner.evolution import Population, challenge
from tickwise_learner.feedback import (
    RECENT,
    ks_statistic,
    ks_threshold,
    record_pit,
    track_window,
    weigh_windows,
)
from tickwise_learner.fitness import Window, load_inputs, loss
from tickwise_learner.mixture import Doubles, log_density, tail
from tickwise_learner.network import (
    DEVIATION,
    MEAN,
    SHARE,
    Floats,
    Shape,
    Workspace,
    forward,
    workspace,
)
from tickwise_learner.objectives import ks_distance
from tickwise_learner.search import Scratch, Search, scratch_for
from tickwise_learner.vector_math import f32
from tickwise_learner.volatility import AVERAGES, Filter, statistic, update
from tickwise_streamer.jit import inlined, inner_kernel, kernel, spliced

LOG_DENSITY, PIT, VARIANCE, KS, COMPLEXITY, EWMA_LOG_DENSITY = range(6)
"""The columns of the scores."""

SETTLING_STEPS = 10
"""Returns before these are scaled by too rough a variance to learn from."""
LARGEST_TARGET, LARGEST_LAG = 20.0, 4.0
PROGRESS = np.dtype(
    [
        ("end", "i8"),  # The history's column for the coming step.
        ("generations", "i8"),
        ("growths", "i8"),
        ("prunings", "i8"),
        ("ewma", "f8"),
        ("log_score", "f8"),
        ("usual_multiple", "f8"),  # Of the filter's variance, that the networks forecast.
    ]
)


class Learning(NamedTuple):
    """All that a time scale has learned. Populations are stacked, a window to a row."""

    filter: NDArray[np.void]
    progress: NDArray[np.void]
    chance: Chance
    history: Floats
    """A column per step: the scaled return, its lags, and the volatility statistics."""
    networks: Floats
    losses: Doubles
    particles: Floats
    windows: NDArray[np.void]
    pits: NDArray[np.void]


@kernel
def learn(state: Learning, search: Search, filtered: bool, steps: Doubles, scores: Doubles) -> None:
    """Score and then learn each of ``steps``: rows of return, realised variance and half-tick."""
    shape, networks, history = search.shape, state.networks, state.history
    scratch = scratch_for(shape, networks.shape[2], networks.shape[3], history.shape[1])
    table = np.empty((networks.shape[0] * networks.shape[1] * (shape.components + 1), 3))
    for t in range(len(steps)):
        step_return, square, spread = steps[t, 0], steps[t, 1], steps[t, 2]
        fill_forecast(state, shape, scratch.work, table)
        target = _score(state, table, step_return, spread, scores[t])
        update(state.filter[0], step_return, square, filtered, scratch.work.spare[0])
        if state.filter[0].steps > SETTLING_STEPS:
            _append(state, target)
            _evolve(state, search, scratch)
        write_statistics(state.filter[0], history, state.progress[0].end)
        scores[t, KS], scores[t, COMPLEXITY] = ks_statistic(state.pits[0]), 0
        for w in range(len(networks)):
            scores[t, COMPLEXITY] += mean_complexity(networks[w], shape) / len(networks)


@kernel
def forecast_table(state: Learning, shape: Shape) -> Doubles:
    table = np.empty((state.losses.size * (shape.components + 1), 3))
    fill_forecast(state, shape, workspace(shape), table)
    return table


@inner_kernel
def fill_forecast(state: Learning, shape: Shape, work: Workspace, table: Doubles) -> None:
    """List the components of every network's forecast of the coming return."""
    centre, unit = state.filter[0].mean, math.sqrt(state.filter[0].variance)
    one: Any = np.int64(1)  # For a literal, numba would compile the network over again.
    load_inputs(state.history, state.progress[0].end, one, one, shape.inputs, work)
    row, members = 0, state.networks.shape[1]
    for w in range(len(state.networks)):
        for member in range(members):
            forward(state.networks[w, member], shape, work, one)
            total = 0.0
            for k in range(shape.components + 1):
                total += work.mixture[SHARE, k, 0]
            for k in range(shape.components + 1):
                share = work.mixture[SHARE, k, 0] / total
                table[row, SHARE] = share * state.windows[w].weight / members
                table[row, MEAN] = centre + unit * work.mixture[MEAN, k, 0]
                table[row, DEVIATION] = unit * work.mixture[DEVIATION, k, 0]
                row += 1


@inlined
def _score(
    state: Learning, table: Doubles, outcome: float, spread: float, scores: Doubles
) -> float:
    """Score the forecast in ``table``, and return the outcome as the networks are to learn it."""
    progress, unit = state.progress[0], math.sqrt(state.filter[0].variance)
    seen = state.filter[0].steps
    # A quoted price stands for its whole tick. Learning exact zeros would build a spike on them.
    blur = spread if spread > 0 else 0.25 * unit * (outcome == 0)
    chosen = uniform(state.chance)
    blurred = outcome + blur * (2 * chosen - 1)
    size, mean, square = len(table) // len(state.windows), 0.0, 0.0
    for w in range(len(state.windows)):
        part = table[w * size : (w + 1) * size]
        part_mean = part_square = 0.0
        for k in range(size):
            part_mean += part[k, SHARE] * part[k, MEAN]
            part_square += part[k, SHARE] * (part[k, MEAN] ** 2 + part[k, DEVIATION] ** 2)
        mean, square, weight = mean + part_mean, square + part_square, state.windows[w].weight
        part_mean, part_square = part_mean / weight, part_square / weight
        miss = (blurred - part_mean) ** 2 / max(part_square - part_mean**2, 1e-6 * unit**2)
        track_window(state.windows[w], log_density(part, blurred) + math.log(unit / weight), miss)
    scores[VARIANCE] = square - mean**2
    multiple = min(max(scores[VARIANCE] / unit**2, 0.5), 2.0)
    progress.usual_multiple += (multiple - progress.usual_multiple) / min(seen + 1, RECENT)
    scores[LOG_DENSITY] = log_density(table, outcome)
    side = 1.0 if outcome > mean else -1.0  # The small tail keeps its precision.
    near = far = tail(table, outcome - side * spread, side)
    if spread > 0:
        far = tail(table, outcome + side * spread, side)
        if near - far > 1e-9 * near:
            scores[LOG_DENSITY] = math.log((near - far) / (2 * spread))
    beyond = far + chosen * (near - far)
    scores[PIT] = 1 - beyond if side > 0 else beyond
    ewma = max(progress.ewma, 1e-2 * unit**2) if seen else unit**2
    scores[EWMA_LOG_DENSITY] = -(outcome**2 / ewma + math.log(2 * math.pi * ewma)) / 2
    progress.ewma += max(0.06, 1 / (seen + 1)) * (outcome**2 - progress.ewma)
    progress.log_score += (scores[LOG_DENSITY] - progress.log_score) / min(seen + 1, RECENT)
    if seen >= SETTLING_STEPS:
        record_pit(state.pits[0], scores[PIT])
    return min(max((blurred - state.filter[0].mean) / unit, -LARGEST_TARGET), LARGEST_TARGET)


@inlined
def as_lag(target: Any) -> Any:
    return f32(0.3) * np.minimum(np.maximum(target, f32(-LARGEST_LAG)), f32(LARGEST_LAG))


@inlined
def _append(state: Learning, target: float) -> None:
    history, progress = state.history, state.progress[0]
    history[0, progress.end] = target
    progress.end += 1
    if progress.end == history.shape[1]:
        kept = 0
        for w in range(len(state.windows)):
            kept = max(kept, state.windows[w].length)
        for row in range(len(history)):
            for i in range(kept):
                history[row, i] = history[row, progress.end - kept + i]
        progress.end = kept
    history[0, progress.end] = 0  # Or what an earlier slide left there would reach a snapshot.
    for lag in range(1, len(history) - AVERAGES - 1):
        previous = history[lag - 1, progress.end - 1]
        history[lag, progress.end] = previous if lag > 1 else as_lag(previous)


@inlined
def write_statistics(state: Filter, history: Floats, column: int) -> None:
    for j in range(AVERAGES + 1):
        history[j - AVERAGES - 1, column] = statistic(f32(state.levels[j] / state.variance), f32(1))


@spliced
def _evolve(state: Learning, search: Search, scratch: Scratch) -> None:
    progress, pits = state.progress[0], state.pits[0]
    tested = min(pits.count, RECENT)
    rejected = search.feedback and ks_statistic(pits) > ks_threshold(tested)
    trials, members = search.trials * (2 if rejected else 1), state.networks.shape[1]
    turns = 1 + members // 16 + search.trials // 8  # Large populations and budgets are spread out.
    for w in range(len(state.windows)):
        population = Population(state.networks[w], state.losses[w], state.particles[w])
        start = max(0, progress.end - state.windows[w].length)
        window = Window(state.history, start, progress.end)
        for turn in range(turns):
            member, wish = (progress.generations * turns + turn) % members, HOLD
            if rejected:
                # Can it fit, in the window, the very steps on which the forecasts failed?
                recent = Window(state.history, max(start, progress.end - tested), progress.end)
                loss(population.networks[member], recent, search, scratch, np.inf)
                fit = scratch.fit[0]
                wish = PRUNE if ks_distance(fit) < 0.6 * ks_threshold(int(fit.count)) else GROW
            done = resize(population, member, wish, window, search, scratch, state.chance)
            progress.growths += done == GROW
            progress.prunings += done == PRUNE
            share = (trials + turn) // turns
            challenge(population, member, share, window, search, scratch, state.chance)
    progress.generations += 1
    weigh_windows(state.windows, search.combination, rejected)
