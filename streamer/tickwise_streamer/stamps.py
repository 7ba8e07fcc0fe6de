"""A time as another program sends it, in nanoseconds since 1970."""

import re
from datetime import datetime
from decimal import Decimal

import numpy as np

from tickwise_streamer import clock
from tickwise_streamer.clock import LAST_TIME, SECOND

EARLIEST_EPOCH = 10**8
"""Smaller numbers would be times before March 1973, and are more likely counters or dates."""

_RFC_3339 = re.compile(
    r"\d{4}-\d\d-\d\d(?:([Tt ])\d\d:\d\d:\d\d(?:\.(\d+))?(?:[Zz]|[+-]\d\d:?\d\d))?", re.ASCII
)


def parse_time(stamp: int | float | str) -> int:
    """Read an RFC 3339 time, a date as its close, or an epoch time in the unit its size implies."""
    time = _from_text(stamp) if isinstance(stamp, str) else _from_epoch(stamp)
    if time is None:
        raise ValueError(f"time {stamp!r} is not an epoch time, a date, or RFC 3339 with its zone")
    if abs(time) > LAST_TIME:
        raise ValueError(f"time {stamp!r} is outside the years {clock.YEARS_IN_RANGE}")
    return time


def epoch_unit(stamp: int | float) -> int:
    """In nanoseconds: the smallest unit in which this epoch time is after the earliest."""
    for unit in (1, 10**3, 10**6):
        if stamp * unit >= EARLIEST_EPOCH * SECOND:
            return unit
    return SECOND


def _from_text(stamp: str) -> int | None:
    if not (match := _RFC_3339.fullmatch(stamp)):
        return None
    has_clock, fraction = match.groups("")
    if not has_clock:
        day = int(np.datetime64(stamp, "D").astype(np.int64))
        return clock.usual_close(day) if abs(day) <= clock.LAST_DAY else None
    moment = datetime.fromisoformat(stamp.upper())
    seconds = round(moment.timestamp() - moment.microsecond / 1e6)
    return seconds * SECOND + int(fraction[:9].ljust(9, "0"))


def _from_epoch(stamp: int | float) -> int | None:
    if stamp < EARLIEST_EPOCH:
        return None
    # Multiplied as a float, 0.123 s would not be 123,000,000 ns.
    return int((stamp if isinstance(stamp, int) else Decimal(str(stamp))) * epoch_unit(stamp))
