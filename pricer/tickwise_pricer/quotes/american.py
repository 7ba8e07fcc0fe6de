"""The American put under Black-Scholes and its inverse, for a strike of 1.

The exercise boundary solves the integral equation of Andersen, Lake and Offengenden, "High
performance American option pricing". Time is in units of the maturity, so ``interest`` and
``payout`` are the rate and the yield times the years.
"""

import math

import numpy as np

from tickwise_learner.vector_math import exp, f32, log, normal_cdf
from tickwise_pricer.arrays import Singles
from tickwise_pricer.quotes.european import implied_deviation, put_value
from tickwise_streamer.jit import inner_kernel

_NODES, _POINTS, _PRICE_POINTS = 8, 16, 64
_PRICE = _NODES * _POINTS  # Where the price's points start, after those of the nodes.
_SIZE = _PRICE + _PRICE_POINTS
# Rows of the workspace. Each point is a later moment, seen from a node or from now.
_ROOT_WAIT, _WEIGHT, _ON_CASH, _ON_STOCK, _GAP, _CASH, _STOCK, _DEPTH, _BASIS = (
    row * _SIZE for row in range(9)
)
_SETTLED = 2e-5


def workspace() -> Singles:
    return _TEMPLATE.copy()


def _template() -> Singles:
    """The square of the boundary's depth is a polynomial in the root of the time left."""
    nodes = (1 - np.cos(np.pi * np.arange(_NODES + 1) / _NODES)) / 2
    columns = []
    for root, count in [*((node, _POINTS - 1) for node in nodes[1:]), (1, _PRICE_POINTS - 1)]:
        points, weights = np.polynomial.legendre.leggauss(count)
        angles = (points + 1) * np.pi / 4
        weights = root**2 * np.sin(2 * angles) * weights * np.pi / 4
        # The last point of each group is expiry itself.
        columns.append([[*root * np.sin(angles), root], [*weights, 0], [*root * np.cos(angles), 0]])
    waits, weights, left = np.hstack(columns)
    basis = np.vander(left, _NODES + 1) @ np.linalg.inv(np.vander(nodes))
    rows = [waits, weights, *np.zeros((6, _SIZE)), *basis.T[1:]]
    return np.concatenate(rows).astype(f32)


_TEMPLATE = _template()


@inner_kernel
def _begin(work: Singles, interest: float, payout: float, deviation: float) -> None:
    """Discount each point, and guess the boundary."""
    for i in range(_SIZE):
        wait, weight = work[_ROOT_WAIT + i] * work[_ROOT_WAIT + i], work[_WEIGHT + i]
        cash, stock = f32(interest) * weight, f32(payout) * weight
        work[_ON_CASH + i] = exp(-f32(interest) * wait) * (cash if weight > 0 else f32(1))
        work[_ON_STOCK + i] = exp(-f32(payout) * wait) * (stock if weight > 0 else f32(1))
    for node in range(_NODES):
        work[_DEPTH + node] = deviation * work[_ROOT_WAIT + (node + 1) * _POINTS - 1]


@inner_kernel
def _integrands(work: Singles, drift: f32, deviation: f32, log_spot: f32, log_top: f32) -> None:
    """At each point, the discounted chances of being above the boundary."""
    for i in range(_SIZE):
        square = f32(0)
        for node in range(_NODES):
            square += work[_BASIS + node * _SIZE + i] * work[_DEPTH + node] * work[_DEPTH + node]
        work[_GAP + i] = np.sqrt(abs(square)) if work[_WEIGHT + i] > 0 else log_top
    for node in range(_NODES + _PRICE_POINTS // _POINTS):
        start = -work[_DEPTH + node] if node < _NODES else log_spot - log_top
        for i in range(_POINTS):
            work[np.uint64(_GAP + node * _POINTS + i)] += start
    for i in range(_SIZE):
        root = work[_ROOT_WAIT + i]
        width = deviation * root
        d1 = (work[_GAP + i] + drift * root * root) / width + f32(0.5) * width
        side = f32(1) if i < _PRICE else f32(-1)  # The price needs the chance of being below.
        work[_CASH + i] = work[_ON_CASH + i] * normal_cdf(side * (d1 - width))
        work[_STOCK + i] = work[_ON_STOCK + i] * normal_cdf(side * d1)


@inner_kernel
def _early_premium(
    work: Singles, spot: float, interest: float, payout: float, deviation: float
) -> float:
    """Move the boundary until it settles. NaN if the spot is then beyond it."""
    top = f32(interest / payout if payout > interest else 1.0)
    log_spot, log_top = f32(math.log(spot)), log(top)
    for _ in range(60):
        _integrands(work, f32(interest - payout), f32(deviation), log_spot, log_top)
        change = f32(0)
        for node in range(_NODES):
            cash = stock = f32(1e-30)
            for i in range(_POINTS):
                cash += work[np.uint64(_CASH + node * _POINTS + i)]
                stock += work[np.uint64(_STOCK + node * _POINTS + i)]
            depth = log(top * stock / cash) if top * stock > cash else f32(0)
            change += abs(depth - work[_DEPTH + node])
            work[_DEPTH + node] = depth
        if change < _SETTLED * deviation + 1e-6:
            break
    premium = 0.0
    for i in range(_PRICE, _SIZE - 1):
        premium += work[_CASH + i] - spot * work[_STOCK + i]
    return premium if log_spot > log_top - work[_DEPTH + _NODES - 1] else math.nan


@inner_kernel
def american_deviation(
    work: Singles, price: float, floor: float, spot: float, interest: float, payout: float
) -> float:
    """For a price between ``floor``, its value with no volatility, and 1."""
    discount, forward = math.exp(-interest), spot * math.exp(interest - payout)
    time_value = price / discount - (1 - forward if forward < 1 else 0.0)
    has_twin = price < discount  # A European put of this price, whose volatility is higher.
    high = implied_deviation(time_value, forward, 1.0) if has_twin else 20.0
    low, s, last, last_miss = 0.0, high if has_twin else 2.0, 0.0, 0.0
    _begin(work, interest, payout, s)
    # The secant method, on the root of the time value: near the boundary that is a straight line.
    for _ in range(60):
        premium = _early_premium(work, spot, interest, payout, s)
        above = discount * put_value(forward, s) + premium - floor
        miss = (math.sqrt(above) if above > 0 else 0.0) - math.sqrt(price - floor)
        low, high = (low, s) if miss > 0 else (s, high)
        guess = s - miss * (s - last) / (miss - last_miss)
        if last == 0:
            guess = s * (1 - 0.5 * miss / (miss + math.sqrt(price - floor)))
        if not (low <= guess <= high and above > 0):
            guess = (low + high) / 2
        if abs(guess - s) < 1e-5 * s:
            return guess
        for node in range(_NODES):
            work[_DEPTH + node] *= guess / s
        last, last_miss, s = s, miss, guess
    return s


@inner_kernel
def american_value(
    work: Singles, spot: float, interest: float, payout: float, deviation: float
) -> float:
    _begin(work, interest, payout, deviation)
    held = math.exp(-interest) * put_value(spot * math.exp(interest - payout), deviation)
    held += _early_premium(work, spot, interest, payout, deviation)
    return held if held > 1 - spot else 1 - spot
