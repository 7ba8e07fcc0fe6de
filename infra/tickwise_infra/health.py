"""Whether a process's loops are turning, and whether they reach their servers."""

import time
from collections.abc import Iterable

BUSY_SECONDS = 30
STUCK_SECONDS = 300  # Longer than compiling, or loading a partition, ever takes.


class Health:
    def __init__(self, loops: Iterable[str]) -> None:
        self._turned: dict[str, float | None] = dict.fromkeys(loops)
        self._tried = dict.fromkeys(self._turned, time.monotonic())

    def turned(self, loop: str) -> None:
        self._turned[loop] = self._tried[loop] = time.monotonic()

    def failed(self) -> None:
        """A server did not answer. The process is alive, and a restart would not help."""
        self._turned = dict.fromkeys(self._turned)
        self._tried = dict.fromkeys(self._tried, time.monotonic())

    def why_not_ready(self) -> str | None:
        for loop, at in list(self._turned.items()):
            if at is None:
                return f"The {loop} is starting, or cannot reach a server that it needs."
            if (seconds := time.monotonic() - at) > BUSY_SECONDS:
                return f"The {loop} has been busy with one thing for {seconds:.0f} s."
        return None

    def why_not_alive(self) -> str | None:
        for loop, at in list(self._tried.items()):
            if (seconds := time.monotonic() - at) > STUCK_SECONDS:
                return f"The {loop} has been stuck for {seconds:.0f} s. Restart it."
        return None
