"""The running sums of one maturity's contracts, and the estimates that they give."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from tickwise_pricer.arrays import Doubles, Flags, Integers
from tickwise_pricer.dates import Bump
from tickwise_pricer.draws import REPLICATES
from tickwise_pricer.maturity import UNCHANGED, Maturity
from tickwise_pricer.paths import Sample


class Values(NamedTuple):
    """By contract, in multiples of the spot."""

    price: Doubles
    stderr: Doubles
    premium: Doubles
    exercise_now: Flags
    paths: Integers
    converged: Flags
    changes: dict[Bump, Doubles]
    slack: Doubles
    """The price less the payoff, or infinity where exercising now is out of the question."""


class Tally:
    def __init__(self, maturity: Maturity, bumps: Sequence[Bump], tolerance: float) -> None:
        self._maturity, self._bumps, self._tolerance = maturity, bumps, tolerance
        self.rows = np.arange(len(maturity))
        """The contracts that need more paths."""
        self._sums = np.zeros((len(maturity), 3, REPLICATES))
        self._changes = np.zeros((len(bumps), len(maturity)))
        self._paths, self._bumped_paths = np.zeros((2, len(maturity)), np.int64)
        self._hold, self._price, self._chance, self._stderr = np.zeros((4, len(maturity)))

    @property
    def cost(self) -> int:
        """Of one more path, in contract-dates."""
        return len(self._maturity.schedule.years) * (self.rows.size + 1)

    def measure(self, sample: Sample, is_bumped: bool) -> Doubles:
        """Safe on any thread: it changes nothing."""
        bumps = [UNCHANGED, *self._bumps] if is_bumped else [UNCHANGED]
        return np.array([self._maturity.sums(sample, self.rows, bump) for bump in bumps])

    def add(self, sums: Doubles, paths: int) -> None:
        self._sums[self.rows] += sums[0]
        self._paths[self.rows] += paths
        if len(sums) > 1:
            self._changes[:, self.rows] += (sums[1:, :, 0] - sums[0, :, 0]).sum(axis=2)
            self._bumped_paths[self.rows] += paths

    def review(self) -> Doubles:
        """Close the contracts that are exact enough. Give every error, in tolerances."""
        means = self._sums[:, 0] * (REPLICATES / self._paths[:, None])
        self._hold = means.sum(axis=1) / REPLICATES
        self._price, self._chance = self._maturity.settle(self._hold)
        squares = ((means - self._hold[:, None]) ** 2).sum(axis=1)
        self._stderr = (1 - self._chance) * np.sqrt(squares / (REPLICATES * (REPLICATES - 1)))
        self.rows = self.rows[self._stderr[self.rows] > self._tolerance]
        errors: Doubles = self._stderr / self._tolerance
        return errors

    def values(self, is_settled: bool) -> Values:
        """As of the last review."""
        _, european, exercises = self._sums.sum(axis=2).T / self._paths
        premium = np.maximum(self._price - european, 0) * (exercises + self._chance > 0)
        changes = {
            bump: self._maturity.settle(self._hold + change / self._bumped_paths, bump)[0]
            - self._price
            for bump, change in zip(self._bumps, self._changes, strict=True)
        }
        converged = (self._stderr <= self._tolerance) | is_settled
        payoffs = self._maturity.signs * (1 - self._maturity.strikes.astype(float))
        slack = np.where(self._chance > 0, (self._price - payoffs) * (self._chance < 1), np.inf)
        return Values(
            price=self._price,
            stderr=self._stderr,
            premium=premium,
            exercise_now=self._chance == 1,
            paths=self._paths,
            converged=converged,
            changes=changes,
            slack=slack,
        )
