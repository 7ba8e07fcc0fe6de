"""Keeps a long-running process's memory near what it uses.

glibc deals threads among many heaps, and each stays as large as it ever was. Every reconnection
starts new threads, so a role would grow with each outage until all the heaps were full.
"""

import ctypes
import platform
import threading
import time
from functools import cache

_M_ARENA_MAX = -8
_TRIM_SECONDS = 10


@cache
def keep_heap_small() -> None:
    """Call it before other threads start."""
    if platform.libc_ver()[0] != "glibc":
        return
    libc = ctypes.CDLL(None)
    libc.mallopt(_M_ARENA_MAX, 1)

    def trim() -> None:
        while True:
            time.sleep(_TRIM_SECONDS)
            libc.malloc_trim(ctypes.c_size_t(0))

    threading.Thread(target=trim, daemon=True).start()
