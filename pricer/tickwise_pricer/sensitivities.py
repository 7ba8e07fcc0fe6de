"""Greeks and the error band, from small bumps on shared paths under the same exercise rules."""

import math

import numpy as np

from tickwise_pricer.closed_form import black
from tickwise_pricer.market import Floats
from tickwise_pricer.maturity import STILL, UNCHANGED, Maturity
from tickwise_pricer.schedule import Bump
from tickwise_pricer.tally import Values

_STRETCH = 0.004
_VOLATILITY = Bump(volatility=_STRETCH, refit=True)
_SPOT = tuple(Bump(spot=size, smooth=True) for size in (0.06, -0.06, 0))
_RATE, _YIELD = Bump(rate=1.5e-4, refit=True), Bump(dividend_yield=1.5e-4, refit=True)
_TIME = Bump(time=0.005, refit=True)
FOR_GREEKS = (_VOLATILITY, *_SPOT, _RATE, _YIELD, _TIME)
FOR_BAND = (Bump(volatility=_STRETCH),)

_ROUNDING, _SHARED_ROUNDING = 1e-8, 2e-6  # Of the spot. Paths that are all alike round alike.
_NINETY_PERCENT = 1.6449
_FURTHEST = 2.5  # Deviations.


def greeks(maturity: Maturity, values: Values) -> list[Floats]:
    """Delta, gamma, vega, rho, psi and theta, from the changes of price under ``FOR_GREEKS``."""
    unit, schedule = maturity.unit, maturity.schedule
    vega, rho, psi, theta = (
        _tangent(values.changes[bump], values.slack) * unit / maturity.bump_scale
        for bump in (_VOLATILITY, _RATE, _YIELD, _TIME)
    )
    vega = np.maximum(vega, 0) / (_STRETCH * maturity.quoted_volatility + 1e-30)
    return [
        *_by_spot(maturity, values),
        vega * (maturity.deviation >= STILL),
        rho * schedule.years[-1] / _RATE.rate,
        psi * schedule.years[-1] / _YIELD.dividend_yield,
        theta / (_TIME.time * schedule.quiet_years),
    ]


def _tangent(change: Floats, slack: Floats) -> Floats:
    """The linear part of a change. Near the boundary, the slack is the square of a distance."""
    growth = np.maximum(1 + change / np.maximum(slack, 1e-30), 0)
    linear: Floats = 2 * change / (1 + np.sqrt(growth)) * (slack > 0)
    return linear


def _by_spot(maturity: Maturity, values: Values) -> tuple[Floats, Floats]:
    """Delta and gamma. Gamma drops to 0 at the boundary, so no difference may reach across it."""
    up, down, middle = (values.changes[bump] for bump in _SPOT)
    step, signs = maturity.spot(_SPOT[0]) - 1, maturity.signs.astype(float)
    bend = up + down - 2 * middle
    noise = _SHARED_ROUNDING * (maturity.deviation < STILL)
    delta, gamma = (up - down) / (2 * step), bend * (bend > noise) / step**2

    inward, outward = np.where(signs > 0, (up - step, down + step), (down - step, up + step))
    across = values.exercise_now | (values.slack + inward < _ROUNDING)
    slack = np.where(across, values.slack, 0)
    root, further = np.sqrt(np.maximum(slack + np.array([middle, outward]), 0)) * (slack > 0)
    slope = (further - root) / step
    delta = np.where(across, signs * (1 - 2 * root * slope), delta)
    return delta, np.where(across, 2 * slope**2, gamma) / maturity.unit


def band(maturity: Maturity, change: Floats, error: float) -> list[Floats]:
    """How far each price moves if the volatility is at either end of its 90% interval.

    ``change``, under the first bump of either set, gives the slope.
    Black's formula gives the bend, which matters in the wings.
    """
    first = maturity.dates(UNCHANGED)[0]
    forward = max(first["drift_left"] - first["drops_left"], 1e-9)
    learned = maturity.volatility**2 * first["length_left"]
    # Far from the money, fat tails hold more value than Black's formula bends by.
    reach = _FURTHEST * maturity.deviation
    strikes = forward * np.exp(np.log(maturity.strikes / forward).clip(-reach, reach))
    signs = np.where(strikes > forward, 1.0, -1.0)

    def value(factor: float) -> Floats:
        deviation = math.sqrt(learned * factor**2 + first["events_left"])
        undiscounted: Floats = black(signs, forward, strikes, deviation)[0]
        return undiscounted

    middle, spread = value(1), math.exp(_NINETY_PERCENT * error)
    unit_change = value(1 + _STRETCH) - middle
    slope = np.maximum(change, 0) / np.maximum(unit_change, 1e-15)
    return [slope * (value(factor) - middle) * maturity.unit for factor in (1 / spread, spread)]
