"""Where a price may go, from the paths that pricing uses."""

from functools import cache

import numpy as np
from msgspec import Struct

from tickwise_learner.forecast import Forecast
from tickwise_learner.network import Floats
from tickwise_streamer.clock import YEAR

PROBABILITIES = (0.05, 0.25, 0.5, 0.75, 0.95)
_STEPS, _PATHS = 24, 4096
_FUTURE_SHARE = 0.35  # Of the past that is shown.


class Fan(Struct):
    """Times are nanoseconds since 1970."""

    past: list[tuple[int, float]]
    time: int
    spot: float
    arithmetic: bool
    ahead: list[float]
    """Seconds from ``time``."""
    quantiles: dict[str, list[float]]
    """By probability, the price at each of those moments. The mean is the spot."""


def fan_of(forecast: Forecast, past: list[tuple[int, float]], seconds: float | None) -> Fan:
    if seconds is None:
        shown = past[-1][0] - past[0][0] if len(past) > 1 else 60 * YEAR * forecast.step_years
        seconds = min(_FUTURE_SHARE * shown, YEAR) / 1e9
    # Short steps first, where the fan opens fastest.
    shares = (np.arange(_STEPS + 1) / _STEPS) ** 1.5
    years = float(forecast.trading_years(forecast.time + round(seconds * 1e9)))
    moves = forecast.simulate(np.diff(shares) * years, *_shocks()).log_growth.cumsum(axis=0)
    places = (np.array(PROBABILITIES) * _PATHS).astype(int)
    levels = np.pad(np.sort(moves)[:, places].T, [(0, 0), (1, 0)]).astype(float)
    prices = forecast.spot + levels if forecast.arithmetic else forecast.spot * np.exp(levels)
    quantiles = dict(zip(map(str, PROBABILITIES), prices.tolist(), strict=True))
    ahead = (shares * seconds).tolist()
    return Fan(past, forecast.time, forecast.spot, forecast.arithmetic, ahead, quantiles)


@cache
def _shocks() -> tuple[Floats, Floats]:
    """The same each time, so that the fan moves only when the model does."""
    generator, size = np.random.default_rng(0), (_STEPS, _PATHS // 2)
    normals = generator.standard_normal(size, np.float32)
    return np.hstack([normals, -normals]), generator.random((_STEPS, _PATHS), np.float32)
