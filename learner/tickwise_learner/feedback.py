"""What out-of-sample results say: the K-S test, and how far to trust each window."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tickwise_learner.search import KALMAN, SCORE
from tickwise_streamer.jit import inlined, inner_kernel

RECENT = 250
"""How many forecasts the K-S test looks back on."""

PITS = np.dtype([("count", "i8"), ("ring", "f8", (RECENT,)), ("sorted", "f8", (RECENT,))])
WINDOW = np.dtype(
    [
        ("length", "i8"),
        ("weight", "f8"),
        ("score", "f8"),  # Recent log densities, discounted.
        ("bias", "f8"),  # A Kalman filter's estimate of the relative error of its variances.
        ("doubt", "f8"),  # That estimate's variance.
    ]
)
_BIAS_NOISE, _BIAS_DRIFT = 4.0, 1e-4
_WORST_DENSITY, _WORST_MISS = -10.0, 25.0  # So that one jump does not decide among the windows.
_SCORE_DISCOUNT = 0.995
_SHARPNESS = 0.2  # Of weighting by score. Bayes' rule would be 1.
_LEAST_LOG_WEIGHT = -10.0


@inner_kernel
def record_pit(pits: Any, pit: float) -> None:
    """Replace the oldest transform with ``pit``, by one pass of an insertion sort."""
    n, place = min(pits.count + 1, RECENT), 0
    if pits.count < RECENT:
        place = pits.count
    else:
        for i in range(RECENT):
            place += pits.sorted[i] < pits.ring[pits.count % RECENT]
    while place > 0 and pits.sorted[place - 1] > pit:
        pits.sorted[place] = pits.sorted[place - 1]
        place -= 1
    while place < n - 1 and pits.sorted[place + 1] < pit:
        pits.sorted[place] = pits.sorted[place + 1]
        place += 1
    pits.sorted[place] = pits.ring[pits.count % RECENT] = pit
    pits.count += 1


@inner_kernel
def ks_statistic(pits: Any) -> float:
    n, largest = min(pits.count, RECENT), 0.0
    for i in range(n):
        largest = max(largest, abs(pits.sorted[i] - (i + 0.5) / n) + 0.5 / n)
    return largest


@inlined
def ks_threshold(n: int) -> float:
    """The 5% critical value of D, in Stephens's approximation."""
    return 1.358 / (math.sqrt(n) + 0.12 + 0.11 / math.sqrt(n)) if n else 1.0


@inlined
def track_window(window: Any, log_density: float, squared_miss: float) -> None:
    window.score = _SCORE_DISCOUNT * window.score + max(log_density, _WORST_DENSITY)
    window.doubt += _BIAS_DRIFT
    gain = window.doubt / (window.doubt + _BIAS_NOISE)
    window.bias += gain * (min(squared_miss, _WORST_MISS) - 1 - window.bias)
    window.doubt *= 1 - gain


@inner_kernel
def weigh_windows(windows: NDArray[np.void], combination: int, favour_short: bool) -> None:
    best, total = -np.inf, 0.0
    for w in range(len(windows)):
        best = max(best, windows[w].score)
    for w in range(len(windows)):
        window = windows[w]
        window.weight = 1.0
        if combination == SCORE:
            log_weight = max(_SHARPNESS * (window.score - best), _LEAST_LOG_WEIGHT)
            window.weight = math.exp(log_weight) * window.length**0.25
        elif combination == KALMAN:
            # Estimates fuse by their precisions; a window's error is its bias and its sampling.
            window.weight = 1 / (window.bias**2 + _BIAS_NOISE / window.length)
        if favour_short:
            window.weight /= math.sqrt(window.length)
        total += window.weight
    for w in range(len(windows)):
        windows[w].weight /= total
