"""Least squares by Levenberg-Marquardt, with a penalty wherever arbitrage has been seen."""

import math
from typing import NamedTuple

import numpy as np

from tickwise_pricer.arrays import Doubles, Integers
from tickwise_pricer.smile.arbitrage import LEAST_MARGIN, PROBES, margin, margins, scan
from tickwise_pricer.smile.interpreter import LANES, backward, forward, load
from tickwise_pricer.smile.tape import FIRST_ARGUMENT, WEIGHT, Tape
from tickwise_streamer.jit import inner_kernel

MAX_WEIGHTS = 32
NO_PROBES = np.empty((0, 3, LANES))
_AIM = 3 * LEAST_MARGIN
_RESIDUAL = 0  # A variable's row has no slopes of its own.
_SMALL_ERROR = 1e-8  # Or an exact fit would feel no penalty.


class Effort(NamedTuple):
    steps: int
    tolerance: float
    """The relative gain below which a fit has converged."""
    repairs: int
    firmness: float
    """The first penalty, against the error. A soft one takes more repairs, and ends closer."""


QUICK = Effort(steps=24, tolerance=1e-3, repairs=3, firmness=300.0)
THOROUGH = Effort(steps=60, tolerance=1e-5, repairs=12, firmness=10.0)


class Goal(NamedTuple):
    """What a formula is fitted to."""

    quotes: Doubles
    probes: Doubles
    watch: Integers
    """The blocks of probes that are penalised: a count, and then their places."""


class Bench(NamedTuple):
    """Room for a fit to work in."""

    values: Doubles
    slopes: Doubles
    matrices: Doubles
    vectors: Doubles
    integers: Integers

    @classmethod
    def of(cls, rows: int) -> "Bench":
        width = MAX_WEIGHTS + 1
        values, slopes = _aligned(rows), _aligned(rows)
        integers = np.zeros((2, max(rows, width)), np.int64)
        return cls(values, slopes, np.zeros((3, width, width)), np.zeros((2, width)), integers)


