"""A random generator for kernels: SplitMix64, whose whole state is one stored integer."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from tickwise_streamer.jit import inlined

Chance = NDArray[np.uint64]
u64 = np.uint64


def seeded(words: Sequence[int]) -> Chance:
    return np.asarray(np.random.SeedSequence(list(words)).generate_state(1, u64), u64)


@inlined
def uniform(chance: Chance) -> float:
    chance[0] += u64(0x9E3779B97F4A7C15)
    bits = chance[0]
    bits = (bits ^ (bits >> u64(30))) * u64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> u64(27))) * u64(0x94D049BB133111EB)
    return float(np.int64((bits ^ (bits >> u64(31))) >> u64(11))) / 2**53


@inlined
def below(chance: Chance, limit: int) -> int:
    return int(uniform(chance) * limit)


@inlined
def noise(chance: Chance) -> float:
    """Uniform, with mean 0 and variance 1."""
    return (uniform(chance) - 0.5) * math.sqrt(12)
