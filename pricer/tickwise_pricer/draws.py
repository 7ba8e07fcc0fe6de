"""Random numbers that depend only on a seed and the path's number, so chunks can run anywhere.

Paths are dealt in turn to ``REPLICATES`` copies of one Sobol sequence, each with its own random
digital shift. The copies are independent, so their spread gives the standard error.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from tickwise_learner.vector_math import f32, log
from tickwise_pricer.arrays import Doubles, Singles
from tickwise_pricer.sobol import DIRECTIONS
from tickwise_streamer.jit import inlined, kernel

Words = NDArray[np.uint32]
u32 = np.uint32

REPLICATES = 32
_SOBOL_DIMENSIONS = len(DIRECTIONS)  # Later ones hold only fine detail, and are hashed.
_FIRST_UNIFORM = 1 << 20  # A dimension beyond those of any path's normals.
_KEYS = 4_294_967_291  # The largest prime in a word.


@dataclass(frozen=True)
class Draws:
    """Paths ``first`` to ``first + count``, of those that fit the rule or those that value it."""

    seed: int
    fitting: bool
    first: int
    count: int
    antithetic: bool = False

    @property
    def key(self) -> int:
        return (2 * self.seed + self.fitting) % _KEYS

    def normals(self, lengths: Doubles, extra: int = 0) -> Singles:
        """A row for each step, filled by a Brownian bridge, and then ``extra`` independent rows."""
        normals = np.empty((len(lengths) + extra, self.count), f32)
        _fill_normals(normals, lengths, self.key, self.first, self.antithetic)
        return normals

    def uniforms(self, steps: int) -> Singles:
        uniforms = np.empty((steps, self.count), f32)
        _fill_uniforms(uniforms, self.key, self.first, self.antithetic)
        return uniforms


@inlined
def _mix(x: u32) -> u32:
    """Wellons's lowbias32 hash."""
    x = u32((x ^ u32(x >> u32(16))) * u32(0x7FEB352D))
    x = u32((x ^ u32(x >> u32(15))) * u32(0x846CA68B))
    return u32(x ^ u32(x >> u32(16)))


@inlined
def _uniform(word: u32) -> f32:
    return (f32(np.int32(word >> u32(9))) + f32(0.5)) * f32(2.0**-23)


@inlined
def _normal(u: f32) -> f32:
    """The inverse normal distribution, by Giles, "Approximating the erfinv function"."""
    w = -log(f32(4) * u * (f32(1) - u))
    t, centre = w - f32(2.5), f32(2.81022636e-08)
    centre = (centre * t + f32(3.43273939e-07)) * t - f32(3.5233877e-06)
    centre = (centre * t - f32(4.39150654e-06)) * t + f32(0.00021858087)
    centre = (centre * t - f32(0.00125372503)) * t - f32(0.00417768164)
    centre = (centre * t + f32(0.246640727)) * t + f32(1.50140941)
    t, tail = np.sqrt(abs(w)) - f32(3), f32(-0.000200214257)
    tail = (tail * t + f32(0.000100950558)) * t + f32(0.00134934322)
    tail = (tail * t - f32(0.00367342844)) * t + f32(0.00573950773)
    tail = (tail * t - f32(0.0076224613)) * t + f32(0.00943887047)
    tail = (tail * t + f32(1.00167406)) * t + f32(2.83297682)
    return f32((centre if w < f32(5) else tail) * (u - f32(0.5)) * f32(8**0.5))


@kernel
def _fill_words(words: Words, dimension: int, key: int, first: int, antithetic: bool) -> None:
    salt = _mix(u32(_mix(u32(key)) + u32(dimension)))
    paired = u32(antithetic)
    if dimension >= _SOBOL_DIMENSIONS:
        pair = u32(paired * REPLICATES)
        for i in range(words.size):
            path = u32(first + i)
            word = _mix(u32(_mix(u32(path | pair)) + salt))
            words[i] = ~word if path & pair else word
        return
    shifts = np.empty(REPLICATES, u32)
    for replicate in range(REPLICATES):
        shifts[replicate] = _mix(u32(salt + _mix(u32(replicate))))
    point, reached = u32(0), np.int64(0)
    for row in range(words.size // REPLICATES):
        index = first // REPLICATES + row
        number = index >> paired
        gray = np.int64(number ^ (number >> 1))
        changed, bit = gray ^ reached, 0
        while changed >> bit:
            point = u32(point ^ DIRECTIONS[dimension, bit] * (changed >> bit & 1))
            bit += 1
        reached = gray
        mirrored = u32(~point) if index & paired else point
        for replicate in range(REPLICATES):
            words[np.uint64(row * REPLICATES + replicate)] = mirrored ^ shifts[replicate]


@kernel
def _fill_uniforms(uniforms: Singles, key: int, first: int, antithetic: bool) -> None:
    words = np.empty(uniforms.shape[1], u32)
    for step in range(len(uniforms)):
        _fill_words(words, _FIRST_UNIFORM + step, key, first, antithetic)
        for i in range(words.size):
            uniforms[step, i] = _uniform(words[i])


@kernel
def _fill_normals(
    normals: Singles, lengths: Doubles, key: int, first: int, antithetic: bool
) -> None:
    steps, count = len(lengths), normals.shape[1]
    extra = len(normals) - steps
    words = np.empty(count, u32)
    # A span's normal waits in its first row. A rotation with a new one splits it in two.
    spans = np.empty((2 * steps + 1, 2), np.int64)
    spans[0, 0], spans[0, 1], taken, queued = 0, steps, 0, 1
    for dimension in range(len(normals)):
        low = middle = high = 0
        if dimension > extra:
            while high - low < 2:
                low, high, taken = spans[taken, 0], spans[taken, 1], taken + 1
            middle = (low + high) // 2
            spans[queued, 0], spans[queued, 1] = low, middle
            spans[queued + 1, 0], spans[queued + 1, 1] = middle, high
            queued += 2
        left, right = normals[low], normals[steps + dimension if dimension < extra else middle]
        _fill_words(words, dimension, key, first, antithetic)
        for i in range(count):
            right[i] = _normal(_uniform(words[i]))
        if dimension > extra:
            before = whole = 0.0
            for step in range(low, high):
                before += lengths[step] * (step < middle)
                whole += lengths[step]
            cos, sin = f32(np.sqrt(before / whole)), f32(np.sqrt(1 - before / whole))
            for i in range(count):
                left[i], right[i] = cos * left[i] + sin * right[i], sin * left[i] - cos * right[i]
