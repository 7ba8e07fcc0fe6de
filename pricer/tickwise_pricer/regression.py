"""Least squares on tiles of paths, and the polynomial families."""

from functools import cache

import numpy as np

from tickwise_learner.vector_math import f32
from tickwise_pricer.arrays import Doubles, Singles
from tickwise_streamer.jit import inner_kernel

TILE = 256
"""Paths at a time. Rows at fixed offsets of one array stay in cache, and cannot overlap."""
TERMS = 7
"""Polynomials in moneyness."""
_RIDGE = 2e-6


@cache
def family(name: str) -> Singles:
    """A row for each polynomial P on [-1, 1]: its monomial coefficients, and then a, b and c of
    the next one, (a·y + b)·P - c·previous."""
    k = np.arange(TERMS)
    zero = 0.0 * k
    a, b, c = {
        "chebyshev": (np.minimum(k + 1, 2), zero, np.minimum(k, 1)),
        "hermite": (2.5 / np.sqrt(k + 1), zero, np.sqrt(k / (k + 1))),
        "laguerre": (-3 / (k + 1), (2 * k - 2) / (k + 1), k / (k + 1)),
        "monomial": (zero + 1, zero, zero),
    }[name]
    rows = [np.zeros(TERMS), np.eye(TERMS)[0]]
    for j in range(TERMS - 1):
        rows.append(a[j] * np.roll(rows[-1], 1) + b[j] * rows[-1] - c[j] * rows[-2])
    return np.column_stack([rows[1:], a, b, c]).astype(f32)


@inner_kernel
def accumulate(gram: Doubles, design: Singles, size: int) -> None:
    """Add the products of the first ``size`` rows of a tile, of which the last is the target."""
    for j in range(0, size, 2):
        for k in range(0, j + 2, 4):
            rows, columns = design[j * TILE :], design[k * TILE :]
            a0 = a1 = a2 = a3 = b0 = b1 = b2 = b3 = f32(0)
            for i in range(TILE):
                a, b = rows[i], rows[TILE + i]
                c0, c1 = columns[i], columns[TILE + i]
                c2, c3 = columns[2 * TILE + i], columns[3 * TILE + i]
                a0, a1, a2, a3 = a0 + a * c0, a1 + a * c1, a2 + a * c2, a3 + a * c3
                b0, b1, b2, b3 = b0 + b * c0, b1 + b * c1, b2 + b * c2, b3 + b * c3
            for column, (upper, lower) in enumerate(((a0, b0), (a1, b1), (a2, b2), (a3, b3))):
                gram[j, k + column] += upper
                gram[j + 1, k + column] += lower


@inner_kernel
def solve(gram: Doubles, size: int, fitted: Doubles) -> None:
    """Fit the target by elimination on the lower triangle, and clear ``gram`` for the next fit.

    A slight ridge settles what the paths leave open, as when they are all alike.
    """
    target, ridge = size - 1, _RIDGE * gram[0, 0] + 1e-30
    for j in range(target):
        gram[j, j] = max(gram[j, j], 0.0) + ridge
        for k in range(j + 1, size):
            factor = gram[k, j] / gram[j, j]
            for column in range(j + 1, k + 1):
                gram[k, column] -= factor * gram[column, j]
    for j in range(target - 1, -1, -1):
        rest = gram[target, j]
        for k in range(j + 1, target):
            rest -= gram[k, j] * fitted[k]
        fitted[j] = rest / gram[j, j]
    for j in range(size + 1):
        for k in range(size + 3):
            gram[j, k] = 0
