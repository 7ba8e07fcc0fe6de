"""A batch of ticks."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True, slots=True)
class Ticks:
    """One symbol's ticks as columns, in the order of their arrival.

    A tick is known by its symbol, its time and its rank among equal times.
    """

    symbol: str
    time: NDArray[np.int64]
    """Nanoseconds since 1970, UTC."""
    rank: NDArray[np.int64]
    price: NDArray[np.float64]
    """As traded."""
    log_return: NDArray[np.float64] | None = None
    """From the previous tick, by an adjusted column. NaN where there is none."""
    split: NDArray[np.float64] | None = None
    """New shares per old one, listed for this tick. 1 denies a split; NaN is no evidence."""

    def __len__(self) -> int:
        return len(self.time)

    def __getitem__(self, rows: slice | NDArray[np.bool_] | NDArray[np.intp]) -> "Ticks":
        columns = (self.log_return, self.split)
        log_return, split = (None if column is None else column[rows] for column in columns)
        return Ticks(
            self.symbol, self.time[rows], self.rank[rows], self.price[rows], log_return, split
        )
