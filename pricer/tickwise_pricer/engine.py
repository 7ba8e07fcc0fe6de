"""One simulation shared by many maturities: fit the rules, then value them on fresh paths.

Work is cut into chunks by the problem alone, and their sums are added in order, so the number
of threads cannot change a result.
"""

import math
import time
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from tickwise_pricer.arrays import Doubles
from tickwise_pricer.contracts import Option
from tickwise_pricer.dates import Bump
from tickwise_pricer.draws import Draws
from tickwise_pricer.maturity import Maturity
from tickwise_pricer.paths import PathModel, Sample, Setup
from tickwise_pricer.problem import Problem
from tickwise_pricer.regression import TILE
from tickwise_pricer.schedule import plan
from tickwise_pricer.tally import Tally, Values
from tickwise_pricer.threads import spread
from tickwise_streamer.errors import InputError

CHUNK = 1024
_LEAST_PATHS, _MOST_PATHS = 2 * CHUNK, 1 << 23
_COARSE = 2.5e-5  # A precision for which the least paths are enough to fit a rule.
_MOST_FITTING_CELLS = 1 << 22  # Steps times paths. This bounds the memory,
_WAVE = 128 * CHUNK  # and so does adding up the sums of so many paths before taking more.
_BUMP_EVERY = 8  # Chunks. Greeks need fewer digits than prices.
_STEP_COST = 10  # Of simulating a path's step, in contract-dates.
_LONG_CHAIN = 200


class Budget(NamedTuple):
    work: float
    """Contracts times dates times paths."""
    deadline: float
    """By ``time.monotonic``."""


