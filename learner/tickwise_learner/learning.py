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
    mixture_size,
    workspace,
)
from tickwise_learner.objectives import ks_distance
from tickwise_learner.search import Scratch, Search, scratch_for
from tickwise_learner.vector_math import f32
from tickwise_learner.volatility import AVERAGES, Filter, statistic, update
from tickwise_streamer.jit import inlined, inner_kernel, kernel, spliced

SCORE_COLUMNS = 6
LOG_DENSITY, PIT, VARIANCE, KS, COMPLEXITY, EWMA_LOG_DENSITY = range(SCORE_COLUMNS)

SETTLING_STEPS = 10
"""Returns before these are scaled by too rough a variance to learn from."""
_LARGEST_TARGET, _LARGEST_LAG, _LAG_GAIN = 20.0, f32(4), f32(0.3)
_STILL_BLUR = 0.25  # In deviations: how far a price that did not move is taken to have gone.
_EWMA_RATE = 0.06  # RiskMetrics's, for the baseline that reports compare with.
_CLOSE_FIT = (
    0.6  # Of the K-S threshold. A member that fits so well what it misjudged has overfitted.
)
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
    table = np.empty((state.losses.size * mixture_size(shape), 3))
    for t in range(len(steps)):
        step_return, square, spread = steps[t, 0], steps[t, 1], steps[t, 2]
        _fill_forecast(state, shape, scratch.work, table)
        target = _score(state, table, step_return, spread, scores[t])
        update(state.filter[0], step_return, square, filtered, scratch.work.spare[0])
        if state.filter[0].steps > SETTLING_STEPS:
            _append(state, target)
            _evolve(state, search, scratch)
        _write_statistics(state.filter[0], history, state.progress[0].end)
        scores[t, KS], scores[t, COMPLEXITY] = ks_statistic(state.pits[0]), 0
        for w in range(len(networks)):
            scores[t, COMPLEXITY] += mean_complexity(networks[w], shape) / len(networks)


@kernel
def forecast_table(state: Learning, shape: Shape) -> Doubles:
    table = np.empty((state.losses.size * mixture_size(shape), 3))
    _fill_forecast(state, shape, workspace(shape), table)
    return table


@inner_kernel
def _fill_forecast(state: Learning, shape: Shape, work: Workspace, table: Doubles) -> None:
    """List the components of every network's forecast of the coming return."""
    centre, unit = state.filter[0].mean, math.sqrt(state.filter[0].variance)
    one: Any = np.int64(1)  # For a literal, numba would compile the network over again.
    load_inputs(state.history, state.progress[0].end, one, one, shape.inputs, work)
    row, members = 0, state.networks.shape[1]
    for w in range(len(state.networks)):
        for member in range(members):
            forward(state.networks[w, member], shape, work, one)
            total = 0.0
            for k in range(mixture_size(shape)):
                total += work.mixture[SHARE, k, 0]
            for k in range(mixture_size(shape)):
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
    blur = spread if spread > 0 else _STILL_BLUR * unit * (outcome == 0)
    place = uniform(state.chance)
    blurred = outcome + blur * (2 * place - 1)
    mean, scores[VARIANCE] = _score_windows(state.windows, table, blurred, unit)
    multiple = min(max(scores[VARIANCE] / unit**2, 0.5), 2.0)
    progress.usual_multiple += (multiple - progress.usual_multiple) / min(seen + 1, RECENT)
    scores[LOG_DENSITY], scores[PIT] = _score_interval(table, mean, outcome, spread, place)
    ewma = max(progress.ewma, 1e-2 * unit**2) if seen else unit**2
    scores[EWMA_LOG_DENSITY] = -(outcome**2 / ewma + math.log(2 * math.pi * ewma)) / 2
    progress.ewma += max(_EWMA_RATE, 1 / (seen + 1)) * (outcome**2 - progress.ewma)
    progress.log_score += (scores[LOG_DENSITY] - progress.log_score) / min(seen + 1, RECENT)
    if seen >= SETTLING_STEPS:
        record_pit(state.pits[0], scores[PIT])
    return min(max((blurred - state.filter[0].mean) / unit, -_LARGEST_TARGET), _LARGEST_TARGET)


@spliced
def _score_windows(
    windows: NDArray[np.void], table: Doubles, outcome: float, unit: float
) -> tuple[float, float]:
    """Tell each window how its part of ``table`` did, and return the whole's mean and variance."""
    size, mean, square = len(table) // len(windows), 0.0, 0.0
    least = 1e-6 * unit**2  # Rounding can leave nothing of a variance whose mean is far larger.
    for w in range(len(windows)):
        part = table[w * size : (w + 1) * size]
        part_mean = part_square = 0.0
        for k in range(size):
            part_mean += part[k, SHARE] * part[k, MEAN]
            part_square += part[k, SHARE] * (part[k, MEAN] ** 2 + part[k, DEVIATION] ** 2)
        mean, square, weight = mean + part_mean, square + part_square, windows[w].weight
        part_mean, part_square = part_mean / weight, part_square / weight
        miss = (outcome - part_mean) ** 2 / max(part_square - part_mean**2, least)
        track_window(windows[w], log_density(part, outcome) + math.log(unit / weight), miss)
    return mean, max(square - mean**2, least)


@spliced
def _score_interval(
    table: Doubles, mean: float, outcome: float, spread: float, place: float
) -> tuple[float, float]:
    """The log density within ``spread`` of the outcome, and the PIT at ``place`` in there."""
    density = log_density(table, outcome)
    side = 1.0 if outcome > mean else -1.0  # The small tail keeps its precision.
    near = far = tail(table, outcome - side * spread, side)
    if spread > 0:
        far = tail(table, outcome + side * spread, side)
        if near - far > 1e-9 * near:
            density = math.log((near - far) / (2 * spread))
    beyond = far + place * (near - far)
    return density, 1 - beyond if side > 0 else beyond


@inlined
def as_lag(target: Any) -> Any:
    return _LAG_GAIN * np.minimum(np.maximum(target, -_LARGEST_LAG), _LARGEST_LAG)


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
def _write_statistics(state: Filter, history: Floats, column: int) -> None:
    for j in range(AVERAGES + 1):
        history[j - AVERAGES - 1, column] = statistic(f32(state.levels[j] / state.variance), f32(1))


@spliced
def _evolve(state: Learning, search: Search, scratch: Scratch) -> None:
    progress, pits = state.progress[0], state.pits[0]
    tested = min(pits.count, RECENT)
    rejected = search.feedback and ks_statistic(pits) > ks_threshold(tested)
    trials, members = search.trials * (2 if rejected else 1), state.networks.shape[1]
    # Each turn rescores a member, so a few trials go to one. With enough for all, all take a turn.
    turns = members if search.trials >= members else 1 + members // 16 + search.trials // 8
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
                fits = ks_distance(fit) < _CLOSE_FIT * ks_threshold(int(fit.count))
                wish = PRUNE if fits else GROW
            done = resize(population, member, wish, window, search, scratch, state.chance)
            progress.growths += done == GROW
            progress.prunings += done == PRUNE
            share = (trials + turn) // turns
            challenge(population, member, share, window, search, scratch, state.chance)
    progress.generations += 1
    weigh_windows(state.windows, search.combination, rejected)
