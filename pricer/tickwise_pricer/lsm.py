"""Backward induction by least squares, after Longstaff and Schwartz.

Each path carries its discounted cash flow less a martingale: the gains of a hedge. The hedge
leaves the mean alone and takes out nearly all the noise, so few paths fit a good exercise rule.
The value of holding is Black's formula, at the variance forecast to expiry, plus a regression;
the hedge is the slope and curvature of that sum. Prices are in units of the first spot.
"""

import numpy as np
from numpy.typing import NDArray

from tickwise_learner.vector_math import clip, exp, f32
from tickwise_pricer.draws import REPLICATES, Singles
from tickwise_pricer.market import Floats
from tickwise_pricer.paths import Dates
from tickwise_pricer.regression import TERMS, TILE, accumulate, solve
from tickwise_pricer.state import (
    DEVIATION,
    FORWARD,
    LEVEL,
    LOG_FORWARD,
    LOG_SPOT,
    PER_DEVIATION,
    RETURN,
    REVISION,
    ROWS,
    SLOPE,
    SPOT,
    SQUARE,
    ZOOM,
    describe,
    fit_forecast,
    gather,
)
from tickwise_streamer.jit import inlined, kernel

RULE_TERMS = TERMS + 6
# A contract's rows of a tile: Black's value, the regression's variable, what multiplies its
# polynomial's slope and curvature in the hedge, and where the rule exercises.
_BLACK, _Y, _BY_SLOPE, _BY_CURVE, _STOPS = ((ROWS + row) * TILE for row in range(5))
_EUROPEAN = TILE
import os
CENTRE, WIDTH, OTM = (float(os.environ.get(k, v)) for k, v in (("CENTRE", 0.7), ("WIDTH", 3.0), ("OTM", 0.3)))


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
def _mills(x: f32) -> f32:
    """The normal tail beyond ``x`` over the density there: Abramowitz and Stegun, 26.2.17."""
    t = f32(1) / (f32(1) + f32(0.2316419) * abs(x))
    tail = f32(1.781477937) + t * (f32(-1.821255978) + t * f32(1.330274429))
    return t * (f32(0.319381530) + t * (f32(-0.356563782) + t * tail))


@kernel
def _hedge(tile: Singles, flows: Singles, sign: f32, strike: f32, dates: Dates, d: int) -> None:
    """Take the gains of Black's hedge from the cash flows, and place each path for the rule."""
    log_strike, discount = np.log(strike), f32(dates[-1].discount)
    exposure = discount * sign * f32(dates[d].drift_left)
    for i in range(TILE):
        forward, inverse = tile[FORWARD + i], tile[PER_DEVIATION + i]
        d1 = sign * ((tile[LOG_FORWARD + i] - log_strike) * inverse + f32(0.5) * tile[DEVIATION + i])
        d2 = d1 - sign * tile[DEVIATION + i]
        density = f32(0.3989422804) * exp(max(f32(-0.5) * d1 * d1, f32(-30)))
        beyond1, beyond2 = density * _mills(d1), density * forward * _mills(d2)
        delta = f32(1) - beyond1 if d1 > 0 else beyond1
        paid = strike - beyond2 if d2 > 0 else beyond2
        tile[_BLACK + i] = discount * sign * (forward * delta - paid)
        spot, move = tile[SPOT + i], tile[RETURN + i]
        square, revision = tile[SQUARE + i], tile[REVISION + i]
        gain = exposure * delta * spot * move
        gain += f32(0.5) * discount * forward * density * inverse * (square + revision)
        flows[i] -= gain
        flows[_EUROPEAN + i] -= gain

        zoom = sign * tile[ZOOM + i]
        depth = (tile[LOG_SPOT + i] - log_strike) * zoom
        u = clip(depth, f32(-1e3), f32(1e3)) - f32(CENTRE)
        root = f32(1) / np.sqrt(u * u + f32(WIDTH))
        tile[_Y + i] = y = u * root
        rise, size = f32(WIDTH) * root * root * root, spot + strike
        shift = zoom * (move - f32(0.5) * square) - f32(0.5) * depth * revision * inverse * inverse
        spread = f32(0.5) * zoom * zoom * square * rise
        tile[_BY_SLOPE + i] = (
            size * (rise * shift - f32(3) * y * root * spread) + spot * rise * zoom * square
        )
        tile[_BY_CURVE + i] = size * rise * spread


