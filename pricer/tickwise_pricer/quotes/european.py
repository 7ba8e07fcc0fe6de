"""Black's formula and its inverse, for one option at a time."""

import math

from tickwise_pricer.arrays import Doubles
from tickwise_streamer.jit import exact_kernel

_ROOT_HALF, _DENSITY = math.sqrt(0.5), 1 / math.sqrt(2 * math.pi)
_LAST_STEP = 3e-4  # Relative. The error after a step is about its fourth power.


@exact_kernel
def put_value(forward: float, deviation: float) -> float:
    """Undiscounted, for a strike of 1."""
    d1 = math.log(forward) / deviation + deviation / 2
    return (math.erfc((d1 - deviation) * _ROOT_HALF) - forward * math.erfc(d1 * _ROOT_HALF)) / 2


@exact_kernel
def put_values(forwards: Doubles, deviations: Doubles, values: Doubles) -> None:
    """Fill a row of ``values`` for each deviation."""
    for row in range(len(deviations)):
        for i in range(len(forwards)):
            values[row, i] = put_value(forwards[i], deviations[row])


@exact_kernel
def implied_deviation(time_value: float, forward: float, strike: float) -> float:
    """For an undiscounted time value between 0 and the lesser of forward and strike.

    Householder's method on the log of the distance to the nearer bound, as in Jäckel, "Let's be
    rational". The first guess inverts Bachelier's formula to within a percent.
    """
    ratio = forward / strike if forward > strike else strike / forward
    x, share = math.log(ratio), time_value / (strike if forward > strike else forward)
    if share < 0.5:
        side, target, value = 1.0, share, share / math.sqrt(ratio)
        u = math.log(value + x) - math.log(value) if x > 1e-6 * value else 0.0
        spread = math.sqrt(math.sqrt(4 * math.pi**2 + u * u * (0.25 + 6.1 / (17 + u))))
        s = spread * (x / u if u > 0 else value)
        s *= 1 + s * s / (24 + 4 * u)
    else:
        side, target = -1.0, 1 - share
        d1 = math.sqrt(-2 * math.log(target)) - 0.5
        s = d1 + math.sqrt(d1 * d1 + 2 * x)
    for _ in range(60):
        h = x / s
        d1 = s / 2 - h
        beyond = ratio * math.erfc((s - d1) * _ROOT_HALF)
        value = (math.erfc(-side * d1 * _ROOT_HALF) - side * beyond) / 2
        if not value > 0:
            s *= 1 + 0.1 * side
            continue
        slope = side * _DENSITY * math.exp(-d1 * d1 / 2) / value
        bend = h * h / s - s / 4
        second = bend - slope
        third = second * (second - slope) - 3 * (h / s) * (h / s) - 0.25
        newton = math.log(target / value) / slope
        step = newton * (1 + second * newton / 2) / (1 + newton * (second + third * newton / 6))
        if not 0.5 * newton * newton <= step * newton <= 4 * newton * newton:
            step = newton
        s = s + step if step > -0.5 * s else 0.5 * s
        if abs(step) < _LAST_STEP * s:
            break
    return s
