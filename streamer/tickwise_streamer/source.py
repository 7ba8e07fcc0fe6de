"""What every source of ticks has in common."""

import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence

from tickwise_streamer.ticks import Ticks

Report = Callable[[str], None]
"""Takes one-line notices for the user."""

BATCH_SIZE = 65_536


class Source(ABC):
    """Batches of ticks, to be iterated once."""

    symbols: Sequence[str] = ()
    """As far as they are known before the first tick."""
    named = True
    """False if the symbol was only made from a file's name."""
    total: int | None = None
    live = False
    """True if ticks come at their own pace."""
    rate: float | None = None
    dividend_yield: float | None = None
    counts: Mapping[str, int] = {}
    """A feed's reconnections, and trades that were missed, repeated or unreadable."""

    def __init__(self) -> None:
        self.closed = threading.Event()

    @abstractmethod
    def __iter__(self) -> Iterator[Ticks]: ...

    def close(self) -> None:
        """End the iteration soon. Any thread may call this."""
        self.closed.set()
