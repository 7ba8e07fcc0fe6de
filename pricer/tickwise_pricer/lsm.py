"""Backward induction by least squares, after Longstaff and Schwartz.

Each path carries its discounted cash flow less a martingale: the gains of a hedge. The hedge
leaves the mean alone and takes out nearly all the noise, so few paths fit a good exercise rule,
and few more value it.
"""

import numpy as np
from numpy.typing import NDArray

from tickwise_learner.vector_math import f32
from tickwise_pricer.draws import REPLICATES, Singles
from tickwise_pricer.market import Floats
from tickwise_pricer.paths import Dates, Sample
from tickwise_pricer.regression import TILE, accumulate, solve
from tickwise_pricer.rule import (
    CHANCE,
    EUROPEAN,
    RULE_TERMS,
    STEADY_TERMS,
    adjust,
    decide,
    exercise,
    hedge,
    write_design,
    write_rule,
)
from tickwise_pricer.state import Setup, describe, fit_forecast, gather
from tickwise_streamer.jit import inner_kernel, kernel

_SIDE = 32  # Of the normal equations, with room for the blocks that they are summed in.


@inner_kernel
def _pay(flows: Singles, spots: Singles, sign: f32, strike: f32, discount: float) -> None:
    for i in range(TILE):
        flows[i] = flows[EUROPEAN + i] = f32(discount) * max(sign * (spots[i] - strike), f32(0))


@kernel
def fit(
    sample: Sample, spots: Singles, growth: Singles, dates: Dates, setup: Setup, forecasts: Floats,
    signs: Singles, strikes: Singles, rules: Singles, family: Singles,
) -> None:  # fmt: skip
    """Fit ``forecasts``, and a rule for each row of ``strikes``, which has one for each tile."""
    count, varies = strikes.shape[1], sample.variance.shape[1] > 1
    never = count < 0  # A literal would compile its own copy of the callee.
    terms = RULE_TERMS if varies else STEADY_TERMS
    tiles = np.zeros((count, CHANCE + TILE), f32)
    flows = np.empty((len(signs), count, 2 * TILE), f32)
    design, gram, fitted = np.zeros(_SIDE * TILE, f32), np.zeros((_SIDE, _SIDE)), np.zeros(_SIDE)
    for c in range(len(signs)):
        for t in range(count):
            _pay(flows[c, t], spots[-1, t * TILE :], signs[c], strikes[c, t], dates[-1].discount)
    for d in range(len(dates) - 2, -1, -1):
        if varies:
            fit_forecast(tiles, sample, dates, d, setup.variance, gram, forecasts[d])
        for t in range(count):
            gather(tiles[t], t * TILE, sample, dates, d, setup.variance, forecasts[d])
            spot, grown = spots[d, t * TILE :], growth[d, t * TILE :]
            describe(tiles[t], spot, grown, dates, d, setup, forecasts[d], varies)
        per_move = f32(0.1 / (dates[d].deviation + dates[d].move + 1e-4))
        # Fat tails make the hedge's fit noisy, and it changes slowly until expiry is near.
        memory = 0.8 * (1 - 2 / max(len(dates) - 2 - d, 2)) * varies
        for c in range(len(signs)):
            for t in range(count):
                hedge(tiles[t], flows[c, t], signs[c], strikes[c, t], dates, d)
                write_design(design, tiles[t], flows[c, t], strikes[c, t], family, terms, per_move)
                accumulate(gram, design, terms + 1)
            solve(gram, terms + 1, fitted)
            write_rule(rules[c], d, fitted, family, per_move, memory)
            for t in range(count):
                tile, flow, strike = tiles[t], flows[c, t], strikes[c, t]
                if varies:
                    adjust(tile, flow, strike, rules[c, d])
                decide(tile, flow, signs[c], strike, dates, d, rules[c, d], never, never)


@kernel
def value(
    sample: Sample, spots: Singles, growth: Singles, dates: Dates, setup: Setup, forecasts: Floats,
    signs: Singles, strikes: Singles, rules: Singles, pools: NDArray[np.intp], foresight: bool,
    trusted: int, stops: NDArray[np.bool_],
) -> Floats:  # fmt: skip
    """Sum each contract's value of holding, European value and exercises, by replicate.

    Flows start from the fitted value on date ``trusted``, unless that is the expiry.
    ``stops``, unless empty, records where the last contract is exercised.
    """
    varies = sample.variance.shape[1] > 1
    tile, flows = np.zeros(CHANCE + TILE, f32), np.empty((len(signs), 2 * TILE), f32)
    sums = np.zeros((len(signs), 3, REPLICATES))
    for first in range(0, spots.shape[1], TILE):
        for c in range(len(signs)):
            _pay(flows[c], spots[-1, first:], signs[c], strikes[c], dates[-1].discount)
        for d in range(min(trusted, len(dates) - 2), -1, -1):
            gather(tile, first, sample, dates, d, setup.variance, forecasts[d])
            describe(
                tile, spots[d, first:], growth[d, first:], dates, d, setup, forecasts[d], varies
            )
            for c in range(len(signs)):
                flow, sign, strike, own = flows[c], signs[c], strikes[c], rules[pools[c], d]
                hedge(tile, flow, sign, strike, dates, d)
                if varies:
                    adjust(tile, flow, strike, own)
                sums[c, 2, 0] += decide(
                    tile, flow, sign, strike, dates, d, own, foresight, d == trusted
                )
            for i in range(TILE if len(stops) else 0):
                stops[d, first + i] = tile[CHANCE + i] == 1
        for c in range(len(signs)):
            for i in range(0, 2 * TILE, REPLICATES):
                for replicate in range(REPLICATES):
                    sums[c, i // TILE, replicate] += flows[c, i + replicate]
    return sums


@kernel
def exercise_now(
    dates: Dates, signs: Singles, strikes: Singles, spot: float, hold: Floats
) -> Floats:
    """Each contract's value, and its chance of exercise before the next date."""
    date, result = dates[0], np.zeros((2, len(hold)))
    for c in range(len(hold)):
        payoff = signs[c] * (spot - strikes[c]) * date.exercisable
        carry = signs[c] * (date.spot_carry * spot + date.cash_carry * strikes[c] + date.drops)
        added = f32(0)
        if payoff > 0 and carry > 0:
            added, result[1, c] = exercise(f32(hold[c] - payoff), f32(date.between * carry))
        result[0, c] = max(hold[c] + added, payoff, 0.0)
    return result
