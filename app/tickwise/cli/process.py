"""What a long-running command needs of its process: a log, and a way to be stopped."""

import faulthandler
import logging
import os
import signal
import threading

from tickwise.cli.outputs import printable

GRACE_SECONDS = 8


class _Printable(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return printable(super().format(record))


def start_log() -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(_Printable("%(asctime)s %(levelname)s %(message)s"))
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
