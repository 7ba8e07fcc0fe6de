"""Backward induction by least squares, after Longstaff and Schwartz.

Each path carries its discounted cash flow less a martingale: the gains of a hedge. The hedge
leaves the mean alone and takes out nearly all the noise, so few paths fit a good exercise rule,
and few more value it.
"""

from typing import NamedTuple

import numpy as np

from tickwise_learner.vector_math import f32
from tickwise_pricer.arrays import Doubles, Flags, Integers, Singles
from tickwise_pricer.draws import REPLICATES
from tickwise_pricer.paths import Course, Dates
from tickwise_pricer.regression import TILE, accumulate, solve
from tickwise_pricer.rule import (
    CHANCE,
    EUROPEAN,
    RULE_TERMS,
    STEADY_TERMS,
    Claim,
    adjust,
    decide,
    exercise,
    hedge,
    write_design,
    write_rule,
)
from tickwise_pricer.state import describe, fit_forecast, gather
from tickwise_streamer.jit import inner_kernel, kernel

_SIDE = 32  # Of the normal equations, with room for the blocks that they are summed in.


class Rules(NamedTuple):
    """One maturity's fitted exercise rules and hedges."""

    forecasts: Doubles
    """Of the variance to expiry, by date."""
    coefficients: Singles
    """By pool and date."""


class Book(NamedTuple):
    """Contracts by columns."""

    signs: Singles
    strikes: Singles
    pools: Integers
    """Those in one pool share a rule."""


@inner_kernel
def _pay(claim: Claim, spots: Singles, discount: float) -> None:
    flows, sign, strike = claim
    for i in range(TILE):
        flows[i] = flows[EUROPEAN + i] = f32(discount) * max(sign * (spots[i] - strike), f32(0))


@kernel
def fit(course: Course, signs: Singles, strikes: Singles, family: Singles, rules: Rules) -> None:
    """Fill ``rules``. Each pool has a sign, and a row of ``strikes`` with one for each tile."""
    dates, (forecasts, coefficients) = course.dates, rules
    count, varies = strikes.shape[1], course.sample.variance.shape[1] > 1
    never = count < 0  # A literal would compile its own copy of the callee.
    terms = RULE_TERMS if varies else STEADY_TERMS
    tiles = np.zeros((count, CHANCE + TILE), f32)
    flows = np.empty((len(signs), count, 2 * TILE), f32)
    design, gram, fitted = np.zeros(_SIDE * TILE, f32), np.zeros((_SIDE, _SIDE)), np.zeros(_SIDE)
    for c in range(len(signs)):
        for t in range(count):
            claim = Claim(flows[c, t], signs[c], strikes[c, t])
            _pay(claim, course.spots[-1, t * TILE :], dates[-1].discount)
    for d in range(len(dates) - 2, -1, -1):
        if varies:
            fit_forecast(tiles, course, d, gram, forecasts[d])
        for t in range(count):
            gather(tiles[t], course, t * TILE, d, forecasts[d])
            describe(tiles[t], course, t * TILE, d, forecasts[d])
        per_move = f32(0.1 / (dates[d].deviation + dates[d].move + 1e-4))
        # Fat tails make the hedge's fit noisy, and it changes slowly until expiry is near.
        memory = 0.8 * (1 - 2 / max(len(dates) - 2 - d, 2)) * varies
        for c in range(len(signs)):
            for t in range(count):
                claim = Claim(flows[c, t], signs[c], strikes[c, t])
                hedge(tiles[t], claim, dates, d)
                write_design(design, tiles[t], claim, family, terms, per_move)
                accumulate(gram, design, terms + 1)
            solve(gram, terms + 1, fitted)
            write_rule(coefficients[c], d, fitted, family, per_move, memory)
            for t in range(count):
                claim = Claim(flows[c, t], signs[c], strikes[c, t])
                if varies:
                    adjust(tiles[t], claim, coefficients[c, d])
                decide(tiles[t], claim, dates, d, coefficients[c, d], never, never)


@kernel
def value(
    course: Course, book: Book, rules: Rules, foresight: bool, trusted: int, stops: Flags
) -> Doubles:
    """Sum each contract's value of holding, European value and exercises, by replicate.

    Flows start from the fitted value on date ``trusted``, unless that is the expiry.
    ``stops``, unless empty, records where the last contract is exercised.
    """
    dates, (signs, strikes, pools) = course.dates, book
    varies = course.sample.variance.shape[1] > 1
    tile, flows = np.zeros(CHANCE + TILE, f32), np.empty((len(signs), 2 * TILE), f32)
    sums = np.zeros((len(signs), 3, REPLICATES))
    for first in range(0, course.spots.shape[1], TILE):
        for c in range(len(signs)):
            claim = Claim(flows[c], signs[c], strikes[c])
            _pay(claim, course.spots[-1, first:], dates[-1].discount)
        for d in range(min(trusted, len(dates) - 2), -1, -1):
            gather(tile, course, first, d, rules.forecasts[d])
            describe(tile, course, first, d, rules.forecasts[d])
            for c in range(len(signs)):
                claim, rule = Claim(flows[c], signs[c], strikes[c]), rules.coefficients[pools[c], d]
                hedge(tile, claim, dates, d)
                if varies:
                    adjust(tile, claim, rule)
                sums[c, 2, 0] += decide(tile, claim, dates, d, rule, foresight, d == trusted)
            for i in range(TILE if len(stops) else 0):
                stops[d, first + i] = tile[CHANCE + i] == 1
        for c in range(len(signs)):
            for i in range(0, 2 * TILE, REPLICATES):
                for replicate in range(REPLICATES):
                    sums[c, i // TILE, replicate] += flows[c, i + replicate]
    return sums


@kernel
def exercise_now(dates: Dates, book: Book, spot: float, hold: Doubles) -> Doubles:
    """Each contract's value, and its chance of exercise before the next date."""
    (signs, strikes, _), date, result = book, dates[0], np.zeros((2, len(hold)))
    for c in range(len(hold)):
        payoff = signs[c] * (spot - strikes[c]) * date.exercisable
        carry = signs[c] * (date.spot_carry * spot + date.cash_carry * strikes[c] + date.drops)
        added = f32(0)
        if payoff > 0 and carry > 0:
            added, result[1, c] = exercise(f32(hold[c] - payoff), f32(date.between * carry))
        result[0, c] = max(hold[c] + added, payoff, 0.0)
    return result
