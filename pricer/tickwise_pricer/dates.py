"""All that the kernels need to know of a maturity's dates, with prices in units of the spot."""

import math
from typing import NamedTuple

import numpy as np

from tickwise_pricer.arrays import Doubles
from tickwise_pricer.market import Market
from tickwise_pricer.paths import Dates, PathModel, Setup
from tickwise_pricer.schedule import Schedule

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

_RUINOUS = 1e9  # Times the spot. No path survives a dividend this large.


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

    def of_dates(self, scale: float) -> "Bump":
        """The part that changes the dates, so many times as large."""
        return Bump(
            volatility=scale * self.volatility,
            rate=scale * self.rate,
            dividend_yield=scale * self.dividend_yield,
            time=scale * self.time,
        )


def tabulate(
    schedule: Schedule, market: Market, model: PathModel, setup: Setup, bump: Bump
) -> Dates:
    dates, trading = np.zeros(len(schedule.years), DATE), schedule.trading_years
    dates["step"], dates["exercisable"] = schedule.steps, schedule.exercisable
    lengths, stretch, drops = dates["length"], dates["stretch"], dates["drop"]
    lengths[:-1] = trading[1:] - trading[:-1]
    stretch[:] = 1 + bump.volatility
    if bump.time:
        stretch[schedule.years < schedule.quiet_years] *= math.sqrt(1 - bump.time)

    interest, log_forward = _accruals(schedule, market, bump)
    if not setup.by_growth:
        log_forward = setup.own_drift * trading
    dates["discount"], forward = np.exp(-interest), np.exp(log_forward)
    drift = (forward[1:] / forward[:-1]).astype(np.float32).astype(float)  # As paths take it.
    # Paths that keep their own drift must not have it stretched with the volatility.
    regained = (stretch / (1 + bump.volatility)) ** 2 - stretch
    dates["drift"][:-1] = drift if setup.by_growth else drift ** regained[:-1]

    unit = market.spot + model.displacement
    if model.displacement and setup.by_growth:
        drops[:-1] = model.displacement / unit * (drift - 1)
    for date, cash, move, row in schedule.jumps:
        drop = min(cash / unit, _RUINOUS)
        drops[date], dates["move"][date], dates["event"][date] = drop, move, row
        dates["events_left"][: date + 1] += move**2
    paid = np.zeros(len(dates))
    paid[1:] = (drops[:-1] / forward[1:]).cumsum()

    dates["deviation"] = np.sqrt(setup.variance * lengths)
    dates["length_left"] = left = trading[-1] - trading
    dates["deviation_left"] = np.sqrt(setup.variance * left)
    dates["drift_left"] = forward[-1] / forward
    dates["drops_left"] = forward[-1] * (paid[-1] - paid)
    dates["stretch_left"] = (stretch**2 * lengths)[::-1].cumsum()[::-1] / (left + 1e-30)
    dates["pull"] = (log_forward[-1] - log_forward) * (not model.displacement)
    if schedule.american:
        dates["between"][:-1] = _between(dates[:-1], drift, model.roughness)
    _write_carry(dates, forward, paid)
    return dates


def _accruals(schedule: Schedule, market: Market, bump: Bump) -> tuple[Doubles, Doubles]:
    """To each date, the log growth of money and of the forward."""
    years, interest = schedule.years, market.interest(schedule.years)
    lived = years / years[-1]
    if bump.time:
        quiet = np.minimum(years, schedule.quiet_years)
        years = years - bump.time * quiet
        interest -= bump.time * market.interest(quiet)
    interest += bump.rate * lived
    return interest, interest - market.payout(years) - bump.dividend_yield * lived


def _between(dates: Dates, drift: Doubles, roughness: float) -> Doubles:
    """Corrects the rule's allowance for exercise between dates.

    That takes the boundary as still, the spot as without drift and the variance as steady. The
    factors for the first two were fitted to exact prices, and the last so that prices on learned
    models agree from one grid to another.
    """
    spread, pace = dates["deviation"] + 1e-12, abs(drift - 1 - dates["drop"])
    nearness = 1.14 + 2.1 * dates["length"] / (dates["length_left"] + 1e-30)
    escape = 1 + 8.5 * pace / (spread + 12 * pace)
    bursts = 1 + 0.18 * (roughness - 1)
    between: Doubles = nearness * (1 + 0.27 * spread) / escape / bursts
    return between


def _write_carry(dates: Dates, forward: Doubles, paid: Doubles) -> None:
    """What it costs to wait from each date until exercise is next allowed."""
    discount, chances = dates["discount"], np.flatnonzero(dates["exercisable"])
    later = chances[chances.searchsorted(np.arange(1, len(dates)))]
    worth = discount[later] * forward[later]
    dates["spot_carry"][:-1] = discount[:-1] - worth / forward[:-1]
    dates["cash_carry"][:-1] = discount[later] - discount[:-1]
    dates["drops"][:-1] = worth * (paid[later] - paid[:-1])
    with np.errstate(all="ignore"):
        dates["break_even"] = -dates["cash_carry"] / dates["spot_carry"]
