"""When simulated ticks happen. The dates are fixed and past, so a seed means the same any day."""

from collections.abc import Callable
from typing import Annotated, Literal

import numpy as np
from msgspec import Meta, Struct
from numpy.typing import NDArray

from tickwise_streamer import clock

Steps = Callable[[int, int], tuple[NDArray[np.int64], NDArray[np.float64]]]
"""Gives the next ticks' times and the trading years that lead to each, from their first index
and their number."""

_FIRST_CLOSE, _FIRST_SESSION, _END = "1900-01-05", "2000-01-03", "2026-01-01"


class Schedule(Struct, frozen=True, kw_only=True):
    ticks: Annotated[int, Meta(ge=1, le=10**12)] = 5000
    every: Literal["month", "week", "day", "minute", "trade"] = "day"
    calendar: Literal["XNYS", "24/7"] = "XNYS"
    gap: Annotated[float, Meta(ge=1e-6, le=3600)] = 5.0
    """Mean seconds between trades."""
    overnight: Annotated[float, Meta(ge=0, lt=1)] = 0.2
    """The share of a day's variance that comes while the exchange is shut."""
    pattern: Annotated[float, Meta(ge=0, le=1)] = 0.0
    """The share by which the variance is higher at the open and the close, and lower midway."""

    def steps(self, generator: np.random.Generator) -> Steps:
        if self.every in ("minute", "trade"):
            return _Sessions(self, generator)
        if self.every == "day" and self.calendar == clock.NEW_YORK:
            return lambda first, count: (clock.untimed(first, count), np.full(count, 1 / 252))
        times, per_year = self._closes()
        self.check_room(len(times))
        return lambda first, count: (times[first : first + count], np.full(count, 1 / per_year))

    def check_room(self, most: int) -> None:
        if self.ticks > most:
            raise ValueError(
                f"only {most:,} such ticks fit in the past; ask for fewer, or use every=trade "
                "with a shorter gap"
            )

    def _closes(self) -> tuple[NDArray[np.int64], float]:
        days = np.arange(_FIRST_CLOSE, _END, dtype="datetime64[D]")
        if self.every == "month":
            months = np.unique(days.astype("datetime64[M]"))
            month_ends = months + np.timedelta64(1, "M") - np.timedelta64(1, "D")
            return clock.close_of(np.busday_offset(month_ends, 0, roll="backward")), 12
        if self.every == "week":
            return clock.close_of(days[::7]), 52
        return clock.close_of(days[: self.ticks], clock.EVERY_DAY), 365


class _Sessions:
    """Lays ticks along the time for which the exchange is open."""

    def __init__(self, schedule: Schedule, generator: np.random.Generator) -> None:
        self._schedule, self._generator = schedule, generator
        if schedule.calendar == clock.EVERY_DAY:
            days = np.arange(_FIRST_SESSION, _END, dtype="datetime64[D]")
            self._opens = days.astype("datetime64[ns]").astype(np.int64)
            self._lengths = np.full(len(days), clock.DAY)
            self._per_year, self._overnight = 365, 0.0
        else:
            import exchange_calendars

            calendar = exchange_calendars.get_calendar("XNYS", start=_FIRST_SESSION, end=_END)
            self._opens = calendar.opens_nanos
            self._lengths = calendar.closes_nanos - self._opens
            self._per_year, self._overnight = 252, schedule.overnight
        self._ends = np.cumsum(self._lengths)
        self._gap = clock.SECOND * (60 if schedule.every == "minute" else schedule.gap)
        schedule.check_room(int(0.95 * self._ends[-1] / self._gap))
        self._open_time = 0

    def __call__(self, first: int, count: int) -> tuple[NDArray[np.int64], NDArray[np.float64]]:
        gaps = np.full(count, self._gap)
        if self._schedule.every == "trade":
            gaps *= self._generator.standard_exponential(count)
        open_time = self._open_time + np.cumsum(np.concatenate([[0], gaps]).astype(np.int64))
        self._open_time = int(open_time[-1])
        session = np.searchsorted(self._ends, open_time)
        length = self._lengths[session]
        since_open = open_time - self._ends[session] + length
        swell = self._schedule.pattern * np.sin(2 * np.pi * since_open / length) / (2 * np.pi)
        trading = np.diff(open_time + swell * length) / self._lengths.max()
        days = self._overnight * np.diff(session) + (1 - self._overnight) * np.maximum(trading, 0)
        return (self._opens[session] + since_open)[1:], days / self._per_year
