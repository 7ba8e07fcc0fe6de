"""The steps that are simulated, and each maturity's dates among them."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tickwise_pricer.contracts import Option
from tickwise_pricer.market import Floats, Jump, Market
from tickwise_pricer.paths import Dates, PathModel
from tickwise_pricer.state import Setup

DATE = np.dtype(
    [
        ("step", "i8"),  # The first simulated step after the date.
        ("exercisable", "i8"),
        ("discount", "f8"),
        # From this date to the next:
        ("length", "f8"),  # Trading years.
        ("deviation", "f8"),  # Of the return, on average.
        ("drift", "f8"),  # The growth of the forward.
        ("drop", "f8"),  # Cash taken from the spot.
        ("move", "f8"),  # An event's standard deviation,
        ("event", "i8"),  # and its row of normals.
        ("stretch", "f8"),  # A factor on the volatility.
        ("between", "f8"),  # About 1 if exercise is allowed all the while, and else 0.
        # From this date to expiry:
        ("length_left", "f8"),
        ("deviation_left", "f8"),
        ("drift_left", "f8"),
        ("drops_left", "f8"),
        ("events_left", "f8"),  # Variance.
        ("stretch_left", "f8"),  # On the variance.
        ("pull", "f8"),  # The log drift, which presses a put's boundary toward the strike.
        # Waiting for the next exercise date costs a call spot_carry·S + cash_carry·K + drops.
        ("spot_carry", "f8"),
        ("cash_carry", "f8"),
        ("drops", "f8"),
        ("break_even", "f8"),  # S/K where waiting costs nothing. It places the rule's basis.
    ]
)
_MOST_STEPS = 756  # To one maturity. Further ones are reached by longer steps.
_INSTANT = 1e-9  # Years. Times closer than this are one.
_LEAST_DATES, _MOST_DATES = 24, 400
_WARP = 0.7


class Bump(NamedTuple):
    """A small change of the inputs, for a Greek."""

    spot: float = 0.0
    """In deviations of the return to expiry."""
    volatility: float = 0.0
    """Relative."""
    rate: float = 0.0
    dividend_yield: float = 0.0
    """Both are over the whole life, not a year."""
    time: float = 0.0
    """The part that has passed of the time to expiry, or to the first dividend or event."""
    refit: bool = False
    """Fit the rules anew, because the change moves the boundary too far for the old ones."""
    smooth: bool = False
    """Take the fitted value near expiry, because the payoff's kink would make gamma noisy."""
    foresight: bool = False
    """Let each path exercise as best suits it, which gives Rogers's upper bound."""