@kernel
def _design(
    design: Singles, tile: Singles, flows: Singles, strike: f32, family: Singles, size: int
) -> None:
    """Write the regression's rows. Each term comes with the gain of hedging it."""
    target = design[(size - 1) * TILE :]
    for i in range(TILE):
        spot, y = tile[SPOT + i], tile[_Y + i]
        weight = clip(f32(1.5) + f32(2) * y, f32(OTM), f32(1)) / (spot + strike)
        by_value = weight * (spot + strike + spot * tile[RETURN + i])
        by_slope, by_curve = weight * tile[_BY_SLOPE + i], weight * tile[_BY_CURVE + i]
        # The recurrence holds for the term, for its slope's part and for its curvature's part.
        term, slope, curve = by_value, by_slope, f32(2) * by_curve
        old_term = old_slope = old_curve = f32(0)
        for k in range(TERMS):
            design[k * TILE + i] = term
            a, c = family[k, TERMS], family[k, TERMS + 2]
            factor = a * y + family[k, TERMS + 1]
            term, old_term = factor * term + a * slope - c * old_term, term
            slope, old_slope = factor * slope + a * curve - c * old_slope, slope
            curve, old_curve = factor * curve - c * old_curve, curve
        design[RULE_TERMS * TILE + i] = weight * (flows[i] - tile[_BLACK + i])
        bell = weight * (spot + strike) * (f32(1) - y * y)
        level, tilt = bell * tile[LEVEL + i], bell * tile[SLOPE + i]
        for k in range(3):
            design[(TERMS + k) * TILE + i], design[(TERMS + 3 + k) * TILE + i] = level, tilt
            level, tilt = level * y, tilt * y
    for i in range(TILE):
        target[i] = design[RULE_TERMS * TILE + i]


@kernel
def _decide(
    tile: Singles, flows: Singles, sign: f32, strike: f32, dates: Dates, d: int, rule: Singles,
    foresight: bool,
) -> f32:  # fmt: skip
    """Take the gains of the rule's own hedge from the cash flows. Exercise, and say how often."""
    date = dates[d]
    discount = sign * f32(date.discount * (date.exercisable and d > 0))
    by_spot, fixed = sign * f32(date.spot_carry), sign * f32(date.cash_carry * strike + date.drops)
    between, exercised = f32(date.between), f32(0)
    for i in range(TILE):
        spot, y = tile[SPOT + i], tile[_Y + i]
        value, slope, curve = rule[TERMS - 1], f32(0), f32(0)
        for k in range(TERMS - 2, -1, -1):
            value, slope, curve = value * y + rule[k], slope * y + value, curve * y + slope
        gain = value * spot * tile[RETURN + i] + slope * tile[_BY_SLOPE + i]
        flow = flows[i] - gain - f32(2) * curve * tile[_BY_CURVE + i]
        level = rule[TERMS] + y * (rule[TERMS + 1] + y * rule[TERMS + 2])
        tilt = rule[TERMS + 3] + y * (rule[TERMS + 4] + y * rule[TERMS + 5])
        value += (f32(1) - y * y) * (level * tile[LEVEL + i] + tilt * tile[SLOPE + i])
        hold = flow if foresight else tile[_BLACK + i] + (spot + strike) * value
        payoff, carry = discount * (spot - strike), by_spot * spot + fixed
        added, chance = exercise(hold - payoff, between * carry)
        worthwhile = (payoff > 0) & (carry > 0)
        flows[i] = flow + added + chance * (hold - flow) if worthwhile else flow
        tile[_STOPS + i] = chance = chance if worthwhile else f32(0)
        exercised += chance
    return exercised


