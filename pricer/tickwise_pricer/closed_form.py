"""European options under Black-Scholes, with their Greeks."""

import math
from typing import NamedTuple

from tickwise_pricer.contracts import Option
from tickwise_pricer.market import Market
from tickwise_streamer.errors import InputError


class Exact(NamedTuple):
    """A value and its Greeks, in the units of an ``Estimate``."""

    price: float
    delta: float
    gamma: float
    vega: float
    rho: float
    psi: float
    theta: float


def european(option: Option, market: Market, vol: float) -> Exact:
    years, spot = option.years, market.spot
    if option.style != "european" or market.dividends or market.events:
        raise InputError("Only a European option with no dividends or events has a closed form.")
    if spot <= 0 or option.strike <= 0:
        raise InputError("Black-Scholes needs a positive spot and strike.")
    rate, dividend_yield = market.zero_rate(years), market.zero_yield(years)
    root, sign = math.sqrt(option.volatile_years), option.sign
    deviation = max(vol * root, 1e-100)
    cash, stock = option.strike * math.exp(-rate * years), spot * math.exp(-dividend_yield * years)
    d1 = (math.log(stock) - math.log(cash)) / deviation + deviation / 2
    received, paid = sign * stock * _cdf(sign * d1), sign * cash * _cdf(sign * (d1 - deviation))
    by_deviation = stock * math.exp(-d1 * d1 / 2) / math.sqrt(2 * math.pi)
    bend = by_deviation / deviation if vol * root else 0.0
    return Exact(
        price=received - paid,
        delta=received / spot,
        gamma=bend / spot / spot,
        vega=by_deviation * root,
        rho=years * paid,
        psi=-years * received,
        theta=dividend_yield * received - rate * paid - vol**2 * bend / 2,
    )


def _cdf(x: float) -> float:
    return math.erfc(-x / math.sqrt(2)) / 2
