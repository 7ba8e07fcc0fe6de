"""One simulation shared by many maturities: fit the rules, then value them on fresh paths.

Work is cut into chunks by the problem alone, and their sums are added in order, so the number
of threads cannot change a result.
"""

import math
import os
import time
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from tickwise_pricer.contracts import Option
from tickwise_pricer.draws import REPLICATES, Draws
from tickwise_pricer.market import Floats, Market
from tickwise_pricer.maturity import Maturity, Sample
from tickwise_pricer.paths import PathModel
from tickwise_pricer.regression import TILE
from tickwise_pricer.schedule import Bump, Setup, plan
from tickwise_pricer.settings import Method

Task = TypeVar("Task")
Result = TypeVar("Result")

CHUNK = 1024
_LEAST_PATHS = int(os.environ.get("LEAST", 2048))
_MOST_PATHS = 1 << 23
_MOST_FITTING_CELLS = 1 << 22  # Steps times paths, which bounds the memory.
_STEP_COST = 5  # Of simulating a path's step, in contract-dates.


class Values(NamedTuple):
    """Of a maturity's options, in multiples of the spot."""

    price: Floats
    stderr: Floats
    premium: Floats
    exercise_now: NDArray[np.bool_]
    paths: NDArray[np.int64]
    converged: NDArray[np.bool_]


