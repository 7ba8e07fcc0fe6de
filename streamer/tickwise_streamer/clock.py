"""When markets close, and on which days they trade. Times are nanoseconds since 1970, UTC."""

import datetime as dt
import math
from collections.abc import Callable
from functools import lru_cache
from typing import Any, TypeVar
from zoneinfo import ZoneInfo

import numpy as np
from numpy.typing import NDArray

from tickwise_streamer.errors import InputError

MICROSECOND = 10**3
SECOND = 10**9
MINUTE = 60 * SECOND
HOUR = 60 * MINUTE
DAY = 24 * HOUR
YEAR = 365 * DAY
LONG_GAP = 12 * HOUR - MINUTE
"""Ticks this far apart are closes, or have a night between them."""

NEW_YORK = "XNYS"
WEEKDAYS = "24/5"
EVERY_DAY = "24/7"

UNTIMED_START = 12 * HOUR
"""The first stand-in time of a stream that has no real ones, where each tick is a step."""

LAST_DAY = 106_500
"""Nanoseconds reach about this many days either side of 1970."""
LAST_TIME = LAST_DAY * DAY
YEARS_IN_RANGE = "1679 to 2260"

_EPOCH = dt.datetime(1970, 1, 1, tzinfo=dt.UTC)
_DATED_ROWS = 55 * 252
_LAST_DATED = UNTIMED_START + 55 * YEAR
_BLOCK = 2048  # Days of an exchange's schedule that are worked out at a time.

_Rows = TypeVar("_Rows", int, NDArray[np.int64])


def untimed(start: int, count: int) -> NDArray[np.int64]:
    """Stand-in times for rows ``start`` to ``start + count`` of prices that have none."""
    rows = np.arange(start, start + count)
    return _untimed(rows, np.minimum(rows, _DATED_ROWS))


def untimed_row(row: int) -> int:
    return _untimed(row, min(row, _DATED_ROWS))


def _untimed(row: _Rows, dated: _Rows) -> _Rows:
    """252 days to the year from 1970, and a microsecond a row from 2025, to stay in the past."""
    return UNTIMED_START + dated * 365 // 252 * DAY + (row - dated) * MICROSECOND


def next_untimed(time: int) -> int:
    return time + MICROSECOND if time >= _LAST_DATED else untimed_row(_dated_row(time) + 1)