class Engine:
    """Each list in ``groups`` holds options that differ only in right and strike."""

    def __init__(self, groups: list[list[Option]], problem: Problem, bumps: Sequence[Bump]) -> None:
        model, market, method = self._problem = problem
        self._bumps, self._contracts = bumps, sum(map(len, groups))
        firsts = [group[0] for group in groups]
        self._lengths, schedules = plan(firsts, market, model, problem.precision / model.roughness)
        count = self._fitting_paths()
        self._most_paths = int(min(_MOST_PATHS, model.paths - count)) // CHUNK * CHUNK
        # The first fresh paths are sure to be needed, and keep other threads busy meanwhile.
        ahead = range(0, min(_LEAST_PATHS, self._most_paths), CHUNK)
        parts = [(0, count, True), *((first, CHUNK, False) for first in ahead)]
        sample, *fresh = spread(lambda part: self.sample(*part), parts, method.threads)
        self._ahead = dict(zip(ahead, fresh, strict=True))
        setup = _first_look(sample, model)

        def fitted(place: int) -> Maturity:
            maturity = Maturity(groups[place], schedules[place], problem, setup)
            maturity.fit(sample, method.basis, bumps)
            return maturity

        self.maturities = spread(fitted, range(len(groups)), method.threads)

    def sample(self, first: int, count: int = CHUNK, fitting: bool = False) -> Sample:
        model, market, method = self._problem
        draws = Draws(method.seed, fitting, first, count, method.antithetic)
        normals = draws.normals(self._lengths, extra=len(market.events) + fitting)
        return model.simulate(self._lengths, normals, draws)

    def values(self, budget: Budget) -> list[Values]:
        """Add paths for each contract until it meets its tolerance, or the budget is spent."""
        problem, work, enough = self._problem, budget.work, self._enough()
        tolerance = problem.precision * problem.scale / problem.unit
        tallies = unfinished = [Tally(each, self._bumps, tolerance) for each in self.maturities]
        done, wanted = 0, min(max(_LEAST_PATHS, self._always_bumped), self._most_paths)
        while wanted > done:
            started = time.monotonic()
            for first in range(done, wanted, _WAVE):
                self._add(unfinished, range(first, min(first + _WAVE, wanted), CHUNK))
            added, done, now = wanted - done, wanted, time.monotonic()
            work -= added * self._cost(unfinished)
            errors = np.concatenate([tally.review() for tally in tallies])
            _check_finite(errors.sum())
            unfinished = [tally for tally in unfinished if tally.rows.size]
            if is_settled := not unfinished or _root_mean_square(errors) <= enough:
                break
            more = min(
                done * (_growth(errors, enough) - 1) + CHUNK - 1,
                work / self._cost(unfinished),
                added * (budget.deadline - now) / (now - started),
                self._most_paths - done,
            )
            wanted += int(more) // CHUNK * CHUNK
        return [tally.values(is_settled) for tally in tallies]

    @property
    def _always_bumped(self) -> int:
        return self._problem.model.greek_paths if len(self._bumps) > 1 else CHUNK

    def _add(self, tallies: list[Tally], firsts: range) -> None:
        threads = self._problem.method.threads

        def measure(first: int) -> list[Doubles]:
            sample = self._ahead.pop(first, None) or self.sample(first)
            is_bumped = first < self._always_bumped or first // CHUNK % _BUMP_EVERY == 0
            return spread(lambda tally: tally.measure(sample, is_bumped), tallies, threads)

        for chunk in spread(measure, firsts, threads):
            for tally, sums in zip(tallies, chunk, strict=True):
                tally.add(sums, CHUNK)

    def _enough(self) -> float:
        """The errors' root mean square, in tolerances, at which all contracts may stop."""
        model, _, method = self._problem
        # A few contracts are mostly simulation, so they get fewer digits than a long chain.
        fewness: float = max(_LONG_CHAIN / self._contracts, 1) ** 0.15
        return 0 if method.tolerance else model.chain_precision / model.precision * fewness

    def _fitting_paths(self) -> int:
        """A rule's loss falls as one over the paths that fit it, and must be well in tolerance."""
        model, _, method = self._problem
        if model.paths < math.inf:
            wanted = model.paths / 3
        else:
            wanted = _LEAST_PATHS * max(_COARSE / self._problem.precision, 1) ** 1.5
        if model.chain_precision and not method.tolerance:
            # From half as many for one contract on a steady model, to half as many again.
            wanted *= 0.5 + (model.roughness - 1) / 6 + min(self._contracts / _LONG_CHAIN, 1) / 2
        return int(min(wanted, max(_MOST_FITTING_CELLS / len(self._lengths), CHUNK))) // TILE * TILE

    def _cost(self, tallies: list[Tally]) -> int:
        return _STEP_COST * len(self._lengths) + sum(tally.cost for tally in tallies)


def _growth(errors: Doubles, enough: float) -> float:
    """How many times the paths so far to reach next. ``errors`` are in tolerances."""
    if enough:
        return min(max((_root_mean_square(errors) / enough) ** 2, 1.1), 2)
    # Aim at the middle of the open contracts, so that few get many more than they need.
    excess = np.sort(errors[errors > 1])
    return min(max(float(excess[excess.size // 2]) ** 2, 1.25), 3)


def _root_mean_square(errors: Doubles) -> float:
    return math.sqrt(errors @ errors / errors.size)


def _first_look(sample: Sample, model: PathModel) -> Setup:
    variance, years = sample.variance[:, :TILE], sample.lengths.sum()
    mean = float(sample.lengths @ variance.sum(axis=1)) / (years * variance.shape[1])
    growth = 0.0
    if not model.hedging[0]:
        with np.errstate(all="ignore"):
            growth = np.log(np.exp(sample.log_growth.sum(axis=0, dtype=np.float64)).mean())
    _check_finite(mean + growth)
    return Setup(max(float(mean), 1e-20), float(growth / years), *model.hedging)


def _check_finite(total: float) -> None:
    if not math.isfinite(total):
        raise InputError(
            "The model's paths overflow, so there is no price. Give a shorter maturity, or for a "
            "learned model use --stabilise and the risk-neutral measure."
        )
