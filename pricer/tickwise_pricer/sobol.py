"""The direction numbers of the Sobol sequence.

SciPy's sampler uses the same ones, but importing it would add over a second to every start.
"""

import numpy as np

BITS = 24

# Each dimension's primitive polynomial and first numbers, after the first dimension. They are from
# Joe and Kuo, "Constructing Sobol sequences with better two-dimensional projections".
_STARTS = {
    3: (1,),
    7: (1, 3),
    11: (1, 3, 1),
    13: (1, 1, 1),
    19: (1, 1, 3, 3),
    25: (1, 3, 5, 13),
    37: (1, 1, 5, 5, 17),
    41: (1, 1, 5, 5, 5),
    47: (1, 1, 7, 11, 19),
    55: (1, 1, 5, 1, 1),
    59: (1, 1, 1, 3, 11),
    61: (1, 3, 5, 5, 31),
    67: (1, 3, 3, 9, 7, 49),
    91: (1, 1, 1, 15, 21, 21),
    97: (1, 3, 1, 13, 27, 49),
    103: (1, 1, 1, 15, 7, 5),
    109: (1, 3, 1, 15, 13, 25),
    115: (1, 1, 5, 5, 19, 61),
    131: (1, 3, 7, 11, 23, 15, 103),
    137: (1, 3, 7, 13, 13, 15, 69),
    143: (1, 1, 3, 13, 7, 35, 63),
    145: (1, 3, 5, 9, 1, 25, 53),
    157: (1, 3, 1, 13, 9, 35, 107),
    167: (1, 3, 1, 5, 27, 61, 31),
    171: (1, 1, 5, 11, 19, 41, 61),
    185: (1, 3, 5, 3, 3, 13, 69),
    191: (1, 1, 7, 13, 1, 19, 1),
    193: (1, 3, 7, 5, 13, 19, 59),
    203: (1, 1, 3, 9, 25, 29, 41),
    211: (1, 3, 5, 13, 23, 1, 55),
    213: (1, 3, 7, 3, 13, 59, 17),
}


def _extended(polynomial: int, start: tuple[int, ...]) -> list[int]:
    row, degree = list(start), len(start)
    while len(row) < BITS:
        number = row[-degree]
        for lag in range(1, degree + 1):
            number ^= (polynomial >> (degree - lag) & 1) * row[-lag] << lag
        row.append(number)
    return row


_NUMBERS = [[1] * BITS, *(_extended(*each) for each in _STARTS.items())]
DIRECTIONS = np.array(_NUMBERS, np.uint32) << np.arange(31, 31 - BITS, -1, dtype=np.uint32)
"""By dimension and bit, as fractions of 2³²."""
