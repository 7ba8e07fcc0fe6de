"""Runs a tape on a block of points at once, forward for values and backward for derivatives."""

import math

import numpy as np

import tickwise_pricer.smile.tape as op
from tickwise_learner.vector_math import same_bits
from tickwise_pricer.arrays import Doubles, Integers
from tickwise_pricer.smile.tape import FIRST_ARGUMENT, FIRST_ROW
from tickwise_streamer.jit import inlined, inner_kernel, kernel

LANES = 96
"""The points in a block: few enough for a tape's rows to stay in the nearest caches."""

# Double precision, because the check for arbitrage takes second differences.
_EXP_SERIES = tuple(1 / math.factorial(n) for n in range(12, -1, -1))
_LOG_SERIES = tuple(2 / n for n in range(19, 0, -2))
_ATAN_SERIES = tuple(
    np.polynomial.Chebyshev.interpolate(lambda z: np.arctan(z**0.5) / z**0.5, 10, (0, 0.1716))
    .convert(kind=np.polynomial.Polynomial)
    .coef[::-1]
    .tolist()
)


def blocks(*rows: Doubles) -> Doubles:
    """Rows of points as [block, row, lane]. The first point fills the last block up."""
    table = np.stack(rows)
    padding = np.repeat(table[:, :1], -table.shape[1] % LANES, axis=1)
    return np.hstack([table, padding]).reshape(len(rows), -1, LANES).transpose(1, 0, 2).copy()


@inlined
def _polynomial(z: float, coefficients: tuple[float, ...]) -> float:
    total = 0.0
    for coefficient in coefficients:
        total = total * z + coefficient
    return total


@inlined
def _exp(z: float) -> float:
    bounded = z if z > -700.0 else -700.0
    whole = np.floor((bounded if bounded < 700.0 else 700.0) / math.log(2.0) + 0.5)
    scale: float = same_bits((np.int64(np.int32(whole)) + 1023) << 52)
    result = _polynomial(bounded - whole * math.log(2.0), _EXP_SERIES) * scale
    return result if z < 700.0 else z * math.inf


@inlined
def _log(z: float) -> float:
    bits = same_bits(z)
    exponent = (bits - 0x3FE6A09E667F3BCD) >> 52  # Leaves a mantissa in [√½, √2).
    mantissa: float = same_bits(bits - (exponent << 52))
    s = (mantissa - 1.0) / (mantissa + 1.0)
    result = float(np.int32(exponent)) * math.log(2.0) + s * _polynomial(s * s, _LOG_SERIES)
    return result if (z > 0.0) & (z < math.inf) else math.nan


@inlined
def _atan(z: float) -> float:
    size = abs(z)
    is_small, is_large = size < math.sqrt(2.0) - 1.0, size > math.sqrt(2.0) + 1.0
    above = size if is_small else (-1.0 if is_large else size - 1.0)
    below = 1.0 if is_small else (size if is_large else size + 1.0)
    turn = 0.0 if is_small else (math.pi / 2 if is_large else math.pi / 4)
    rest = above / below
    return math.copysign(turn + rest * _polynomial(rest * rest, _ATAN_SERIES), z)


@inner_kernel
def load(code: Integers, numbers: Doubles, values: Doubles) -> None:
    """Spread the weights and fixed numbers over their rows."""
    for row in range(FIRST_ROW, len(code)):
        if code[row, 0] <= op.NUMBER:
            number = numbers[row]
            for i in range(values.shape[1]):
                values[row, i] = number


@inner_kernel
def forward(code: Integers, block: Doubles, values: Doubles) -> None:
    lanes = values.shape[1]
    for row in range(FIRST_ARGUMENT):
        for i in range(lanes):
            values[row, i] = block[row, i]
    for row in range(FIRST_ROW, len(code)):
        operation, out, a, b = code[row, 0], values[row], values[code[row, 1]], values[code[row, 2]]
        if operation == op.ADD:
            for i in range(lanes):
                out[i] = a[i] + b[i]
        elif operation == op.SUB:
            for i in range(lanes):
                out[i] = a[i] - b[i]
        elif operation == op.MUL:
            for i in range(lanes):
                out[i] = a[i] * b[i]
        elif operation == op.DIV:
            for i in range(lanes):
                out[i] = a[i] / b[i]
        elif operation == op.SQRT:
            for i in range(lanes):
                out[i] = np.sqrt(a[i])
        elif operation == op.EXP:
            for i in range(lanes):
                out[i] = _exp(a[i])
        elif operation == op.LOG:
            for i in range(lanes):
                out[i] = _log(a[i])
        elif operation == op.ATAN:
            for i in range(lanes):
                out[i] = _atan(a[i])
        elif operation == op.TANH:
            for i in range(lanes):
                out[i] = 1.0 - 2.0 / (_exp(2.0 * a[i]) + 1.0)
        elif operation >= op.SIN:
            for i in range(lanes):
                out[i] = np.sin(a[i] + (operation - op.SIN) * math.pi / 2)


@inner_kernel
def backward(code: Integers, values: Doubles, slopes: Doubles) -> None:
    """Given the last row of ``slopes``, fill each weight's with that times the derivative."""
    lanes = values.shape[1]
    for row in range(FIRST_ROW, len(code) - 1):
        if code[row, 3]:
            for i in range(lanes):
                slopes[row, i] = 0.0
    for row in range(len(code) - 1, FIRST_ROW - 1, -1):
        operation, left, right = code[row, 0], code[row, 1], code[row, 2]
        out, a, b, slope = values[row], values[left], values[right], slopes[row]
        if code[left, 3]:
            to = slopes[left]
            if operation <= op.SUB:
                for i in range(lanes):
                    to[i] += slope[i]
            elif operation in (op.MUL, op.EXP):
                factor = b if operation == op.MUL else out
                for i in range(lanes):
                    to[i] += slope[i] * factor[i]
            elif operation in (op.DIV, op.LOG, op.SQRT):
                divisor = b if operation == op.DIV else (a if operation == op.LOG else out)
                share = 0.5 if operation == op.SQRT else 1.0
                for i in range(lanes):
                    to[i] += share * slope[i] / divisor[i]
            elif operation == op.ATAN:
                for i in range(lanes):
                    to[i] += slope[i] / (1.0 + a[i] * a[i])
            elif operation == op.TANH:
                for i in range(lanes):
                    to[i] += slope[i] * (1.0 - out[i] * out[i])
            else:
                for i in range(lanes):
                    to[i] += slope[i] * np.cos(a[i] + (operation - op.SIN) * math.pi / 2)
        if code[right, 3]:
            to = slopes[right]
            if operation == op.MUL:
                for i in range(lanes):
                    to[i] += slope[i] * a[i]
            elif operation == op.DIV:
                for i in range(lanes):
                    to[i] -= slope[i] * out[i] / b[i]
            else:
                sign = 1.0 if operation == op.ADD else -1.0
                for i in range(lanes):
                    to[i] += sign * slope[i]


@kernel
def evaluate(code: Integers, numbers: Doubles, points: Doubles) -> Doubles:
    values, results = np.empty((len(code), LANES)), np.empty(len(points) * LANES)
    load(code, numbers, values)
    for block in range(len(points)):
        forward(code, points[block], values)
        for i in range(LANES):
            results[block * LANES + i] = values[len(code) - 1, i]
    return results
