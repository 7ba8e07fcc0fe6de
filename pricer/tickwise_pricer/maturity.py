"""Options that expire together: their exercise rules, and their values on any paths."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from tickwise_learner.vector_math import f32
from tickwise_pricer import lsm
from tickwise_pricer.arrays import Doubles, Flags, Integers, Singles
from tickwise_pricer.contracts import Option
from tickwise_pricer.dates import Bump, tabulate
from tickwise_pricer.paths import Course, Dates, Sample, Setup, grow
from tickwise_pricer.problem import Problem
from tickwise_pricer.regression import TILE, family
from tickwise_pricer.rule import RULE_TERMS
from tickwise_pricer.schedule import Schedule
from tickwise_pricer.state import FORECAST_TERMS, MEAN
from tickwise_streamer.errors import InputError

Rows = Integers | slice
Boundary = tuple[tuple[float, float], ...]

UNCHANGED = Bump()
STILL = 1.5e-4
"""A deviation so small that single precision cannot see a small change of it."""
_WIDEST = 10  # Beyond this deviation, paths too rare to be drawn carry all the value.
_NO_STOPS = np.empty((0, 0), np.bool_)
_CASH_POOL = 0.04  # The width of a pool of strikes under cash dividends, in their log.
_FIRST_SPREAD = 0.15  # In deviations to expiry.
_SMOOTH_FROM = 0.8  # Of the time to expiry.


class Maturity:
    """Prices here are in multiples of ``unit``, the spot."""

    def __init__(
        self, options: list[Option], schedule: Schedule, problem: Problem, setup: Setup
    ) -> None:
        model, market, _ = problem
        self.schedule, self._market, self._model, self._setup = schedule, market, model, setup
        self.bump_scale, self.unit = model.bump_scale, problem.unit
        self.signs = np.array([option.sign for option in options], f32)
        strikes = np.array([option.strike for option in options]) + model.displacement
        self.strikes = np.maximum(strikes / self.unit, 1e-9).astype(f32)
        self._base = dates = self._lay_out(UNCHANGED)
        self._dates = {UNCHANGED: dates}
        # An option's value scales with spot and strike together, so one rule serves many strikes.
        # Cash flows, which do not scale, leave that true only of strikes that are close.
        width = _CASH_POOL if dates["drop"].any() else math.inf
        bands = np.floor(np.log(self.strikes / self.strikes.min()) / width)
        if model.displacement:
            bands = self.strikes
        kinds: dict[tuple[float, float], int] = {}
        keys = zip(self.signs.tolist(), bands.tolist(), strict=True)
        pools = np.array([kinds.setdefault(key, len(kinds)) for key in keys])
        self._book = lsm.Book(self.signs, self.strikes, pools)
        self._pool_signs = np.array([sign for sign, _ in kinds], f32)
        self._rules: dict[Bump, lsm.Rules] = {}
        self.volatility = math.sqrt(setup.variance)
        """To expiry, without events."""
        if self.deviation > _WIDEST:
            raise InputError(
                f"The log return to expiry has a deviation of {self.deviation:.3g}, and no "
                f"simulation is sound beyond {_WIDEST}. Give a shorter maturity or a calmer model."
            )

    def __len__(self) -> int:
        return len(self.strikes)

    @property
    def deviation(self) -> float:
        """Of the log return to expiry."""
        first = self._base[0]
        return math.sqrt(self.volatility**2 * first["length_left"] + first["events_left"])

    @property
    def quoted_volatility(self) -> float:
        """As its model quotes it: in price, if the model is of price changes."""
        return self.volatility * (self.unit if self._model.displacement else 1)

    @property
    def ceilings(self) -> Doubles:
        """The most that each contract can be worth, under any law with the market's drift."""
        if not self._setup.by_growth:
            return np.full(len(self), np.inf)
        chances = self._base[self._base["exercisable"] > 0]
        cash, forward = chances["discount"], self._base[0]["drift_left"] / chances["drift_left"]
        puts, calls = cash.max() * self.strikes.astype(float), (cash * forward).max()
        return np.asarray(np.where(self.signs > 0, calls, puts))

    def dates(self, bump: Bump) -> Dates:
        if bump is UNCHANGED:
            return self._base
        bump = bump.of_dates(self.bump_scale)
        if bump not in self._dates:
            self._dates[bump] = self._lay_out(bump)
            # A basis that moved with the bump would drown the change in its own noise.
            self._dates[bump]["break_even"] = self._base["break_even"]
        return self._dates[bump]

    def spot(self, bump: Bump) -> float:
        if not bump.spot:
            return 1.0
        if self.deviation < STILL:
            return 1 + bump.spot * 0.02
        # Where drift outruns diffusion, the value bends within less than a deviation.
        reach = self.deviation**2 / (self.deviation + abs(self._base[0]["pull"]) / 2)
        return 1 + bump.spot * self.bump_scale * min(max(float(reach), 0.002), 0.5)

    def fit(self, sample: Sample, basis: str, bumps: Sequence[Bump]) -> None:
        """Paths start a little apart, so that the rules also hold at a slightly different spot."""
        starts = np.exp(f32(self.spot(Bump(spot=_FIRST_SPREAD)) - 1) * sample.normals[-1])
        pools, count = len(self._pool_signs), len(self._base)
        strikes = np.array([self._spread(pool, len(starts) // TILE) for pool in range(pools)], f32)
        for bump in (UNCHANGED, *(bump for bump in bumps if bump.refit)):
            rules = self._rules[bump] = lsm.Rules(
                np.zeros((count, FORECAST_TERMS)), np.zeros((pools, count, RULE_TERMS), f32)
            )
            rules.forecasts[:, MEAN] = self._base["length_left"]
            course = self._course(sample, starts, bump)
            lsm.fit(course, self._pool_signs, strikes, family(basis), rules)
        if years := self.schedule.trading_years[-1]:
            variance_left = self._setup.variance * self._rules[UNCHANGED].forecasts[0, MEAN]
            self.volatility = math.sqrt(variance_left / years)

    def sums(self, sample: Sample, rows: Rows, bump: Bump = UNCHANGED) -> Doubles:
        """By contract and replicate: the value of holding, the European value and the exercises."""
        return self._roll_back(self._course(sample, self.spot(bump), bump), rows, bump)

    def settle(self, hold: Doubles, bump: Bump = UNCHANGED) -> Doubles:
        """Weigh exercising now against holding: the values, and the chances of exercise."""
        return lsm.exercise_now(self.dates(bump), self._book, self.spot(bump), hold)

    def boundaries(self, sample: Sample) -> list[Boundary]:
        course = self._course(sample, 1.0)
        return [tuple(self._boundary(course, row)) for row in range(len(self))]

    def _boundary(self, course: Course, row: int) -> Iterator[tuple[float, float]]:
        """On each date that some paths are exercised, the spot that parts as many from the rest."""
        sign, stops = self.signs[row], np.zeros(course.spots.shape, np.bool_)
        self._roll_back(course, slice(row, row + 1), stops=stops)
        for date in np.flatnonzero(stops.any(axis=1)):
            depth, stopped = sign * course.spots[date], stops[date]
            # Negative rates can make holding best again, beyond a second boundary.
            if held := int((~stopped & (depth < np.median(depth[stopped]))).sum()):
                spot = sign * np.sort(depth)[held - 1 : held + 1].mean() * self.unit
                yield float(self.schedule.years[date]), float(spot) - self._model.displacement

    def _lay_out(self, bump: Bump) -> Dates:
        return tabulate(self.schedule, self._market, self._model, self._setup, bump)

    def _spread(self, pool: int, count: int) -> Doubles:
        """Strikes across a pool's range, closest together at the money."""
        strikes, scale = self.strikes[self._book.pools == pool], 1.5 * self.deviation + 1e-4
        low, high = (math.atan(math.log(end) / scale) for end in (strikes.min(), strikes.max()))
        return np.exp(scale * np.tan(low + (high - low) / (count - 1) * np.arange(count)))

    def _course(self, sample: Sample, starts: Singles | float, bump: Bump = UNCHANGED) -> Course:
        dates = self.dates(bump)
        spots, growth = np.empty((2, len(dates), sample.normals.shape[1]), f32)
        spots[0] = starts
        course = Course(sample, dates, self._setup, spots, growth)
        grow(course)
        return course

    def _roll_back(
        self, course: Course, rows: Rows, bump: Bump = UNCHANGED, stops: Flags = _NO_STOPS
    ) -> Doubles:
        times = self.schedule.trading_years
        trusted = int(times.searchsorted(_SMOOTH_FROM * times[-1], "right")) - 1
        trusted = trusted if bump.smooth and trusted > 1 else len(times) - 1
        book = lsm.Book(self.signs[rows], self.strikes[rows], self._book.pools[rows])
        rules = self._rules[bump if bump.refit else UNCHANGED]
        return lsm.value(course, book, rules, bump.foresight, trusted, stops)
