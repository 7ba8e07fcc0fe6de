"""Options that expire together: their exercise rules, and their values on any paths."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tickwise_learner.vector_math import f32
from tickwise_pricer import lsm
from tickwise_pricer.contracts import Option
from tickwise_pricer.draws import Singles
from tickwise_pricer.market import Floats, Market
from tickwise_pricer.paths import Dates, PathModel, Steps, grow
from tickwise_pricer.regression import family
from tickwise_pricer.schedule import Bump, Schedule, Setup
from tickwise_pricer.state import FORECAST_TERMS

Rows = NDArray[np.intp] | slice
Boundary = tuple[tuple[float, float], ...]

UNCHANGED = Bump()
_EVERY = slice(None)
_NO_FIT = np.empty((0, 0), f32)
_NO_STOPS = np.empty((0, 0), np.bool_)
_FIRST_SPREAD = 0.15


class Sample(NamedTuple):
    """Simulated paths, and the normals that drove them."""

    lengths: Floats
    normals: Singles
    steps: Steps


class Maturity:
    """Prices here are in multiples of ``unit``, the spot."""

    def __init__(
        self, options: list[Option], schedule: Schedule, market: Market, model: PathModel,
        setup: Setup,
    ) -> None:  # fmt: skip
        self.schedule, self._market, self._model, self._setup = schedule, market, model, setup
        self.unit = market.spot + model.displacement
        self._signs = np.array([option.sign for option in options], f32)
        strikes = np.array([option.strike for option in options]) + model.displacement
        self.strikes = (strikes / self.unit).clip(1e-9, 1e9).astype(f32)
        self._dates: dict[Bump, Dates] = {}
        dates = self.dates(UNCHANGED)
        self._rules = np.zeros((len(options), len(dates), lsm.RULE_TERMS), f32)
        self._forecasts = np.zeros((len(dates), FORECAST_TERMS))
        self._forecasts[:, -1] = dates["length_left"]
        self.volatility = math.sqrt(setup.variance)
        """To expiry, without events."""

    def __len__(self) -> int:
        return len(self.strikes)

    @property
    def deviation(self) -> float:
        """Of the log return to expiry."""
        first = self.dates(UNCHANGED)[0]
        return math.sqrt(self.volatility**2 * first["length_left"] + first["events_left"])

    @property
    def quoted_volatility(self) -> float:
        """As its model quotes it: in price, if the model is of price changes."""
        return self.volatility * (self.unit if self._model.displacement else 1)

    def dates(self, bump: Bump) -> Dates:
        if bump not in self._dates:
            displacement = self._model.displacement
            self._dates[bump] = self.schedule.dates(self._market, displacement, self._setup, bump)
        return self._dates[bump]

    def spot(self, bump: Bump) -> float:
        return 1 + bump.spot * min(max(self.deviation, 0.005), 0.5) if bump.spot else 1.0

    def fit(self, sample: Sample, basis: str) -> None:
        """Paths start a little apart, so that the rules also hold at a slightly different spot."""
        starts = np.exp(f32(self.spot(Bump(spot=_FIRST_SPREAD)) - 1) * sample.normals[-1])
        self._roll_back(sample, self._spots(sample, starts), family=family(basis))
        years = self.schedule.trading_years[-1]
        if years:
            self.volatility = math.sqrt(self._setup.variance * self._forecasts[0, -1] / years)

    def sums(
        self, sample: Sample, rows: Rows = _EVERY, bump: Bump = UNCHANGED, foresight: bool = False
    ) -> Floats:
        """By contract and replicate: the value of holding, the European value and the exercises."""
        spots = self._spots(sample, self.spot(bump), bump)
        return self._roll_back(sample, spots, rows, bump, foresight=foresight)

    def settle(self, hold: Floats, bump: Bump = UNCHANGED) -> Floats:
        """Weigh exercising now against holding: the values, and the chances of exercise."""
        return lsm.exercise_now(self.dates(bump), self._signs, self.strikes, self.spot(bump), hold)

    def boundaries(self, sample: Sample) -> list[Boundary]:
        """On each date that some paths are exercised, the spot that parts as many from the rest."""
        spots = self._spots(sample, 1.0)
        found = []
        for row, sign in enumerate(self._signs):
            stops = np.zeros(spots[0].shape, np.bool_)
            self._roll_back(sample, spots, slice(row, row + 1), stops=stops)
            points = []
            for years, depth, stopped in zip(self.schedule.years, sign * spots[0], stops, strict=True):
                if stopped.any():
                    # Negative rates can make holding best again, beyond a second boundary.
                    held = int((~stopped & (depth < np.median(depth[stopped]))).sum())
                    if held:
                        spot = sign * np.sort(depth)[held - 1 : held + 1].mean() * self.unit
                        points.append((float(years), float(spot) - self._model.displacement))
            found.append(tuple(points))
        return found

    def _spots(
        self, sample: Sample, starts: Singles | float, bump: Bump = UNCHANGED
    ) -> tuple[Singles, Singles]:
        dates, steps = self.dates(bump), sample.steps
        spots, growth = np.empty((2, len(dates), sample.normals.shape[1]), f32)
        spots[0] = starts
        grow(dates, steps.log_growth, steps.variance, sample.lengths, sample.normals, spots, growth)
        return spots, growth

    def _roll_back(
        self, sample: Sample, spots: tuple[Singles, Singles], rows: Rows = _EVERY,
        bump: Bump = UNCHANGED, family: Singles = _NO_FIT, foresight: bool = False,
        stops: NDArray[np.bool_] = _NO_STOPS,
    ) -> Floats:  # fmt: skip
        return lsm.roll_back(
            self.dates(bump), self._signs[rows], self.strikes[rows], *spots, sample.lengths,
            *sample.steps[1:], sample.normals, self._model.hedging, self._setup.variance,
            self._forecasts, self._rules[rows], family, foresight, stops,
        )  # fmt: skip
