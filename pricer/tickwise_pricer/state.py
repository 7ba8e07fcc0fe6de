"""What all strikes share on a date: each path's state, and the martingale moves that follow."""

import numpy as np

from tickwise_learner.vector_math import f32, log
from tickwise_pricer.arrays import Doubles, Singles
from tickwise_pricer.paths import Course
from tickwise_pricer.regression import TILE, accumulate, solve
from tickwise_streamer.jit import inlined, inner_kernel

# Rows of a tile. These are known on the date; LEVEL and SLOPE are of the variance forecast.
SPOT, LOG_SPOT, FORWARD, LOG_FORWARD, DEVIATION, PER_DEVIATION, LEVEL, SLOPE = (
    row * TILE for row in range(8)
)
# These have mean zero: what a unit of delta, gamma, vega and vanna would gain by the next date.
DELTA, GAMMA, VEGA, VANNA = (row * TILE for row in range(8, 12))
# These forecast the variance to expiry, from the state and from two kinds of news.
_ONE, _VARIANCE, _OUTLOOK, _NEWS = (row * TILE for row in range(12, 16))
_LEFT, _REALISED = 17 * TILE, 18 * TILE
ROWS = 19
# A forecast's coefficients, and last the mean of what it forecasts.
_BASE, _BY_VARIANCE, _BY_OUTLOOK, _BY_SIZE, _BY_SIGN, MEAN, FORECAST_TERMS = range(7)
_FADING = 0.03  # News counts for less where the variance is many times the usual: it will not last.


@inner_kernel
def gather(tile: Singles, course: Course, first: int, d: int, forecast: Doubles) -> None:
    """Sum the steps from date ``d`` to the next, and the news in them as ``forecast`` weighs it."""
    lengths, normals, _, shock, variance, outlook, news = course.sample
    date, unit = course.dates[d], course.setup.variance
    events, move, varies = normals[date.event, first:], f32(date.move), variance.shape[1] > 1
    for i in range(TILE):
        tile[DELTA + i], tile[_REALISED + i] = move * events[i], move * move
    if varies:
        known = min(date.step, len(variance) - 1)
        now, slow = variance[known, first:], outlook[known, first:]
        for i in range(TILE):
            tile[_ONE + i], tile[VEGA + i], tile[VANNA + i] = 1, 0, 0
            tile[_VARIANCE + i], tile[_OUTLOOK + i] = now[i] / f32(unit), slow[i] / f32(unit)
    for step in range(date.step, course.dates[d + 1].step):
        shocks, length = shock[step, first:], f32(lengths[step] * date.stretch**2)
        if not varies:
            square = variance[step, 0] * length
            for i in range(TILE):
                tile[DELTA + i] += np.sqrt(square) * shocks[i]
                tile[_REALISED + i] += square
            continue
        now, own_news, fading = variance[step, first:], len(news) > 0, f32(_FADING / unit)
        surprises = news[step, first:] if own_news else shocks
        share = lengths[step] / date.length / unit
        by_size, by_sign = f32(share * forecast[_BY_SIZE]), f32(share * forecast[_BY_SIGN])
        for i in range(TILE):
            z, v = shocks[i], now[i]
            size = surprises[i] if own_news else v * (z * z - f32(1))
            revision = (by_size * size + by_sign * v * z) / (f32(1) + fading * v)
            change = np.sqrt(v * length) * z
            tile[VANNA + i] += tile[DELTA + i] * revision + tile[VEGA + i] * change
            tile[VEGA + i] += revision
            tile[DELTA + i] += change
            tile[_REALISED + i] += v * length


@inner_kernel
def fit_forecast(tiles: Singles, course: Course, d: int, gram: Doubles, forecast: Doubles) -> None:
    """Regress the variance to expiry on the state and the news, given the next date's fit."""
    date, unit = course.dates[d], course.setup.variance
    mean, event = 0.0, f32(date.move**2)
    for t in range(len(tiles)):
        tile = tiles[t]
        for kind in range(2):
            forecast[_BY_SIZE], forecast[_BY_SIGN] = kind == 0, kind == 1
            gather(tile, course, t * TILE, d, forecast)
            news = tile[_NEWS + kind * TILE :]
            for i in range(TILE):
                news[i] = tile[VEGA + i]
        for i in range(TILE):
            tile[_LEFT + i] += (tile[_REALISED + i] - event) / f32(unit * date.stretch**2)
            mean += tile[_LEFT + i]
        accumulate(gram, tile[_ONE:], FORECAST_TERMS)
    solve(gram, FORECAST_TERMS, forecast)
    forecast[MEAN] = mean / (len(tiles) * TILE)


@inlined
def _contrast(a: f32, b: f32) -> f32:
    return (a - b) / (a + b + f32(1e-20))


@inner_kernel
def describe(tile: Singles, course: Course, first: int, d: int, forecast: Doubles) -> None:
    """Fill the rows that contracts read, once ``gather`` has run."""
    date, setup, mean = course.dates[d], course.setup, f32(forecast[MEAN])
    spots, growth = course.spots[d, first:], course.growth[d, first:]
    scale, events = f32(setup.variance * date.stretch_left), f32(date.events_left + 1e-12)
    by_growth, by_shock = f32(setup.by_growth), f32(setup.by_shock)
    for i in range(TILE):
        tile[DEVIATION + i] = mean
    if course.sample.variance.shape[1] > 1:
        base = f32(forecast[_BASE])
        by_variance, by_outlook = f32(forecast[_BY_VARIANCE]), f32(forecast[_BY_OUTLOOK])
        for i in range(TILE):
            left = base + by_variance * tile[_VARIANCE + i] + by_outlook * tile[_OUTLOOK + i]
            tile[DEVIATION + i] = tile[_LEFT + i] = left = max(left, f32(0.05) * mean)
            tile[LEVEL + i] = _contrast(left, mean)
            tile[SLOPE + i] = _contrast(tile[_VARIANCE + i] * f32(date.length_left), left)
            inverse = f32(1) / np.sqrt(scale * left + events)
            tile[VEGA + i] *= scale * inverse
            tile[VANNA + i] *= scale * inverse * inverse
    to_expiry, dividends = f32(date.drift_left), f32(date.drops_left)
    for i in range(TILE):
        tile[SPOT + i] = spot = spots[i]
        tile[FORWARD + i] = forward = max(spot * to_expiry - dividends, f32(1e-9))
        tile[LOG_SPOT + i], tile[LOG_FORWARD + i] = log(spot), log(forward)
        tile[DEVIATION + i] = deviation = np.sqrt(scale * tile[DEVIATION + i] + events)
        tile[PER_DEVIATION + i] = inverse = f32(1) / deviation
        shocks = tile[DELTA + i]
        tile[DELTA + i] = spot * (by_growth * (growth[i] - f32(1)) + by_shock * shocks)
        tile[GAMMA + i] = (by_growth + by_shock) * (shocks**2 - tile[_REALISED + i]) * inverse
