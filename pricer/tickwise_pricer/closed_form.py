"""Black's formula, and European options under Black-Scholes."""

import math
from typing import NamedTuple

import numpy as np

from tickwise_pricer.contracts import Option
from tickwise_pricer.market import Floats, Market
from tickwise_streamer.errors import InputError

_erfc = np.vectorize(math.erfc, otypes=[float])  # Importing scipy.special would slow every start.


class Exact(NamedTuple):
    """A value and its Greeks, in the units of an ``Estimate``."""

    price: float
    delta: float
    gamma: float
    vega: float
    rho: float
    psi: float
    theta: float


def black(sign: Floats, forward: float, strike: Floats, deviation: float) -> Floats:
    """The undiscounted value, and its slopes in the forward, the strike and the deviation."""
    deviation = max(deviation, 1e-100)
    d1 = np.log(forward / strike) / deviation + deviation / 2
    by_forward, paid = sign * _erfc(-sign * np.array([d1, d1 - deviation]) / math.sqrt(2)) / 2
    by_deviation = forward * np.exp(-d1 * d1 / 2) / math.sqrt(2 * math.pi)
    return np.array([forward * by_forward - strike * paid, by_forward, -paid, by_deviation])


def european(option: Option, market: Market, vol: float) -> Exact:
    years, spot = option.years, market.spot
    if option.style != "european" or market.dividends or market.events:
        raise InputError("Only a European option with no dividends or events has a closed form.")
    if spot <= 0 or option.strike <= 0:
        raise InputError("Black-Scholes needs a positive spot and strike.")
    rate, dividend_yield = market.zero_rate(years), market.zero_yield(years)
    trading_years = years if option.trading_years is None else option.trading_years
    discount, growth = math.exp(-rate * years), math.exp((rate - dividend_yield) * years)
    deviation = vol * math.sqrt(trading_years)
    values = discount * black(
        np.array(option.sign), spot * growth, np.array(option.strike), deviation
    )
    price, by_forward, by_strike, by_deviation = values.tolist()
    delta = by_forward * growth
    gamma = by_deviation / (spot**2 * deviation) if deviation else 0.0
    theta = rate * price - (rate - dividend_yield) * spot * delta
    return Exact(
        price,
        delta,
        gamma,
        vega=by_deviation * math.sqrt(trading_years),
        rho=-years * option.strike * by_strike,
        psi=-years * spot * delta,
        theta=theta - (vol * spot) ** 2 * gamma / 2,
    )
