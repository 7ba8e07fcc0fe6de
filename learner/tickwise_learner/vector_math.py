"""Single-precision functions without branches or library calls, so that loops vectorise."""

from typing import Any

import numpy as np
from numba import types
from numba.extending import intrinsic

from tickwise_streamer.jit import inlined

f32 = np.float32
_SAME_WIDTH = {
    types.float32: types.int32,
    types.int32: types.float32,
    types.float64: types.int64,
    types.int64: types.float64,
}


@intrinsic  # type: ignore[untyped-decorator]
def same_bits(_context: Any, value: Any) -> Any:
    """Read a float as the integer of its width, or the reverse."""
    result = _SAME_WIDTH[value]

    def generate(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        return builder.bitcast(arguments[0], context.get_value_type(result))

    return result(value), generate


@inlined
def clip(x: f32, low: f32, high: f32) -> f32:
    x = x if x > low else low
    return x if x < high else high


@inlined
def exp(x: f32) -> f32:
    """Good to 5e-6 of the result, and to 3e-7 near zero. ``x`` is clipped to ±60."""
    power = clip(x, f32(-60), f32(60)) * f32(1.4426950408889634)
    whole = np.floor(power + f32(0.5))
    t = (power - whole) * f32(0.6931471805599453)
    tail = f32(1 / 24) + t * (f32(1 / 120) + t * f32(1 / 720))
    series = f32(1) + t * (f32(1) + t * (f32(1 / 2) + t * (f32(1 / 6) + t * tail)))
    scale: f32 = same_bits(np.int32((np.int32(whole) + 127) << 23))
    return f32(series * scale)


@inlined
def log(x: f32) -> f32:
    """For positive ``x``; good to the rounding of its result."""
    bits = same_bits(x)
    exponent = np.int32(np.int32(bits - 0x3F3504F3) >> 23)  # Leaves a mantissa in [√½, √2).
    mantissa: f32 = same_bits(np.int32(bits - (exponent << 23)))
    s = (mantissa - f32(1)) / (mantissa + f32(1))
    square = s * s
    series = f32(2) + square * (f32(2 / 3) + square * (f32(2 / 5) + square * f32(2 / 7)))
    return f32(exponent) * f32(0.6931471805599453) + s * series


@inlined
def mills_ratio(x: f32) -> f32:
    """The normal tail beyond ``|x|`` over the density: formula 26.2.17 of Abramowitz and Stegun."""
    t = f32(1) / (f32(1) + f32(0.2316419) * abs(x))
    tail = f32(1.781477937) + t * (f32(-1.821255978) + t * f32(1.330274429))
    return t * (f32(0.319381530) + t * (f32(-0.356563782) + t * tail))


@inlined
def normal_cdf(x: f32) -> f32:
    """Good to 3e-7."""
    ratio = mills_ratio(x)
    beyond = f32(0.3989422804014327) * exp(f32(-0.5) * x * x) * ratio
    return f32(1) - beyond if x > 0 else beyond
