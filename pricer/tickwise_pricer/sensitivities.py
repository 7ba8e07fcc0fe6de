"""Greeks and the error band, from small bumps on shared paths under the same exercise rules."""

import math

import numpy as np

from tickwise_pricer.closed_form import black
from tickwise_pricer.market import Floats
from tickwise_pricer.maturity import STILL, UNCHANGED, Maturity
from tickwise_pricer.schedule import Bump

_STRETCH = 0.004
_VOLATILITY = Bump(volatility=_STRETCH, refit=True)
_SPOT = tuple(Bump(spot=size, smooth=True) for size in (0.06, -0.06, 0))
_RATE, _YIELD = Bump(rate=1.5e-4, refit=True), Bump(dividend_yield=1.5e-4, refit=True)
_TIME = Bump(time=0.005, refit=True)
FOR_GREEKS = (_VOLATILITY, *_SPOT, _RATE, _YIELD, _TIME)
FOR_BAND = (Bump(volatility=_STRETCH),)

_NINETY_PERCENT = 1.6449
_FURTHEST = 2.5  # Deviations.


def greeks(maturity: Maturity, changes: dict[Bump, Floats]) -> list[Floats]:
    """Delta, gamma, vega, rho, psi and theta, from the changes of price under ``FOR_GREEKS``."""
    unit, schedule = maturity.unit, maturity.schedule
    up, down, middle = (changes[bump] * unit for bump in _SPOT)
    step = (maturity.spot(_SPOT[0]) - 1) * unit
    vega = (
        np.maximum(changes[_VOLATILITY], 0) * unit / (_STRETCH * maturity.quoted_volatility + 1e-30)
    )
    return [
        (up - down) / (2 * step),
        np.maximum(up + down - 2 * middle, 0) / step**2,
        vega * (maturity.deviation >= STILL),
        changes[_RATE] * unit * schedule.years[-1] / _RATE.rate,
        changes[_YIELD] * unit * schedule.years[-1] / _YIELD.dividend_yield,
        changes[_TIME] * unit / (_TIME.time * schedule.quiet_years),
    ]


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