class Engine:
    """Each list in ``groups`` holds options that differ only in right and strike."""

    def __init__(
        self, groups: list[list[Option]], model: PathModel, market: Market, method: Method
    ) -> None:
        self._model, self._market, self._method = model, market, method
        self._lengths, schedules = plan([group[0] for group in groups], market, model)
        scale = model.scale(market.spot)
        tolerance = method.tolerance or model.precision * scale
        self._tolerance = tolerance / (market.spot + model.displacement)
        count = self._fitting_paths(tolerance / scale)
        self._most_paths = int(min(_MOST_PATHS, model.paths - count)) // CHUNK * CHUNK
        sample = self.sample(0, count, fitting=True)
        setup = _first_look(sample, model)
        self.maturities = [
            Maturity(group, schedule, market, model, setup)
            for group, schedule in zip(groups, schedules, strict=True)
        ]
        list(self._map(lambda maturity: maturity.fit(sample, method.basis), self.maturities))

    def sample(self, first: int, count: int = CHUNK, fitting: bool = False) -> Sample:
        draws = Draws(self._method.seed, fitting, first, count, self._method.antithetic)
        normals = draws.normals(self._lengths, extra=len(self._market.events) + fitting)
        steps = self._model.simulate(self._lengths, normals[: len(self._lengths)], draws)
        return Sample(self._lengths, normals, steps)

    def values(self, work: float, deadline: float) -> list[Values]:
        """Add paths for each contract until it meets its tolerance, or the budget is spent."""
        sums = [np.zeros((len(maturity), 3, REPLICATES)) for maturity in self.maturities]
        paths = [np.zeros(len(maturity), np.int64) for maturity in self.maturities]
        open_rows = {index: np.arange(len(each)) for index, each in enumerate(self.maturities)}
        values: dict[int, Values] = {}

        def run(first: int) -> dict[int, Floats]:
            sample = self.sample(first)
            return {i: self.maturities[i].sums(sample, rows) for i, rows in open_rows.items()}

        done, wanted = 0, min(_LEAST_PATHS, self._most_paths)
        while wanted > done:
            started = time.monotonic()
            for chunk in self._map(run, range(done, wanted, CHUNK)):
                for index, rows in open_rows.items():
                    sums[index][rows] += chunk[index]
                    paths[index][rows] += CHUNK
            for index in open_rows:
                values[index] = self._summarise(index, sums[index], paths[index])
            added, done, now = wanted - done, wanted, time.monotonic()
            work -= added * self._cost(open_rows)
            open_rows = {
                index: np.flatnonzero(~values[index].converged & (paths[index] == done))
                for index in open_rows
                if not values[index].converged.all()
            }
            if not open_rows:
                break
            # Aim at the middle of the open contracts, so that few get many more than they need.
            excess = [values[i].stderr[rows] / self._tolerance for i, rows in open_rows.items()]
            factor = min(max(float(np.median(np.concatenate(excess))) ** 2, 1.4), 4)
            affordable = min(work / self._cost(open_rows), added * (deadline - now) / (now - started))
            more = min(done * (factor - 1) + CHUNK - 1, affordable, self._most_paths - done)
            wanted += int(more) // CHUNK * CHUNK
        return [values[index] for index in range(len(self.maturities))]

    def revalue(self, bumps: Sequence[Bump], paths: int, foresight: bool = False) -> list[Floats]:
        """Each maturity's prices under each bump, with the same rules on the same paths."""

        def run(first: int) -> list[Floats]:
            sample = self.sample(first)
            return [
                np.array([each.sums(sample, bump=bump, foresight=foresight)[:, 0] for bump in bumps])
                for each in self.maturities
            ]

        firsts = range(0, min(paths, self._most_paths), CHUNK)
        totals = [np.zeros((len(bumps), len(maturity))) for maturity in self.maturities]
        for chunk in self._map(run, firsts):
            for total, sums in zip(totals, chunk, strict=True):
                total += sums.sum(axis=2) / (len(firsts) * CHUNK)
        return [
            np.array([maturity.settle(*each)[0] for each in zip(total, bumps, strict=True)])
            for maturity, total in zip(self.maturities, totals, strict=True)
        ]

    def _summarise(self, index: int, sums: Floats, paths: NDArray[np.int64]) -> Values:
        hold, european, exercises = sums.sum(axis=2).T / paths
        price, chance = self.maturities[index].settle(np.ascontiguousarray(hold))
        deviations = sums[:, 0] * (REPLICATES / paths[:, None]) - hold[:, None]
        variance = (deviations**2).sum(axis=1) / (REPLICATES * (REPLICATES - 1))
        stderr = (1 - chance) * np.sqrt(variance)
        premium = np.maximum(price - european, 0) * (exercises + chance > 0)
        return Values(price, stderr, premium, chance == 1, paths, stderr <= self._tolerance)

    def _fitting_paths(self, precision: float) -> int:
        """A rule's loss falls as one over the paths that fit it, and should be well in tolerance."""
        if self._model.paths < math.inf:
            wanted = self._model.paths / 3
        else:
            wanted = max(float(os.environ.get("PILOT", 2048)) * (2.5e-5 / precision) ** 1.5, float(os.environ.get("PILOT", 2048)))
        return int(min(wanted, max(_MOST_FITTING_CELLS / len(self._lengths), CHUNK))) // TILE * TILE

    def _cost(self, open_rows: dict[int, NDArray[np.intp]]) -> int:
        dates = (len(self.maturities[i].schedule.years) * (len(r) + 1) for i, r in open_rows.items())
        return _STEP_COST * len(self._lengths) + sum(dates)

    def _map(self, function: Callable[[Task], Result], tasks: Sequence[Task]) -> Iterable[Result]:
        threads = self._method.threads or _cores()
        if threads == 1 or len(tasks) == 1:
            return map(function, tasks)
        return _pool(threads, os.getpid()).map(function, tasks)


def _first_look(sample: Sample, model: PathModel) -> Setup:
    variance, years = sample.steps.variance[:, :TILE], sample.lengths.sum()
    mean = float(sample.lengths @ variance.sum(axis=1)) / (years * variance.shape[1])
    if model.hedging[0]:
        return Setup(max(mean, 1e-20), None)
    growth = np.exp(sample.steps.log_growth.sum(axis=0, dtype=np.float64)).mean()
    return Setup(max(mean, 1e-20), math.log(growth) / years)


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@cache
def _pool(threads: int, _process: int) -> ThreadPoolExecutor:
    """A forked process needs a pool of its own, because threads do not survive a fork."""
    return ThreadPoolExecutor(threads, "pricer")
