"""Tells new ticks from repeats and late ones."""

from dataclasses import dataclass, field

import numpy as np

from tickwise_infra.store import EARLIEST
from tickwise_streamer.ticks import Ticks


@dataclass
class Newest:
    places: dict[str, tuple[int, int]] = field(default_factory=dict)
    """The time and the rank of each symbol's newest tick."""

    def advance(self, ticks: Ticks) -> Ticks:
        """Those of the ticks that come after every one before them."""
        time, rank = self.places.get(ticks.symbol, (EARLIEST, 0))
        times, ranks = np.append(time, ticks.time), np.append(rank, ticks.rank)
        # Of two equal ticks the later sorts lower, and so is not new.
        standing = np.lexsort((-np.arange(len(times)), ranks, times)).argsort(kind="stable")
        newest = standing.argmax()
        self.places[ticks.symbol] = int(times[newest]), int(ranks[newest])
        return ticks[(standing == np.maximum.accumulate(standing))[1:]]
