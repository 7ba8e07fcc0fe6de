"""What a long-running command needs of its process: a log, and a way to be stopped."""

import faulthandler
import logging
import os
import signal
import threading
from collections.abc import Callable
from typing import Any

from tickwise_infra.secrets import redact

GRACE_SECONDS = 8


class _Redacting(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return printable(redact(super().format(record)))


def printable(text: str) -> str:
    """Text from outside, on one line and unable to steer a terminal."""
    return "".join(each if each.isprintable() else " " for each in text)


def start_log() -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(_Redacting("%(asctime)s %(levelname)s %(message)s"))
    log = logging.getLogger("tickwise")
    log.addHandler(handler)
    log.setLevel(logging.INFO)


def stop_on_signals() -> threading.Event:
    """An event that SIGINT and SIGTERM set.

    The process ends anyway after a grace period or a second signal, which a checkpointed run
    survives as it does any crash.
    """
    stop = threading.Event()

    def handle(number: int, _: object) -> None:
        if stop.is_set():
            os._exit(128 + number)
        # Unlike a thread of ours, this watchdog also runs while the interpreter shuts down.
        silence = os.open(os.devnull, os.O_WRONLY)
        faulthandler.dump_traceback_later(GRACE_SECONDS, file=silence, exit=True)
        stop.set()

    signal.signal(signal.SIGINT, handle)
    signal.signal(signal.SIGTERM, handle)
    return stop


def announce_compiling(say: Callable[[str], None]) -> None:
    from numba.core import event

    class Announcer(event.Listener):  # type: ignore[misc]
        said = False

        def on_start(self, _: Any) -> None:
            if not self.said:
                self.said = True
                say("Compiling the kernels. This takes up to a minute, and happens only once.")

        def on_end(self, _: Any) -> None:
            pass

    event.register("numba:compile", Announcer())
