"""Bermudan values by quadrature, as the truth that simulated prices are held to."""

import math
from collections.abc import Callable

import numpy as np

from tickwise_learner.mixture import Doubles
from tickwise_pricer.contracts import Option
from tickwise_pricer.market import Market

_REACH = 7  # Deviations of a step, or of the whole walk.


def on_walk(
    option: Option,
    market: Market,
    spot_at: Callable[[Doubles], Doubles],
    step: tuple[float, float],
    fineness: int = 32,
) -> float:
    """The value if the spot is a function of a walk from 0, with one normal step between dates.

    ``step`` is its mean and deviation, and ``fineness`` the grid's points to that deviation.
    """
    (mean, deviation), dates = step, option.exercise_dates or 1
    weights = np.exp(-(_grid(_REACH, fineness) ** 2) / 2)
    weights *= math.exp(-market.zero_rate(option.years) * option.years / dates) / weights.sum()
    levels = deviation * _grid(_REACH * math.sqrt(dates), fineness)  # Around the walk's mean.
    values = np.zeros_like(levels)
    for date in range(dates, 0, -1):
        exercised = option.sign * (spot_at(levels + date * mean) - option.strike)
        values = np.convolve(np.maximum(values, exercised), weights, "same")
    return float(values[len(values) // 2])


def black_scholes(option: Option, market: Market, vol: float) -> float:
    return on_walk(
        option, market, lambda walk: market.spot * np.exp(walk), log_step(option, market, vol)
    )


def log_step(option: Option, market: Market, vol: float) -> tuple[float, float]:
    """The mean and deviation of the risk-neutral log return between two exercise dates."""
    years = option.years / (option.exercise_dates or 1)
    carry = market.zero_rate(option.years) - market.zero_yield(option.years)
    return (carry - vol**2 / 2) * years, vol * math.sqrt(years)


def _grid(reach: float, fineness: int) -> Doubles:
    half = math.ceil(reach * fineness)
    return np.arange(-half, half + 1) / fineness
