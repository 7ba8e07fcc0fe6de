"""What every role does while Kafka or the store is down: say so, wait, and begin again."""

import gc
import threading
import time
import traceback
from collections.abc import Callable

from tickwise.service.observer import Observer
from tickwise_infra.errors import Unavailable

_RETRY_SECONDS = 0.5
_REMINDER_SECONDS = 30


class Outages:
    def __init__(self, observer: Observer) -> None:
        self._observer = observer
        self._reported_at: float | None = None

    def outlast(self, work: Callable[[], None], stop: threading.Event) -> None:
        """Call ``work`` until it returns, or fails after ``stop`` is set."""
        while True:
            try:
                return work()
            except Unavailable as error:
                self.report(error)
                # Or a cycle through the error would keep every ensemble of the failed attempt.
                traceback.clear_frames(error.__traceback__)
            if stop.wait(_RETRY_SECONDS):
                return None

    def report(self, error: Unavailable) -> None:
        self._observer.outage()
        now = time.monotonic()
        if self._reported_at is None or now - self._reported_at > _REMINDER_SECONDS:
            self._observer.warning(f"{error} Retrying.")
            self._reported_at = now

    def over(self) -> None:
        if self._reported_at is not None:
            self._observer.notice("Connected again.")
            self._reported_at = None
            gc.collect()  # kafka-python leaves each refused socket open, in a cycle.
