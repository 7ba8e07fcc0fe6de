"""Whether a process's loop is turning, and whether it reaches its servers."""

import time

BUSY_SECONDS = 30
STUCK_SECONDS = 300  # Longer than compiling, or loading a partition, should ever take.


class Health:
    def __init__(self) -> None:
        self._tried_at, self._succeeded = time.monotonic(), False

    def tried(self, succeeded: bool) -> None:
        """A loop that cannot reach a server is still alive: a restart would not help it."""
        self._tried_at, self._succeeded = time.monotonic(), succeeded

    def why_not_ready(self) -> str | None:
        if not self._succeeded:
            return "It is starting, or cannot reach a server that it needs."
        seconds = time.monotonic() - self._tried_at
        return f"It has been at one task for {seconds:.0f} s." if seconds > BUSY_SECONDS else None

    def why_not_alive(self) -> str | None:
        seconds = time.monotonic() - self._tried_at
        return f"It has been stuck for {seconds:.0f} s." if seconds > STUCK_SECONDS else None
