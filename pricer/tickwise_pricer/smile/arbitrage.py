"""Where a formula must be free of poles and arbitrage, and the checks that it is."""

import math

import msgspec
import numpy as np

import tickwise_pricer.smile.tape as op
from tickwise_pricer.arrays import Doubles, Flags, Integers
from tickwise_pricer.smile.interpreter import LANES, forward
from tickwise_pricer.smile.surface import Surface, check_scale, variables
from tickwise_pricer.smile.tape import FIRST_ROW
from tickwise_streamer.errors import InputError
from tickwise_streamer.jit import inlined, inner_kernel

PROBES = LANES // 4
"""A block holds its probes, then their neighbours at a lower strike, a higher one, and later."""
LEAST_MARGIN = 0.004
"""Asked of every probe, so that the margin stays positive between them."""
COARSE, DENSE = (12, 2 * PROBES), (56, 7 * PROBES)
"""Grids, as expiries by strikes."""
FINE = (1536, 4 * PROBES), (96, 20 * PROBES)
"""Fine in each direction in turn, for narrow steps that the search has hidden between probes."""
_POSITIVE, _NOT_POSITIVE = 1, 2
_VANISHES = _POSITIVE | _NOT_POSITIVE
_NEW_BLOCKS = 4


class Region(msgspec.Struct, frozen=True):
    """The quoted range: at each time, every ``k`` quoted up to the next expiry."""

    years: list[float]
    lowest: list[float]
    highest: list[float]
    level: float

    @classmethod
    def of(cls, surface: Surface, cover: Doubles | None = None) -> "Region":
        """``cover`` holds a row of ``t`` and a row of ``k`` that must lie inside as well."""
        points = np.array([surface.t, surface.k])
        if cover is not None:
            check_scale(*cover)
            quoted = cls.of(surface)
            # Keeps each expiry's range reaching back to the one before, whatever comes between.
            t, k = cover[:, ~quoted.holds(*cover)]
            points = np.hstack([points, [t, k], *([t, bound] for bound in quoted.bounds(t))])
        years, expiry = np.unique(points[0], return_inverse=True)
        lowest, highest = np.zeros((2, len(years)))
        np.minimum.at(lowest, expiry, points[1])
        np.maximum.at(highest, expiry, points[1])
        lowest, highest = np.minimum.accumulate(lowest), np.maximum.accumulate(highest)
        return cls(years.tolist(), lowest.tolist(), highest.tolist(), surface.level)

    def __post_init__(self) -> None:
        if not 0 < len(self.years) == len(self.lowest) == len(self.highest):
            raise InputError("A region needs one lowest and one highest k for each expiry")
        if self.years != sorted(self.years):
            raise InputError("A region's expiries must rise")

    def bounds(self, t: Doubles) -> tuple[Doubles, Doubles]:
        expiry = np.searchsorted(self.years, t).clip(max=len(self.years) - 1)
        return np.array(self.lowest)[expiry], np.array(self.highest)[expiry]

    def holds(self, t: Doubles, k: Doubles) -> Flags:
        low, high = self.bounds(t)
        return (t >= self.years[0]) & (t <= self.years[-1]) & (k >= low) & (k <= high)

    def probes(self, *grids: tuple[int, int]) -> Doubles:
        """The grids' blocks in turn. Neighbours are a dense step away, or a finer grid's own."""
        return np.concatenate([self._grid(*grid) for grid in grids])

    def _grid(self, expiries: int, strikes: int) -> Doubles:
        first, last = 0.98 * self.years[0], self.years[-1]
        t = np.geomspace(first, last, expiries)[:, None]
        later = t * (last / first) ** (1 / (max(expiries, DENSE[0]) - 1))
        # Probes crowd near the money, where a smile bends most.
        width = 2 * self.level * np.sqrt(t)
        low, high = (np.arcsinh(bound / width) for bound in self.bounds(later))
        span = high - low + 0.1
        angle = low - 0.05 + span * np.linspace(0, 1, strikes)
        k, step = width * np.sinh(angle), width * np.cosh(angle) * span / max(strikes, DENSE[1])
        grid = np.empty((expiries, strikes // PROBES, 3, 4, PROBES))
        for side, point in enumerate([(t, k), (t, k - step), (t, k + step), (later, k)]):
            for row, values in enumerate(variables(*point)):
                grid[:, :, row, side] = values.reshape(expiries, -1, min(values.shape[1], PROBES))
        # Shuffled, so that the first faults found lie far apart.
        return np.random.default_rng(0).permutation(grid.reshape(-1, 3, LANES))


@inlined
def margin(block: Doubles, i: int, vol: float, lower: float, higher: float, later: float) -> float:
    """The least of three ratios that are 1 on a flat surface and negative under arbitrage."""
    k, t = block[0, i], block[1, i]
    root, per_step = np.sqrt(t), 1.0 / (block[0, i + 2 * PROBES] - k)
    deviation = vol * root
    slope = 0.5 * (higher - lower) * root * per_step
    bend = (higher - 2.0 * vol + lower) * root * per_step * per_step
    d2 = -k / deviation - 0.5 * deviation
    # The density over a lognormal's: Durrleman's condition, in terms of the total deviation.
    butterfly = (1.0 + d2 * slope) * (1.0 + (d2 + deviation) * slope) + deviation * bend
    # Calls fall and puts rise with the strike, by a lower bound on the Mills ratio.
    tail = d2 if slope < 0.0 else -d2
    spread = 1.0 - 0.5 * abs(slope) * (tail + np.sqrt(tail * tail + 4.0))
    then = block[1, i + 3 * PROBES]
    calendar = (later * later * then / (vol * vol) - t) / (then - t)
    least = butterfly if butterfly < spread else spread
    least = least if least < calendar else calendar
    is_positive = (vol > 0.0) & (lower > 0.0) & (higher > 0.0) & (later > 0.0)
    return float(least) if is_positive & (abs(butterfly + calendar) < math.inf) else math.nan


@inner_kernel
def margins(block: Doubles, vols: Doubles, out: Doubles) -> float:
    """Fill ``out`` for a block's probes, and return the least: NaN if a volatility is unusable."""
    for i in range(PROBES):
        lower, higher, later = vols[i + PROBES], vols[i + 2 * PROBES], vols[i + 3 * PROBES]
        out[i] = margin(block, i, vols[i], lower, higher, later)
    least = math.inf
    for i in range(PROBES):
        if math.isnan(out[i]):
            return math.nan
        least = min(least, out[i])
    return least


@inner_kernel
def scan(code: Integers, probes: Doubles, values: Doubles, signs: Integers, watch: Integers) -> int:
    """Count the first few blocks with arbitrage, and add them to ``watch``. -1 means a pole.

    ``watch`` holds a count, then that many blocks.
    """
    for row in range(len(code)):
        signs[row] = 0
    faults = 0
    for block in range(len(probes)):
        forward(code, probes[block], values)
        for row in range(len(code)):
            if signs[row] != _VANISHES and code[row, 0] != op.EXP:
                positive = 0
                for i in range(values.shape[1]):
                    positive += values[row, i] > 0.0
                signs[row] |= _POSITIVE * (positive > 0) | _NOT_POSITIVE * (positive < LANES)
        least = margins(probes[block], values[len(code) - 1], values[op.FIRST_ARGUMENT])
        if math.isnan(least):
            return -1
        if least < LEAST_MARGIN:
            _remember(watch, block)
            faults += 1
            if faults == _NEW_BLOCKS:
                break
    return -1 if _has_pole(code, signs) else faults


@inlined
def _remember(watch: Integers, block: int) -> None:
    for place in range(1, watch[0] + 1):
        if watch[place] == block:
            return
    if watch[0] < len(watch) - 1:
        watch[0] += 1
        watch[watch[0]] = block


@inlined
def _has_pole(code: Integers, signs: Integers) -> bool:
    """A row that changes sign is zero between two probes, and so is its square, which does not."""
    for row in range(FIRST_ROW, len(code)):
        operation = code[row, 0]
        a, b = signs[code[row, 1]] == _VANISHES, signs[code[row, 2]] == _VANISHES
        if (operation == op.DIV and b) or (operation in (op.SQRT, op.LOG) and a):
            return True
        if operation in (op.ADD, op.SUB):
            vanishes = a and b
        elif operation == op.MUL:
            vanishes = a or b
        else:
            vanishes = a and operation in (op.DIV, op.ATAN, op.TANH, op.SIN)
        if vanishes:
            signs[row] = _VANISHES
    return False