def _aligned(rows: int) -> Doubles:
    memory = np.zeros(rows * LANES + 8)
    return memory[-memory.ctypes.data % 64 // 8 :][: rows * LANES].reshape(rows, LANES)


def fit_tape(tape: Tape, quotes: Doubles, probes: Doubles, bar: float = math.inf) -> float:
    """A thorough ``fit``."""
    watch = np.zeros(4 * THOROUGH.repairs, np.int64)
    return fit(tape, Goal(quotes, probes, watch), bar, THOROUGH, Bench.of(len(tape.code)))


@inner_kernel
def fit(tape: Tape, goal: Goal, bar: float, effort: Effort, bench: Bench) -> float:
    """Fit the tape's weights, and return the mean squared error.

    It is infinite if the formula fails at a probe, or is not on its way to beat ``bar``. The probes
    that bind at the end are left in the goal's watch.
    """
    (code, numbers), (_, probes, watch) = tape, goal
    error, firmness = bar, effort.firmness
    for _ in range(effort.repairs + 1):
        stiffness = math.sqrt(firmness * (error + _SMALL_ERROR))
        error = _descend(tape, goal, stiffness, bar, effort, bench)
        if not error < bar:
            break
        load(code, numbers, bench.values)
        faults = scan(code, probes, bench.values, bench.integers[1], watch)
        if faults < 0:
            break
        if faults == 0:
            _keep_binding(code, probes, watch, bench.values)
            return error
        firmness *= 4
    return math.inf


@inner_kernel
def _keep_binding(code: Integers, probes: Doubles, watch: Integers, values: Doubles) -> None:
    kept = 0
    for place in range(1, watch[0] + 1):
        block = probes[watch[place]]
        forward(code, block, values)
        if margins(block, values[len(code) - 1], values[FIRST_ARGUMENT]) < 2 * _AIM:
            kept += 1
            watch[kept] = watch[place]
    watch[0] = kept


@inner_kernel
def _descend(
    tape: Tape, goal: Goal, stiffness: float, bar: float, effort: Effort, bench: Bench
) -> float:
    code, numbers = tape
    rows, count = bench.integers[0], 0
    for row in range(len(code)):
        if code[row, 0] == WEIGHT:
            rows[count] = row
            count += 1
    rows[count] = _RESIDUAL
    columns, best, step = rows[: count + 1], bench.vectors[0], bench.vectors[1]
    current, trial = bench.matrices[0], bench.matrices[1]
    loss, error, damping = math.inf, math.inf, 1e-5
    for attempt in range(effort.steps):
        load(code, numbers, bench.values)
        misfit = _linearise(code, goal, stiffness, columns, trial, bench)
        if trial[count, count] < loss:
            current, trial = trial, current
            loss, error, damping = current[count, count], misfit, max(damping / 8, 1e-12)
            for i in range(count):
                best[i] = numbers[rows[i]]
        elif attempt == 0:
            return math.inf
        else:
            damping *= 12
        hope = max(loss - _solve(current, count, damping, best, step, bench.matrices[2]), 0.0)
        # Most formulas are dropped here, after a step or two: three such gains would not do.
        if not hope < (1 - effort.tolerance) * loss or loss * (hope / loss) ** 3 > bar:
            break
        for i in range(count):
            numbers[rows[i]] = best[i] + step[i]
    for i in range(count):
        numbers[rows[i]] = best[i]
    return error


@inner_kernel
def _linearise(
    code: Integers, goal: Goal, stiffness: float, columns: Integers, gram: Doubles, bench: Bench
) -> float:
    """Fill ``gram`` from the Jacobian with the residuals beside it. Return the quotes' error."""
    quotes, probes, watch = goal
    values, slopes, last, count = bench.values, bench.slopes, len(code) - 1, len(columns) - 1
    for a in range(count + 1):
        for b in range(a + 1):
            gram[a, b] = 0.0
    for block in range(len(quotes)):
        forward(code, quotes[block], values)
        for i in range(values.shape[1]):
            slopes[last, i] = quotes[block, 4, i]
            slopes[_RESIDUAL, i] = quotes[block, 4, i] * (quotes[block, 3, i] - values[last, i])
        backward(code, values, slopes)
        _add_products(slopes, columns, values.shape[1], gram)
    error: float = gram[count, count]
    for place in range(1, watch[0] + 1):
        points, found = probes[watch[place]], values[FIRST_ARGUMENT]
        forward(code, points, values)
        if not margins(points, values[last], found) >= _AIM:
            _penalise(points, values[last], found, stiffness, slopes[last], slopes[_RESIDUAL])
            backward(code, values, slopes)
            for a in range(count):
                slope = slopes[columns[a]]
                for i in range(PROBES):
                    slope[i] += slope[i + PROBES] + slope[i + 2 * PROBES] + slope[i + 3 * PROBES]
            _add_products(slopes, columns, values.shape[1] // 4, gram)
    return error


@inner_kernel
def _penalise(
    block: Doubles, vols: Doubles, found: Doubles, stiffness: float, slopes: Doubles, gaps: Doubles
) -> None:
    """How far each probe's margin falls short, and how it moves with its four volatilities."""
    for i in range(PROBES):
        is_short = not found[i] >= _AIM
        gaps[i] = stiffness * (_AIM - found[i]) if is_short else 0.0
        for side in range(4):
            lane = i + side * PROBES
            slopes[lane] = 0.0
            if is_short:
                vol = vols[lane]
                vols[lane] = vol * (1 + 1e-9)
                lower, higher, later = vols[i + PROBES], vols[i + 2 * PROBES], vols[i + 3 * PROBES]
                moved = margin(block, i, vols[i], lower, higher, later)
                slopes[lane] = stiffness * (moved - found[i]) / (vols[lane] - vol)
                vols[lane] = vol


@inner_kernel
def _add_products(slopes: Doubles, columns: Integers, lanes: int, gram: Doubles) -> None:
    """Add to the lower triangle, three entries at a time so as to load each row less often."""
    for a in range(len(columns)):
        row = slopes[columns[a]]
        for b in range(0, a + 1, 3):
            one, two = slopes[columns[b]], slopes[columns[min(b + 1, a)]]
            three = slopes[columns[min(b + 2, a)]]
            first = second = third = 0.0
            for i in range(lanes):
                first += row[i] * one[i]
                second += row[i] * two[i]
                third += row[i] * three[i]
            gram[a, b] += first
            if b + 1 <= a:
                gram[a, b + 1] += second
            if b + 2 <= a:
                gram[a, b + 2] += third


@inner_kernel
def _solve(
    gram: Doubles, count: int, damping: float, weights: Doubles, step: Doubles, factor: Doubles
) -> float:
    """Fill in the damped Gauss-Newton ``step`` by Cholesky, and return the gain it promises."""
    gain = 0.0
    for a in range(count + 1):
        for b in range(min(a + 1, count)):
            total = gram[a, b]
            for c in range(b):
                total -= factor[a, c] * factor[b, c]
            if a == b:
                # The second term holds back a weight that has no effect yet.
                restraint = gram[a, a] + 100 * gram[count, count] / (weights[a] ** 2 + 0.01)
                factor[a, a] = 1 / np.sqrt(total + damping * restraint)
            else:
                factor[a, b] = total * factor[b, b]
    for a in range(count - 1, -1, -1):
        total = factor[count, a]
        gain += total * total
        for b in range(a + 1, count):
            total -= factor[b, a] * step[b]
        step[a] = total * factor[a, a]
    return gain
