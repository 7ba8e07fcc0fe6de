"""The steps that are simulated, and each maturity's dates among them."""

import math
from dataclasses import dataclass

import numpy as np

from tickwise_pricer.arrays import Doubles, Flags, Integers
from tickwise_pricer.contracts import Option
from tickwise_pricer.market import Jump, Market
from tickwise_pricer.paths import PathModel

_MOST_STEPS = 756  # To one maturity. Further ones are reached by longer steps.
_INSTANT = 1e-9  # Years. Times closer than this are one.
_LEAST_DATES, _MOST_DATES = 24, 400
_BIAS = 8e-4  # Of an American with the fewest dates, as a part of the spot times the carry.
_WARP = 0.7  # How much closer than the average the first and last dates lie.
_OVERRUN = 0.02  # Of a step. A gap this much too long is not worth another.


@dataclass(frozen=True)
class Schedule:
    """A maturity's dates. A dividend or an event lies between two dates of the same time."""

    years: Doubles
    trading_years: Doubles
    steps: Integers
    exercisable: Flags
    american: bool
    jumps: list[tuple[int, float, float, int]]
    """The date before each, its cash, its move, and its row of normals."""

    @property
    def quiet_years(self) -> float:
        """The time to the first dividend or event, or else to expiry."""
        return float(self.years[self.jumps[0][0] if self.jumps else -1])


def date_count(option: Option, market: Market, precision: float) -> int:
    """Enough that an American's bias, which falls as their power 1.5, is within ``precision``.

    A Bermudan's are a multiple of its exercise dates.
    """
    if option.exercise_dates:
        return int(option.exercise_dates * math.ceil(_LEAST_DATES / option.exercise_dates))
    rate, dividend_yield = market.zero_rate(option.years), market.zero_yield(option.years)
    carry = max(abs(rate), abs(dividend_yield)) * option.years
    bias = _BIAS * carry * (option.style == "american")
    return min(round(_LEAST_DATES * max(bias / precision, 1) ** (2 / 3)), _MOST_DATES)


def plan(
    options: list[Option], market: Market, model: PathModel, precision: float
) -> tuple[Doubles, list[Schedule]]:
    """The lengths of the steps that serve all these maturities, and a schedule for each."""
    outlines = [
        _Outline(option, market, date_count(option, market, precision)) for option in options
    ]
    needed = [outline.trading for outline in outlines]
    if model.continuous:
        needed += [outline.wanted for outline in outlines]
    times = np.sort(np.concatenate(needed))
    times = times[np.append(True, times[1:] - times[:-1] > _INSTANT)]
    if len(times) == 1:
        times = np.array([0, 2 * _INSTANT])  # No trading time: a step that no date uses.
    if model.step_years < math.inf:
        expiries = np.sort([option.volatile_years for option in options] + [times[-1]])
        served = expiries[expiries.searchsorted(times[1:] - _INSTANT)]
        times, _ = subdivide(times, served, model)
    return times[1:] - times[:-1], [outline.on(times) for outline in outlines]


def subdivide(times: Doubles, horizons: Doubles, model: PathModel) -> tuple[Doubles, Integers]:
    """Cut each gap into steps that suit the model and the horizon that the gap leads to.

    Returns the new times, and the places of the old ones among them.
    """
    longest = np.maximum(model.step_years, horizons / _MOST_STEPS * (model.paths == math.inf))
    places = np.append(0, np.ceil(np.diff(times) / longest - _OVERRUN).clip(1).cumsum())
    return np.interp(np.arange(places[-1] + 1), places, times), places.astype(np.int64)


class _Outline:
    """The dates that a maturity must have, and those that it would like between them."""

    def __init__(self, option: Option, market: Market, count: int) -> None:
        self.option = option
        span = option.volatile_years
        dividends = [(Jump(*each), None) for each in market.dividends]
        events = [(Jump(*each), row) for row, each in enumerate(market.events)]
        self.jumps = sorted(
            (each for each in (*dividends, *events) if 0 < each[0].years <= option.years),
            key=lambda each: each[0].years,
        )
        years, trading = [0.0], [0.0]
        for jump, _ in self.jumps:
            dated = jump.trading_years is not None and option.trading_years is not None
            at = jump.trading_years if dated else jump.years / option.years * span
            years += [jump.years] * 2
            trading += [min(max(at or 0.0, trading[-1]), span)] * 2
        self.years, self.trading = np.array([*years, option.years]), np.array([*trading, span])

        part = np.arange(1, count) / count
        if option.exercise_dates:
            self.wanted = np.interp(part * option.years, self.years, self.trading)
            every = count // int(option.exercise_dates)
            years_at = np.append(self.years, part[every - 1 :: every] * option.years)
            trading_at = np.append(self.trading, self.wanted[every - 1 :: every])
            order = years_at.argsort(kind="stable")
            self.years, self.trading = years_at[order], trading_at[order]
        else:
            # Closer together at the start, where the spot is known, and at the payoff's kink.
            self.wanted = span * (part - _WARP / (2 * np.pi) * np.sin(2 * np.pi * part))

    def on(self, times: Doubles) -> Schedule:
        """Move the wanted dates to the nearest of the simulated ``times``."""
        middles = (times[1:] + times[:-1]) / 2
        fixed = middles.searchsorted(self.trading)
        free = np.zeros(len(times), bool)
        free[middles.searchsorted(self.wanted)] = True
        free[fixed] = False
        extra = np.flatnonzero(free)
        steps = np.append(fixed, extra)
        order = steps.argsort(kind="stable")
        steps = steps[order]
        years = np.append(self.years, np.interp(times[extra], self.trading, self.years))[order]

        option = self.option
        if option.style == "american":
            exercisable = np.ones(len(years), bool)
        else:
            place = years / option.years * (option.exercise_dates or 1)
            exercisable = (abs(place - place.round()) < 1e-7) & (place > 0.5)
            exercisable[:-1] &= option.style == "bermudan"
        jumps: list[tuple[int, float, float, int]] = []
        for jump, row in self.jumps:
            date = max(int(years.searchsorted(jump.years)), jumps[-1][0] + 1 if jumps else 0)
            if row is None:
                jumps.append((date, jump.size, 0.0, 0))
            else:
                jumps.append((date, 0.0, jump.size, len(times) - 1 + row))
        return Schedule(years, times[steps], steps, exercisable, option.style == "american", jumps)