def _dated_row(time: int) -> int:
    return math.ceil(time // DAY * 252 / 365)


def starts_untimed(time: int) -> bool:
    """Whether a stream has no real times, by the first tick that the cleaner has let through."""
    return 0 < time < YEAR and could_be_untimed(time)


def could_be_untimed(time: int) -> bool:
    return time % DAY == UNTIMED_START or _LAST_DATED < time < _LAST_DATED + HOUR


def close_of(dates: NDArray[np.datetime64], calendar: str | None = None) -> NDArray[np.int64]:
    """The moment that each date means: the calendar's close, or else 16:00 in New York."""
    days, inverse = np.unique(dates.astype("datetime64[D]").astype(np.int64), return_inverse=True)
    closes = [_early_close(day, calendar) or usual_close(day, calendar) for day in map(int, days)]
    return np.array(closes, np.int64)[inverse]


def usual_close(day: int, calendar: str | None = None) -> int:
    """The close of a day, counted from 1970, as if it were a full session."""
    if abs(day) > LAST_DAY:
        raise _out_of_range(np.datetime64(day, "D"))
    close = dt.datetime.combine(_EPOCH + dt.timedelta(day), _closing_time(calendar))
    return int(close.timestamp()) * SECOND


def day_of(time: int, calendar: str | None = None) -> int:
    """The day whose usual close is the first at or after ``time``."""
    day = time // DAY - 1
    while usual_close(day, calendar) < time:
        day += 1
    return day


def usual_closes(first_day: int, count: int, calendar: str | None) -> NDArray[np.int64]:
    return _from_blocks(_usual_closes, first_day, count, calendar)


def sessions(first_day: int, count: int, calendar: str) -> NDArray[np.float64]:
    """For ``count`` days: NaN if the market is shut, else the nanoseconds it closes early by."""
    return _from_blocks(_schedule, first_day, count, calendar)


def check_calendar(calendar: str | None) -> None:
    _closing_time(calendar)


def to_time(moment: Any, calendar: str | None = None) -> int:
    """Read ISO 8601 text, a date, a datetime, an integer of nanoseconds or a float of seconds.

    A date alone, or midnight with no zone, means that day's close. Any other time with no zone is
    in UTC.
    """
    time = int(moment) if isinstance(moment, int | np.integer) else _parse(moment, calendar)
    if abs(time) > LAST_TIME:
        raise _out_of_range(moment)
    return time


def _out_of_range(moment: object) -> InputError:
    return InputError(f"The time {moment} is out of range. Use the years {YEARS_IN_RANGE}.")


def _parse(moment: Any, calendar: str | None) -> int:
    try:
        if isinstance(moment, str):
            moment = dt.datetime.fromisoformat(moment)
        elif isinstance(moment, float):
            moment = dt.datetime.fromtimestamp(moment, dt.UTC)
        if isinstance(moment, dt.datetime) and moment.tzinfo:
            microseconds = (moment - _EPOCH) // dt.timedelta(microseconds=1)
            return microseconds * MICROSECOND + int(getattr(moment, "nanosecond", 0))
        exact = np.datetime64(moment)
        if np.isnat(exact):
            raise ValueError
    except (ValueError, TypeError, OverflowError, OSError):
        raise InputError(
            f"Cannot read the time {moment!r}. Give a date, a datetime, whole nanoseconds "
            "since 1970 or text such as 2025-09-02T15:30:00-04:00."
        ) from None
    date = exact.astype("datetime64[D]")
    day = int(date.astype(np.int64))
    close = usual_close(day, calendar)
    if exact == date:
        return _early_close(day, calendar) or close
    return int(exact.astype("datetime64[ns]").astype(np.int64))


def iso(time: int) -> str:
    """A time to the second, for messages."""
    return f"{np.datetime64(time // SECOND, 's')}Z"


def _from_blocks(
    block_of: Callable[[int, Any], np.ndarray], first_day: int, count: int, calendar: str | None
) -> np.ndarray:
    blocks = range(first_day // _BLOCK, (first_day + count) // _BLOCK + 1)
    days = np.concatenate([block_of(block, calendar) for block in blocks])
    return days[first_day % _BLOCK :][:count]


@lru_cache(256)
def _usual_closes(block: int, calendar: str | None) -> NDArray[np.int64]:
    days = range(block * _BLOCK, (block + 1) * _BLOCK)
    return np.array([usual_close(day, calendar) for day in days])


def _early_close(day: int, calendar: str | None) -> int | None:
    early = sessions(day, 1, calendar)[0] if calendar else 0
    return usual_close(day, calendar) - int(early) if early > 0 else None


@lru_cache(64)
def _closing_time(calendar: str | None) -> dt.time:
    if calendar == EVERY_DAY:
        return dt.time(23, 59, 59, tzinfo=dt.UTC)
    if calendar in (None, NEW_YORK, WEEKDAYS):
        return dt.time(16, tzinfo=ZoneInfo("America/New_York"))
    exchange = _exchange(calendar)
    close: dt.time = exchange.close_times[-1][1]
    return close.replace(tzinfo=exchange.tz)


@lru_cache(256)
def _schedule(block: int, calendar: str) -> NDArray[np.float64]:
    days = np.arange(block * _BLOCK, (block + 1) * _BLOCK)
    dates = days.astype("datetime64[D]")
    early = np.where(np.is_busday(dates) | (calendar == EVERY_DAY), 0.0, np.nan)
    if calendar in (EVERY_DAY, WEEKDAYS):
        return early
    # Where the exchange's holidays are not on record, it trades on weekdays.
    exchange = _exchange(calendar)
    first = max(dates[0], np.datetime64(exchange.bound_min() or "1970-01-01", "D"))
    last = min(dates[-1], np.datetime64(exchange.bound_max() or "2199-12-31", "D"))
    if first + np.timedelta64(7, "D") < last:
        closes = exchange(start=str(first), end=str(last)).closes
        open_days = closes.index.to_numpy("datetime64[D]").astype(np.int64)
        usual = _usual_closes(block, calendar)[open_days - days[0]]
        actual = closes.to_numpy("datetime64[ns]").astype(np.int64)
        early[(first <= dates) & (dates <= last)] = np.nan
        early[open_days - days[0]] = np.maximum(usual - actual, 0)
    return early


@lru_cache(64)
def _exchange(calendar: str) -> Any:
    """The class of an exchange's calendar."""
    import exchange_calendars  # Loads pandas, which most streams never need.

    try:
        name = exchange_calendars.resolve_alias(calendar)
    except exchange_calendars.errors.InvalidCalendarName:
        raise InputError(
            f"There is no calendar {calendar!r}. Give {EVERY_DAY}, {WEEKDAYS} or an exchange's "
            "code, such as XNYS, XLON, XETR or XTKS."
        ) from None
    return type(exchange_calendars.get_calendar(name, start="2024-01-02", end="2024-02-01"))
