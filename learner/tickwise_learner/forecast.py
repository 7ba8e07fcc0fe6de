"""All that pricing needs of an ensemble, as it stood at one tick."""

import math
from typing import Any

import msgspec
import numpy as np
from numpy.typing import ArrayLike

from tickwise_learner.mixture import Doubles, Mixture, Moments
from tickwise_learner.network import Floats
from tickwise_learner.paths import Simulation
from tickwise_learner.status import Status
from tickwise_learner.step_model import StepModel
from tickwise_learner.trading_time import TradingTime
from tickwise_streamer import clock
from tickwise_streamer.cleaning import Split
from tickwise_streamer.errors import InputError

LONGEST_YEARS = 100

_PULSE_STEPS = 0.25  # In which the pulse fades by a factor of e.


class Forecast(msgspec.Struct, frozen=True):
    """Returns are log returns, or changes of price in the arithmetic mode.

    The next step is a day for an intraday stream, and otherwise the time between rows.
    """

    status: Status
    model: StepModel
    pulse: float
    """How much faster than the model says variance accrues just now. It fades within hours."""
    trading_time: TradingTime
    splits: list[Split]
    unit: float
    """The return that the model takes as 1."""

    @property
    def symbol(self) -> str:
        return self.status.symbol

    @property
    def time(self) -> int:
        return self.status.time

    @property
    def spot(self) -> float:
        return self.status.spot

    @property
    def revision(self) -> int:
        return self.status.revision

    @property
    def steps_per_year(self) -> float:
        return self.status.steps_per_year

    @property
    def step_years(self) -> float:
        return 1 / self.steps_per_year

    @property
    def implied_yield(self) -> float:
        return self.status.implied_yield

    @property
    def arithmetic(self) -> bool:
        return self.status.arithmetic

    @property
    def calendar(self) -> str | None:
        return self.trading_time.calendar

    def at(self, time: Any = None, spot: float | None = None) -> "Forecast":
        """The same view of volatility, from a later time or another spot."""
        now = self.time if time is None else clock.to_time(time, self.calendar)
        if now < self.time:
            raise InputError(
                f"Cannot price as of {clock.iso(now)}: {self.symbol or 'the ensemble'} has learned "
                f"ticks up to {clock.iso(self.time)}. Give a later time, or a shorter history."
            )
        spot = self.spot if spot is None else float(spot)
        if not math.isfinite(spot) or (spot <= 0 and not self.arithmetic):
            raise InputError(f"The spot must be a positive number, not {spot}.")
        status = msgspec.structs.replace(self.status, time=now, spot=spot)
        pulse = self.pulse
        if pulse != 1 and now > self.time:
            steps = float(self.trading_years(now)) * self.steps_per_year
            pulse = 1 + (pulse - 1) * math.exp(-steps / _PULSE_STEPS)
        return msgspec.structs.replace(self, status=status, pulse=pulse)

    def trading_years(self, times: ArrayLike) -> Doubles:
        """The time that volatility runs for until each moment, given in nanoseconds."""
        return self.trading_time.years(self.time, times)

    def simulate(
        self,
        lengths: ArrayLike,
        normals: Floats,
        uniforms: Floats,
        physical: bool = False,
        first_block: int = 0,
    ) -> Simulation:
        """Step paths through periods of ``lengths`` trading years. Variances are per year."""
        years = np.asarray(lengths, np.float64)
        steps = self._steps(years, np.cumsum(years) - years)
        paths = self.model.simulate(steps, normals, uniforms, physical, first_block)
        growth, shock, variance, outlook, news = paths
        if self.arithmetic:
            change = growth if physical else shock * np.sqrt(variance * steps[:, None])
            growth[...] = change * self.unit
        pace = np.divide(steps, years, np.full_like(steps, self.steps_per_year), where=years > 0)
        variance *= (pace * self.unit**2).astype(np.float32)[:, None]
        for level in (outlook, news):
            level *= np.float32(self.steps_per_year * self.unit**2)
        return paths

    def volatility(self, years: ArrayLike) -> Any:
        """The term structure: the volatility a year from now to each horizon, on the paths."""
        horizons = np.asarray(years, np.float64)
        if not horizons.size or not np.all((horizons > 0) & (horizons <= LONGEST_YEARS)):
            raise InputError(f"Give horizons above 0 and up to {LONGEST_YEARS} years.")
        variance = self.model.summed_variance(self._steps(horizons, 0.0))
        return self.unit * np.sqrt(variance / horizons)

    def volatility_error(self, years: ArrayLike) -> Doubles:
        """The relative standard error of ``volatility``, from having had a finite history."""
        horizons = np.asarray(years, np.float64)
        if not np.all(horizons >= 0):
            raise InputError("Give horizons of 0 years or more.")
        return self.model.volatility_error(horizons * self.steps_per_year)

    def mixture(self) -> Mixture:
        """The distribution of the next step's return."""
        return Mixture(self.model.mixture().table * [1, self.unit, self.unit])

    def density(self, returns: ArrayLike) -> Any:
        return self.mixture().density(returns)

    def cdf(self, returns: ArrayLike) -> Any:
        return self.mixture().cdf(returns)

    def quantile(self, probabilities: ArrayLike) -> Any:
        return self.mixture().quantile(probabilities)

    def moments(self) -> Moments:
        return self.mixture().moments()

    def sample(self, count: int, seed: int | None = None) -> Doubles:
        return self.mixture().sample(count, seed)

    def _steps(self, years: Doubles, start: Doubles | float) -> Doubles:
        """How many of the model's steps a period is worth, if it starts so many years from now."""
        fading = self.steps_per_year / _PULSE_STEPS
        share = np.exp(-fading * start) * -np.expm1(-fading * years)
        return np.asarray(years * self.steps_per_year + (self.pulse - 1) * _PULSE_STEPS * share)
