"""A batch of ticks."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from tickwise_streamer.errors import InputError

LONGEST_SYMBOL = 100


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


def check_symbol(symbol: str) -> str:
    if not (0 < len(symbol) <= LONGEST_SYMBOL and symbol.isprintable()):
        raise InputError(
            f"A symbol needs 1 to {LONGEST_SYMBOL} printable characters, unlike {symbol[:80]!r}."
        )
    return symbol


class Ranker:
    """Numbers one symbol's ticks among equal times, wherever its batches end."""

    def __init__(self) -> None:
        self._time: int | None = None
        self._rank = 0

    def __call__(self, time: NDArray[np.int64]) -> NDArray[np.int64]:
        rows = np.arange(len(time))
        run_starts = rows.copy()
        run_starts[1:][time[1:] == time[:-1]] = np.iinfo(np.int64).min
        if time[0] == self._time:
            run_starts[0] = -1 - self._rank
        rank = rows - np.maximum.accumulate(run_starts)
        self._time, self._rank = int(time[-1]), int(rank[-1])
        return rank
