"""Greeks and the error band, from small bumps on shared paths under the same exercise rules."""

import math

import numpy as np

from tickwise_pricer.closed_form import black
from tickwise_pricer.market import Floats
from tickwise_pricer.maturity import UNCHANGED, Maturity
from tickwise_pricer.schedule import Bump

_VOLATILITY = Bump(volatility=0.004)
_UP, _DOWN = Bump(spot=0.07), Bump(spot=-0.07)
_RATE, _YIELD, _TIME = Bump(rate=2e-4), Bump(dividend_yield=2e-4), Bump(time=0.01)
_NINETY_PERCENT = 1.6449
_FURTHEST = 2.5  # Deviations.

FOR_BAND = (UNCHANGED, _VOLATILITY)
FOR_GREEKS = (*FOR_BAND, _UP, _DOWN, _RATE, _YIELD, _TIME)


def greeks(maturity: Maturity, prices: Floats) -> list[Floats]:
    """Delta, gamma, vega, rho, psi and theta, from the prices under ``FOR_GREEKS``."""
    volatility, up, down, rate, dividend_yield, time = (prices[1:] - prices[0]) * maturity.unit
    step = (maturity.spot(_UP) - 1) * maturity.unit
    return [
        (up - down) / (2 * step),
        np.maximum(up + down, 0) / step**2,
        volatility / (_VOLATILITY.volatility * maturity.quoted_volatility),
        rate / _RATE.rate,
        dividend_yield / _YIELD.dividend_yield,
        time / (_TIME.time * maturity.schedule.quiet_years),
    ]


def band(maturity: Maturity, prices: Floats, error: float) -> list[Floats]:
    """How far each price moves if the volatility is at either end of its 90% interval.

    The simulation gives the slope. Black's formula gives the bend, which matters in the wings.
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
    unit_change = value(1 + _VOLATILITY.volatility) - middle
    slope = np.maximum(prices[1] - prices[0], 0) / np.maximum(unit_change, 1e-15)
    return [slope * (value(factor) - middle) * maturity.unit for factor in (1 / spread, spread)]