@dataclass(frozen=True)
class Schedule:
    """A maturity's dates. A dividend or an event lies between two dates of the same time."""

    years: Floats
    trading_years: Floats
    steps: NDArray[np.intp]
    exercisable: NDArray[np.bool_]
    american: bool
    jumps: list[tuple[int, float, float, int]]
    """The date before each, its cash, its move, and its row of normals."""

    @property
    def quiet_years(self) -> float:
        """The time to the first dividend or event, or else to expiry."""
        return float(self.years[self.jumps[0][0] if self.jumps else -1])

    def dates(self, market: Market, displacement: float, setup: Setup, bump: Bump) -> Dates:
        """All that the kernels need to know of each date, with prices in units of the spot."""
        dates = np.zeros(len(self.years), DATE)
        lengths = dates["length"]
        lengths[:-1] = self.trading_years[1:] - self.trading_years[:-1]
        stretch = dates["stretch"]
        stretch[:] = 1 + bump.volatility
        years, interest = self.years, market.interest(self.years)
        if bump.time:
            quiet = np.minimum(years, self.quiet_years)
            years, interest = (
                years - bump.time * quiet,
                interest - bump.time * market.interest(quiet),
            )
            stretch[self.years < self.quiet_years] *= math.sqrt(1 - bump.time)
        lived = self.years / self.years[-1]
        interest += bump.rate * lived
        log_forward = interest - market.payout(years) - bump.dividend_yield * lived
        if not setup.by_growth:
            log_forward = setup.own_drift * self.trading_years
        discount, forward = np.exp(-interest), np.exp(log_forward)
        drift = (forward[1:] / forward[:-1]).astype(np.float32).astype(float)  # As paths take it.

        unit, drops = market.spot + displacement, dates["drop"]
        if displacement and setup.by_growth:
            drops[:-1] = displacement / unit * (drift - 1)
        for date, cash, move, row in self.jumps:
            drops[date], dates["move"][date], dates["event"][date] = cash / unit, move, row
            dates["events_left"][: date + 1] += move**2
        paid = np.zeros(len(years))
        paid[1:] = (drops[:-1] / forward[1:]).cumsum()

        dates["step"], dates["exercisable"], dates["discount"] = (
            self.steps,
            self.exercisable,
            discount,
        )
        # Paths that keep their own drift must not have it stretched with the volatility.
        regained = (stretch / (1 + bump.volatility)) ** 2 - stretch
        dates["drift"][:-1] = drift if setup.by_growth else drift ** regained[:-1]
        dates["length_left"] = left = self.trading_years[-1] - self.trading_years
        dates["deviation_left"] = np.sqrt(setup.variance * left)
        dates["drift_left"] = forward[-1] / forward
        dates["drops_left"] = forward[-1] * (paid[-1] - paid)
        dates["stretch_left"] = (stretch**2 * lengths)[::-1].cumsum()[::-1] / (left + 1e-30)
        dates["pull"] = (log_forward[-1] - log_forward) * (not displacement)
        dates["deviation"] = deviation = np.sqrt(setup.variance * lengths)
        if self.american:
            # The rule's allowance for exercise between dates takes the boundary as still, and the
            # spot as without drift. These factors for both were fitted to exact prices.
            spread, pace = deviation[:-1] + 1e-12, abs(drift - 1 - drops[:-1])
            nearness = 1.14 + 2.1 * lengths[:-1] / (left[:-1] + 1e-30)
            escape = 1 + 8.5 * pace / (spread + 12 * pace)
            dates["between"][:-1] = nearness * (1 + 0.27 * spread) / escape
        chances = np.flatnonzero(self.exercisable)
        later = chances[chances.searchsorted(np.arange(1, len(years)))]
        worth = discount[later] * forward[later]
        dates["spot_carry"][:-1] = discount[:-1] - worth / forward[:-1]
        dates["cash_carry"][:-1] = discount[later] - discount[:-1]
        dates["drops"][:-1] = worth * (paid[later] - paid[:-1])
        with np.errstate(all="ignore"):
            dates["break_even"] = -dates["cash_carry"] / dates["spot_carry"]
        return dates


def trading_years(option: Option) -> float:
    return option.years if option.trading_years is None else option.trading_years


def date_count(option: Option, market: Market, precision: float) -> int:
    """Enough that an American's bias, which falls as their power 1.5, is within ``precision``.

    A Bermudan's are a multiple of its exercise dates.
    """
    if option.exercise_dates:
        return int(option.exercise_dates * math.ceil(_LEAST_DATES / option.exercise_dates))
    carry = (
        max(abs(market.zero_rate(option.years)), abs(market.zero_yield(option.years)))
        * option.years
    )
    bias = 8e-4 * carry * (option.style == "american")  # With the fewest, as a part of the spot.
    return min(round(_LEAST_DATES * max(bias / precision, 1) ** (2 / 3)), _MOST_DATES)


def plan(
    options: list[Option], market: Market, model: PathModel, precision: float
) -> tuple[Floats, list[Schedule]]:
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
        expiries = np.sort([trading_years(option) for option in options] + [times[-1]])
        served = expiries[expiries.searchsorted(times[1:] - _INSTANT)]
        longest = np.maximum(model.step_years, served / _MOST_STEPS * (model.paths == math.inf))
        counts = np.append(0, np.ceil(np.diff(times) / longest - 0.02).clip(1).cumsum())
        times = np.interp(np.arange(counts[-1] + 1), counts, times)
    return times[1:] - times[:-1], [outline.on(times) for outline in outlines]


class _Outline:
    """The dates that a maturity must have, and those that it would like between them."""

    def __init__(self, option: Option, market: Market, count: int) -> None:
        self.option = option
        span = trading_years(option)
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

    def on(self, times: Floats) -> Schedule:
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
            place = years * ((option.exercise_dates or 1) / option.years)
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
