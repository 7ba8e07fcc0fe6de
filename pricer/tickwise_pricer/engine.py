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
from typing import TypeVar

import numpy as np

from tickwise_pricer.contracts import Option
from tickwise_pricer.draws import Draws
from tickwise_pricer.market import Floats, Market
from tickwise_pricer.maturity import Maturity
from tickwise_pricer.paths import PathModel, Sample
from tickwise_pricer.regression import TILE
from tickwise_pricer.schedule import Bump, plan
from tickwise_pricer.settings import Method
from tickwise_pricer.state import Setup
from tickwise_pricer.tally import Tally, Values

Task = TypeVar("Task")
Result = TypeVar("Result")

CHUNK = 1024
_LEAST_PATHS = 2048
_MOST_PATHS = 1 << 23
_MOST_FITTING_CELLS = 1 << 22  # Steps times paths, which bounds the memory.
_BUMP_EVERY = 8  # Chunks. Greeks need fewer digits than prices.
_STEP_COST = 10  # Of simulating a path's step, in contract-dates.


class Engine:
    """Each list in ``groups`` holds options that differ only in right and strike."""

    def __init__(
        self, groups: list[list[Option]], model: PathModel, market: Market, method: Method,
        bumps: Sequence[Bump],
    ) -> None:  # fmt: skip
        self._model, self._market, self._method, self._bumps = model, market, method, bumps
        precision = relative_tolerance(model, market, method)
        self._tolerance = precision * model.scale(market.spot) / (market.spot + model.displacement)
        firsts = [group[0] for group in groups]
        self._lengths, schedules = plan(firsts, market, model, precision / model.roughness)
        count = self._fitting_paths(precision, sum(map(len, groups)))
        self._most_paths = int(min(_MOST_PATHS, model.paths - count)) // CHUNK * CHUNK
        sample = self.sample(0, count, fitting=True)
        setup = _first_look(sample, model)
        self.maturities = [
            Maturity(group, schedule, market, model, setup)
            for group, schedule in zip(groups, schedules, strict=True)
        ]
        list(self._map(lambda maturity: maturity.fit(sample, method.basis, bumps), self.maturities))

    def sample(self, first: int, count: int = CHUNK, fitting: bool = False) -> Sample:
        draws = Draws(self._method.seed, fitting, first, count, self._method.antithetic)
        normals = draws.normals(self._lengths, extra=len(self._market.events) + fitting)
        return self._model.simulate(self._lengths, normals, draws)

    def values(self, work: float, deadline: float) -> list[Values]:
        """Add paths for each contract until it meets its tolerance, or the budget is spent."""
        tallies = [Tally(maturity, self._bumps, self._tolerance) for maturity in self.maturities]
        always_bumped = self._model.greek_paths if len(self._bumps) > 1 else CHUNK

        def run(first: int) -> list[Floats]:
            sample = self.sample(first)
            is_bumped = first < always_bumped or first // CHUNK % _BUMP_EVERY == 0
            return [tally.measure(sample, is_bumped) for tally in unfinished]

        # A few contracts are mostly simulation, so they get fewer digits than a long chain.
        fewness = max(200 / sum(map(len, self.maturities)), 1) ** 0.15
        enough = self._model.chain_precision / self._model.precision * fewness
        enough = 0 if self._method.tolerance else enough
        unfinished = tallies
        done, wanted = 0, min(max(_LEAST_PATHS, always_bumped), self._most_paths)
        while wanted > done:
            started = time.monotonic()
            for chunk in self._map(run, range(done, wanted, CHUNK)):
                for tally, sums in zip(unfinished, chunk, strict=True):
                    tally.add(sums, CHUNK)
            added, done, now = wanted - done, wanted, time.monotonic()
            work -= added * self._cost(unfinished)
            errors = np.concatenate([tally.review() for tally in tallies])
            unfinished = [tally for tally in unfinished if tally.rows.size]
            typical = math.sqrt(errors @ errors / errors.size)
            if is_settled := not unfinished or typical <= enough:
                break
            # Aim at the middle of the open contracts, so that few get many more than they need.
            excess = np.sort(errors[errors > 1])
            factor = (typical / enough if enough else excess[excess.size // 2]) ** 2
            factor = min(max(factor, 1.1 if enough else 1.25), 2 if enough else 3)
            affordable = min(
                work / self._cost(unfinished), added * (deadline - now) / (now - started)
            )
            more = min(done * (factor - 1) + CHUNK - 1, affordable, self._most_paths - done)
            wanted += int(more) // CHUNK * CHUNK
        return [tally.values(is_settled) for tally in tallies]

    def _fitting_paths(self, precision: float, contracts: int) -> int:
        """A rule's loss falls as one over the paths that fit it, and must be well in tolerance."""
        if self._model.paths < math.inf:
            wanted = self._model.paths / 3
        else:
            wanted = _LEAST_PATHS * max(2.5e-5 / precision, 1) ** 1.5
        if self._model.chain_precision and not self._method.tolerance:
            # From half as many for one contract on a steady model, to half as many again.
            wanted *= 0.5 + (self._model.roughness - 1) / 6 + min(contracts / 400, 0.5)
        return int(min(wanted, max(_MOST_FITTING_CELLS / len(self._lengths), CHUNK))) // TILE * TILE

    def _cost(self, tallies: list[Tally]) -> int:
        return _STEP_COST * len(self._lengths) + sum(tally.cost for tally in tallies)

    def _map(self, function: Callable[[Task], Result], tasks: Sequence[Task]) -> Iterable[Result]:
        threads = self._method.threads or _cores()
        if threads == 1 or len(tasks) == 1:
            return map(function, tasks)
        return _pool(threads, os.getpid()).map(function, tasks)


def relative_tolerance(model: PathModel, market: Market, method: Method) -> float:
    return method.tolerance / model.scale(market.spot) if method.tolerance else model.precision


def _first_look(sample: Sample, model: PathModel) -> Setup:
    variance, years = sample.variance[:, :TILE], sample.lengths.sum()
    mean = float(sample.lengths @ variance.sum(axis=1)) / (years * variance.shape[1])
    growth = 1.0
    if not model.hedging[0]:
        growth = np.exp(sample.log_growth.sum(axis=0, dtype=np.float64)).mean()
    return Setup(max(float(mean), 1e-20), math.log(growth) / float(years), *model.hedging)


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@cache
def _pool(threads: int, _process: int) -> ThreadPoolExecutor:
    """A forked process needs a pool of its own, because threads do not survive a fork."""
    return ThreadPoolExecutor(threads, "pricer")
