"""Spaces out a chore."""

import time

_LARGEST_SHARE = 0.05


class Pace:
    """Due ``seconds`` after the last ``with`` block, or later if that took long.

    However much there is to do, the chore then takes at most a twentieth of the time.
    """

    def __init__(self, seconds: float) -> None:
        self._seconds = seconds
        self._began = self._next = 0.0

    def due(self) -> bool:
        return time.monotonic() >= self._next

    def __enter__(self) -> None:
        self._began = time.monotonic()

    def __exit__(self, *_: object) -> None:
        now = time.monotonic()
        self._next = now + max(self._seconds, (now - self._began) / _LARGEST_SHARE)
