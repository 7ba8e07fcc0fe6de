"""Greeks and the error band, from small bumps on shared paths under the same exercise rules."""

import math

import numpy as np

from tickwise_pricer.arrays import Doubles
from tickwise_pricer.dates import Bump
from tickwise_pricer.estimates import NINETY_PERCENT
from tickwise_pricer.maturity import STILL, UNCHANGED, Maturity
from tickwise_pricer.quotes.european import put_values
from tickwise_pricer.tally import Values

_STRETCH = 0.004
_VOLATILITY = Bump(volatility=_STRETCH, refit=True)
_SPOT = tuple(Bump(spot=size, smooth=True) for size in (0.06, -0.06, 0))
_RATE, _YIELD = Bump(rate=1.5e-4, refit=True), Bump(dividend_yield=1.5e-4, refit=True)
_TIME = Bump(time=0.005, refit=True)
FOR_GREEKS = (_VOLATILITY, *_SPOT, _RATE, _YIELD, _TIME)
FOR_BAND = (Bump(volatility=_STRETCH),)

_ROUNDING, _SHARED_ROUNDING = 1e-8, 2e-6  # Of the spot. Paths that are all alike round alike.
_FURTHEST = 2.5  # Deviations.


def greeks(maturity: Maturity, values: Values) -> dict[str, Doubles]:
    """Delta, gamma, vega, rho, psi and theta, from the changes of price under ``FOR_GREEKS``."""
    unit, schedule = maturity.unit, maturity.schedule
    vega, rho, psi, theta = (
        _tangent(values.changes[bump], values.slack) * unit / maturity.bump_scale
        for bump in (_VOLATILITY, _RATE, _YIELD, _TIME)
    )
    vega = np.maximum(vega, 0) / (_STRETCH * maturity.quoted_volatility + 1e-30)
    delta, gamma = _by_spot(maturity, values)
    return {
        "delta": delta,
        "gamma": gamma,
        "vega": vega * (maturity.deviation >= STILL),
        "rho": rho * schedule.years[-1] / _RATE.rate,
        "psi": psi * schedule.years[-1] / _YIELD.dividend_yield,
        "theta": theta / (_TIME.time * schedule.quiet_years),
    }


def _tangent(change: Doubles, slack: Doubles) -> Doubles:
    """The linear part of a change. Near the boundary, the slack is the square of a distance."""
    growth = np.maximum(1 + change / np.maximum(slack, 1e-30), 0)
    linear: Doubles = 2 * change / (1 + np.sqrt(growth)) * (slack > 0)
    return linear


def _by_spot(maturity: Maturity, values: Values) -> tuple[Doubles, Doubles]:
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


def band(maturity: Maturity, change: Doubles, error: float) -> tuple[Doubles, Doubles]:
    """How far each price moves if the volatility is at either end of its 90% interval.

    ``change``, under the first bump of either set, gives the slope.
    Black's formula gives the bend, which matters in the wings.
    """
    first = maturity.dates(UNCHANGED)[0]
    forward = max(first["drift_left"] - first["drops_left"], 1e-9)
    learned = maturity.volatility**2 * first["length_left"]
    # Far from the money, fat tails hold more value than Black's formula bends by.
    distances = np.minimum(abs(np.log(maturity.strikes / forward)), _FURTHEST * maturity.deviation)
    spread = math.exp(NINETY_PERCENT * error)
    factors = np.array([1, 1 + _STRETCH, 1 / spread, spread])
    deviations = np.sqrt(learned * factors**2 + first["events_left"] + 1e-200)
    # Out of the money, a call bends as the put does that is as far out.
    values = np.empty((len(factors), len(maturity)))
    put_values(np.exp(distances), deviations, values)
    stretched, fall, rise = values[1:] - values[0]
    slope = np.maximum(change, 0) / np.maximum(stretched, 1e-15) * maturity.unit
    return slope * fall, slope * rise
