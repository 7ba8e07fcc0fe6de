"""One contract on one date, a tile of paths at a time. Prices are in units of the first spot.

The value of holding is Black's formula, at the variance forecast to expiry, plus a regression.
The hedge is Black's too, plus a regression. The regressions are polynomials in y, a bounded
measure of moneyness, times the state or times the hedges' gains.
"""

from typing import NamedTuple

import numpy as np

from tickwise_learner.vector_math import clip, exp, f32, log, mills_ratio
from tickwise_pricer.arrays import Doubles, Singles
from tickwise_pricer.paths import Dates
from tickwise_pricer.regression import TERMS, TILE
from tickwise_pricer.state import (
    DELTA,
    DEVIATION,
    FORWARD,
    GAMMA,
    LEVEL,
    LOG_FORWARD,
    LOG_SPOT,
    PER_DEVIATION,
    ROWS,
    SLOPE,
    SPOT,
    VANNA,
    VEGA,
)
from tickwise_streamer.jit import inlined, inner_kernel

_CENTRE, _WIDTH = f32(0.7), f32(4)  # Of y, in deviations into the money, and in their square.
# Where each polynomial's coefficients begin. Those from _LEVEL on need a variance that varies.
STARTS = tuple(np.cumsum([0, TERMS, 5, 3, 3, 3, 3, 3]).tolist())
_VALUE, _DELTA, _GAMMA, _LEVEL, _SLOPE, _VEGA, _VANNA, RULE_TERMS = STARTS
STEADY_TERMS = _LEVEL
# More rows of a tile: the value of holding, Black's delta, y, and the chance of exercise.
_HOLD, _BLACK_DELTA, _Y, CHANCE = ((ROWS + row) * TILE for row in range(4))
EUROPEAN = TILE
"""Where the flows of the European twin begin."""


class Claim(NamedTuple):
    """A contract on a tile of paths."""

    flows: Singles
    """Each path's discounted cash flow less its hedge's gains; then the European twin's."""
    sign: f32
    strike: f32


@inlined
def exercise(gap: f32, carry: f32) -> tuple[f32, f32]:
    """What the right to exercise adds to holding, and the chance that it is used.

    ``gap`` is the value of holding to the next date, less the payoff. ``carry`` is what waiting
    that long costs, or 0 if there is no exercise in between. Near the boundary, smooth pasting
    makes the American value the payoff plus carry·u², at u deviations of a step away, so that
    gap = carry·(E[(u + Z)₊²] - 1). The cubic fits that curve, and removes the bias of the grid.
    """
    y = min(gap / (carry + f32(1e-20)) + f32(0.5), f32(1e4))
    share = f32(1) / (f32(1) + y * (f32(2) + y * (f32(0.82) + y * f32(0.39))))
    chance = share * share * (f32(1) + y * (f32(0.82) + y * f32(0.585)))
    return (f32(0.5) * carry * share, chance) if y > 0 else (-gap, f32(1))


@inlined
def _polynomial(rule: Singles, start: int, end: int, y: f32) -> f32:
    value: f32 = rule[end - 1]
    for k in range(end - 2, start - 1, -1):
        value = value * y + rule[k]
    return value


@inner_kernel
def hedge(tile: Singles, claim: Claim, dates: Dates, d: int) -> None:
    """Take the gains of Black's hedge from the cash flows, and place each path for the rule."""
    flows, sign, strike = claim
    date, log_strike, discount = dates[d], log(strike), f32(dates[-1].discount)
    exposure, pull = discount * sign * f32(date.drift_left), f32(max(-sign * date.pull, 0))
    # Waiting may cost nothing until well into the money. Then y looks that way, if it is near.
    ratio = f32(date.break_even)
    further = sign * log(ratio) / f32(date.deviation_left + 1e-9) if ratio > 0 else f32(0)
    further = clip(further, f32(0), f32(20))
    centre = _CENTRE + f32(0.8) * further * exp(-further * further / f32(12))
    # Three short loops run faster than one long one. Two rows hold d1 and its density meanwhile.
    for i in range(TILE):
        d1 = (tile[LOG_FORWARD + i] - log_strike) * tile[PER_DEVIATION + i]
        tile[_Y + i] = d1 = sign * (d1 + f32(0.5) * tile[DEVIATION + i])
        tile[CHANCE + i] = f32(0.3989422804) * exp(max(f32(-0.5) * d1 * d1, f32(-30)))
    for i in range(TILE):
        forward, d1, density = tile[FORWARD + i], tile[_Y + i], tile[CHANCE + i]
        d2 = d1 - sign * tile[DEVIATION + i]
        beyond1, beyond2 = density * mills_ratio(d1), density * forward * mills_ratio(d2)
        received = f32(1) - beyond1 if d1 > 0 else beyond1
        paid = strike - beyond2 if d2 > 0 else beyond2
        tile[_HOLD + i] = discount * sign * (forward * received - paid)
        tile[_BLACK_DELTA + i] = delta = exposure * received
        curvature = f32(0.5) * discount * forward * density
        gain = delta * tile[DELTA + i] + curvature * (tile[GAMMA + i] + tile[VEGA + i])
        flows[i] -= gain
        flows[EUROPEAN + i] -= gain
    for i in range(TILE):
        zoom = tile[PER_DEVIATION + i] * (f32(1) + pull * tile[PER_DEVIATION + i])
        depth = sign * (tile[LOG_SPOT + i] - log_strike) * zoom
        u = clip(depth, f32(-1e3), f32(1e3)) - centre
        tile[_Y + i] = u / np.sqrt(u * u + _WIDTH)