@kernel
def roll_back(
    dates: Dates, signs: Singles, strikes: Singles, spots: Singles, growth: Singles,
    lengths: Floats, shock: Singles, variance: Singles, outlook: Singles, news: Singles,
    normals: Singles, hedging: tuple[float, float], unit: float, forecasts: Floats, rules: Singles,
    family: Singles, foresight: bool, stops: NDArray[np.bool_],
) -> Floats:  # fmt: skip
    """Sum each contract's value of holding, European value and exercises, by replicate.

    Given a ``family`` of polynomials, it fits ``forecasts`` and ``rules`` on the way. With
    ``foresight`` each path exercises as best suits it, which gives Rogers's upper bound.
    ``stops``, unless empty, records where the last contract is exercised.
    """
    fitting, varies = len(family) > 0, variance.shape[1] > 1
    together = spots.shape[1] // TILE if fitting else 1
    size = (RULE_TERMS if varies else TERMS) + 1
    tiles = np.zeros((together, _STOPS + TILE), f32)
    flows = np.empty((len(strikes), together, 2 * TILE), f32)
    design, gram, fitted = np.zeros(16 * TILE, f32), np.zeros((16, 16)), np.zeros(RULE_TERMS)
    sums = np.zeros((len(strikes), 3, REPLICATES))
    for start in range(0, spots.shape[1], together * TILE):
        for c in range(len(strikes)):
            for t in range(together):
                last, discount = spots[-1, start + t * TILE :], f32(dates[-1].discount)
                for i in range(TILE):
                    payoff = discount * max(signs[c] * (last[i] - strikes[c]), f32(0))
                    flows[c, t, i] = flows[c, t, _EUROPEAN + i] = payoff
        for d in range(len(dates) - 2, -1, -1):
            for t in range(together):
                first = start + t * TILE
                gather(tiles[t], first, dates, d, lengths, shock, variance, outlook, news, normals, unit)
            if fitting and varies:
                fit_forecast(tiles, dates, d, unit, gram, forecasts[d])
            for t in range(together):
                first = start + t * TILE
                spot, grown = spots[d, first:], growth[d, first:]
                describe(tiles[t], spot, grown, dates, d, unit, forecasts[d], varies, *hedging)
            for c in range(len(strikes)):
                sign, strike, rule = signs[c], strikes[c], rules[c, d]
                for t in range(together):
                    _hedge(tiles[t], flows[c, t], sign, strike, dates, d)
                    if fitting:
                        _design(design, tiles[t], flows[c, t], strike, family, size)
                        accumulate(gram, design, size)
                if fitting:
                    solve(gram, size, fitted)
                    for k in range(RULE_TERMS):
                        total = fitted[k] if k >= TERMS else 0.0
                        for j in range(k, TERMS):
                            total += fitted[j] * family[j, k]
                        rule[k] = total
                for t in range(together):
                    sums[c, 2, 0] += _decide(
                        tiles[t], flows[c, t], sign, strike, dates, d, rule, foresight
                    )
            for i in range(TILE if len(stops) else 0):
                stops[d, start + i] = tiles[0, _STOPS + i] == 1
        for c in range(len(strikes)):
            for i in range(0, 2 * TILE, REPLICATES):
                for replicate in range(REPLICATES):
                    sums[c, i // TILE, replicate] += flows[c, 0, i + replicate]
    return sums


@kernel
def exercise_now(dates: Dates, signs: Singles, strikes: Singles, spot: float, hold: Floats) -> Floats:
    """Each contract's value, and its chance of exercise before the next date."""
    date, result = dates[0], np.zeros((2, len(hold)))
    for c in range(len(hold)):
        payoff = signs[c] * (spot - strikes[c]) * date.exercisable
        carry = signs[c] * (date.spot_carry * spot + date.cash_carry * strikes[c] + date.drops)
        added = 0.0
        if payoff > 0 and carry > 0:
            added, result[1, c] = exercise(f32(hold[c] - payoff), f32(date.between * carry))
        result[0, c] = max(hold[c] + added, payoff, 0.0)
    return result
