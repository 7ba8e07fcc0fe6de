"""What all strikes share on a date: each path's state, and the martingale moves that follow."""

import numpy as np

from tickwise_learner.vector_math import f32, log
from tickwise_pricer.draws import Singles
from tickwise_pricer.market import Floats
from tickwise_pricer.paths import Dates
from tickwise_pricer.regression import TILE, accumulate, solve
from tickwise_streamer.jit import inlined, kernel

# Rows of a tile. These are known on the date:
SPOT, LOG_SPOT, FORWARD, LOG_FORWARD, DEVIATION, PER_DEVIATION, ZOOM, LEVEL, SLOPE = (
    row * TILE for row in range(9)
)
# These have mean zero: the spot's return, its square, and the change in the variance to expiry.
RETURN, SQUARE, REVISION = (row * TILE for row in range(9, 12))
# These forecast the variance to expiry, which is the last.
_ONE, _VARIANCE, _OUTLOOK, _NEWS, _TILT, _LEFT = (row * TILE for row in range(12, 18))
_REALISED = 18 * TILE
ROWS = 20
FORECAST_TERMS = 6


@kernel
def gather(
    tile: Singles, first: int, dates: Dates, d: int, lengths: Floats, shock: Singles,
    variance: Singles, outlook: Singles, news: Singles, normals: Singles, unit: float,
) -> None:  # fmt: skip
    """Sum the steps from date ``d`` to the next. Variances are in multiples of ``unit``."""
    date, varies = dates[d], variance.shape[1] > 1
    for i in range(TILE):
        tile[RETURN + i], tile[_REALISED + i] = 0, date.move**2
    if date.move > 0:
        events = normals[date.event, first:]
        for i in range(TILE):
            tile[RETURN + i] = f32(date.move) * events[i]
    if varies:
        known = min(date.step, len(variance) - 1)
        now, slow = variance[known, first:], outlook[known, first:]
        for i in range(TILE):
            tile[_ONE + i], tile[_NEWS + i], tile[_TILT + i] = 1, 0, 0
            tile[_VARIANCE + i], tile[_OUTLOOK + i] = now[i] / f32(unit), slow[i] / f32(unit)
    for step in range(date.step, dates[d + 1].step):
        shocks, length = shock[step, first:], f32(lengths[step] * date.stretch**2)
        if not varies:
            square = variance[step, 0] * length
            for i in range(TILE):
                tile[RETURN + i] += np.sqrt(square) * shocks[i]
                tile[_REALISED + i] += square
            continue
        now, own_news = variance[step, first:], len(news) > 0
        surprises = news[step, first:] if own_news else shocks
        share = f32(lengths[step] / date.length / unit)
        for i in range(TILE):
            z, square = shocks[i], now[i] * length
            tile[RETURN + i] += np.sqrt(square) * z
            tile[_REALISED + i] += square
            tile[_NEWS + i] += share * (surprises[i] if own_news else now[i] * (z * z - f32(1)))
            tile[_TILT + i] += share * now[i] * z


@kernel
def fit_forecast(
    tiles: Singles, dates: Dates, d: int, unit: float, gram: Floats, forecast: Floats
) -> None:
    """Regress the variance to expiry on the state, given the fit for the next date."""
    date, mean = dates[d], 0.0
    for t in range(len(tiles)):
        tile = tiles[t]
        for i in range(TILE):
            tile[_LEFT + i] += (tile[_REALISED + i] - f32(date.move**2)) / f32(unit)
            mean += tile[_LEFT + i]
        accumulate(gram, tile[_ONE:], FORECAST_TERMS)
    solve(gram, FORECAST_TERMS, forecast)
    forecast[-1] = mean / (len(tiles) * TILE)


@inlined
def _contrast(a: f32, b: f32) -> f32:
    return (a - b) / (a + b + f32(1e-20))


@kernel
def describe(
    tile: Singles, spots: Singles, growth: Singles, dates: Dates, d: int, unit: float,
    forecast: Floats, varies: bool, by_growth: float, by_shock: float,
) -> None:  # fmt: skip
    """Fill the rows that contracts read. Returns are hedged by growth, by shock or not at all."""
    date = dates[d]
    scale, events, mean = f32(unit * date.stretch_left), f32(date.events_left), f32(forecast[-1])
    for i in range(TILE):
        tile[DEVIATION + i], tile[REVISION + i] = mean, 0
    if varies:
        base, by_variance, by_outlook = f32(forecast[0]), f32(forecast[1]), f32(forecast[2])
        by_news, by_tilt, years = f32(forecast[3]), f32(forecast[4]), f32(date.length_left)
        for i in range(TILE):
            left = base + by_variance * tile[_VARIANCE + i] + by_outlook * tile[_OUTLOOK + i]
            tile[DEVIATION + i] = tile[_LEFT + i] = left = max(left, f32(0.05) * mean)
            tile[REVISION + i] = scale * (by_news * tile[_NEWS + i] + by_tilt * tile[_TILT + i])
            tile[LEVEL + i] = _contrast(left, mean)
            tile[SLOPE + i] = _contrast(tile[_VARIANCE + i] * years, left)
    to_expiry, dividends, pull = f32(date.drift_left), f32(date.drops_left), f32(date.pull)
    for i in range(TILE):
        tile[SPOT + i] = spot = spots[i]
        tile[FORWARD + i] = forward = max(spot * to_expiry - dividends, f32(1e-9))
        tile[LOG_SPOT + i], tile[LOG_FORWARD + i] = log(spot), log(forward)
        tile[DEVIATION + i] = deviation = np.sqrt(scale * tile[DEVIATION + i] + events + f32(1e-12))
        tile[PER_DEVIATION + i] = inverse = f32(1) / deviation
        tile[ZOOM + i] = inverse * (f32(1) + pull * inverse)
        shocks = tile[RETURN + i]
        tile[RETURN + i] = f32(by_growth) * (growth[i] - f32(1)) + f32(by_shock) * shocks
        tile[SQUARE + i] = f32(by_growth + by_shock) * (shocks * shocks - tile[_REALISED + i])