@inner_kernel
def write_design(
    design: Singles, tile: Singles, claim: Claim, family: Singles, terms: int, per_move: f32
) -> None:
    """A row for each of the rule's terms, and then the target. ``per_move`` scales the hedges."""
    (flows, _, strike), target = claim, design[terms * TILE :]
    for i in range(TILE):
        y, size = tile[_Y + i], tile[SPOT + i] + strike
        # Paths count for less out of the money, and where the variance is high.
        weight = clip(f32(1.5) + f32(2) * y, f32(0.5), f32(1))
        weight *= min(f32(1), f32(1) - tile[LEVEL + i])
        term, previous = weight, f32(0)
        for k in range(TERMS):
            design[k * TILE + i] = term
            factor = family[k, TERMS] * y + family[k, TERMS + 1]
            term, previous = factor * term - family[k, TERMS + 2] * previous, term
        bell = f32(1) - y * y
        near = per_move * bell * bell
        for k in range(_GAMMA - _DELTA):
            design[(_DELTA + k) * TILE + i] = (
                design[k * TILE + i] * per_move * tile[DELTA + i] / size
            )
        for k in range(_LEVEL - _GAMMA):
            design[(_GAMMA + k) * TILE + i] = design[k * TILE + i] * near * tile[GAMMA + i]
        design[RULE_TERMS * TILE + i] = weight * (flows[i] - tile[_HOLD + i]) / size
    for i in range(TILE if terms > STEADY_TERMS else 0):
        bell = f32(1) - tile[_Y + i] ** 2
        for k in range(3):
            term = design[k * TILE + i] * bell
            design[(_LEVEL + k) * TILE + i] = term * tile[LEVEL + i]
            design[(_SLOPE + k) * TILE + i] = term * tile[SLOPE + i]
            design[(_VEGA + k) * TILE + i] = term * per_move * bell * tile[VEGA + i]
            design[(_VANNA + k) * TILE + i] = term * per_move * bell * tile[VANNA + i]
    for i in range(TILE if terms == STEADY_TERMS else 0):
        target[i] = design[RULE_TERMS * TILE + i]


@inner_kernel
def write_rule(
    rules: Singles, d: int, fitted: Doubles, family: Singles, per_move: f32, memory: float
) -> None:
    """Turn the fit into coefficients of powers of y. Hedges keep ``memory`` of the next date's."""
    for group in range(len(STARTS) - 1):
        start, end = STARTS[group], STARTS[group + 1]
        for power in range(end - start):
            total = 0.0
            for k in range(power, end - start):
                total += fitted[start + k] * family[k, power]
            if start not in (_VALUE, _LEVEL, _SLOPE):
                total = (1 - memory) * per_move * total + memory * rules[d + 1, start + power]
            rules[d, start + power] = total


@inner_kernel
def adjust(tile: Singles, claim: Claim, rule: Singles) -> None:
    """Apply the terms that a varying variance adds to the rule."""
    flows, _, strike = claim
    for i in range(TILE):
        y = tile[_Y + i]
        bell = f32(1) - y * y
        size = (tile[SPOT + i] + strike) * bell
        level = _polynomial(rule, _LEVEL, _SLOPE, y) * tile[LEVEL + i]
        tile[_HOLD + i] += size * (level + _polynomial(rule, _SLOPE, _VEGA, y) * tile[SLOPE + i])
        gain = _polynomial(rule, _VEGA, _VANNA, y) * tile[VEGA + i]
        flows[i] -= (
            size * bell * (gain + _polynomial(rule, _VANNA, RULE_TERMS, y) * tile[VANNA + i])
        )


@inner_kernel
def decide(
    tile: Singles, claim: Claim, dates: Dates, d: int, rule: Singles, foresight: bool, trusted: bool
) -> f32:
    """Take the gains of the rule's own hedge from the cash flows. Exercise, and say how often.

    With ``foresight`` the flow stands for the value of holding, and if ``trusted`` the reverse.
    """
    (flows, sign, strike), date, exercised = claim, dates[d], f32(0)
    discount = sign * f32(date.discount * (date.exercisable and d > 0))
    by_spot, fixed = sign * f32(date.spot_carry), sign * f32(date.cash_carry * strike + date.drops)
    between, reach = f32(date.between), f32(2 * date.deviation)
    for i in range(TILE):
        spot, y = tile[SPOT + i], tile[_Y + i]
        size, bell, delta = spot + strike, f32(1) - y * y, _polynomial(rule, _DELTA, _GAMMA, y)
        gamma = size * bell * bell * _polynomial(rule, _GAMMA, _LEVEL, y)
        flow = flows[i] - delta * tile[DELTA + i] - gamma * tile[GAMMA + i]
        hold = tile[_HOLD + i] + size * _polynomial(rule, _VALUE, _DELTA, y)
        hold, flow = hold + f32(foresight) * (flow - hold), hold if trusted else flow
        payoff, carry = discount * (spot - strike), by_spot * spot + fixed
        # Where the gap hardly moves with the spot, as before a dividend, no boundary is near.
        swing = reach * spot * abs(tile[_BLACK_DELTA + i] + delta - discount)
        added, chance = exercise(hold - payoff, min(between * carry, swing))
        worthwhile = (payoff > 0) & (carry > 0)
        flows[i] = flow + added + chance * (hold - flow) if worthwhile else flow
        tile[CHANCE + i] = chance = chance if worthwhile else f32(0)
        exercised += chance
    return exercised
