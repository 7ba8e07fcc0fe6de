"""Columns of dates and times, in any usual spelling, as nanoseconds since 1970."""

import datetime as dt
import re
from dataclasses import dataclass
from typing import NamedTuple
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import numpy as np
import polars as pl
from numpy.typing import NDArray

from tickwise_streamer import clock, numbers
from tickwise_streamer.clock import DAY, HOUR, LAST_TIME, MINUTE, SECOND
from tickwise_streamer.errors import InputError
from tickwise_streamer.settings import SourceSettings
from tickwise_streamer.stamps import EARLIEST_EPOCH, epoch_unit
from tickwise_streamer.table import Table

Ints = NDArray[np.int64]
NEW_YORK = "America/New_York"

_STAMP = re.compile(
    r"(?P<date>.+?)(?:(?P<gap>[T ,_]+| at )"
    r"(?P<clock>\d\d?:\d\d(?P<seconds>:\d\d)?|\d{6})(?P<point>[.,:]?)(?P<fraction>\d*)"
    r"(?P<noon> ?[AP]M\b)?(?P<zone>.*))?",
    re.IGNORECASE,
)
_SHORT_DATE = r"^\d\d?([-/.])\d\d?[-/.](\d{4}|\d\d)"
_DATE_FORMATS = [
    *("%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d", "%Y%m%d", "%Y%m%d%H%M", "%Y%m%d%H%M%S", "%Y-%m"),
    *("%d %B %Y", "%d-%B-%Y", "%d-%B-%y", "%d %B %y", "%d%B%Y", "%d/%B/%Y", "%Y-%B-%d"),
    *("%B %d, %Y", "%B %d %Y", "%B-%d-%Y", "%a %B %d %Y", "%A, %B %d, %Y", "%a, %d %B %Y"),
]
_OFFSET = re.compile(r"(?:Z|UTC|GMT)?(?:([+-])(\d\d?):?(\d\d)?)?", re.IGNORECASE)
_ZONE_NAMES = {"ET": NEW_YORK, "EST": "-5", "EDT": "-4", "CDT": "-5", "PST": "-8", "PDT": "-7"}
_ZONE_NAMES |= {"CEST": "+2", "BST": "+1", "JST": "+9"}
_SPREADSHEET_1970, _SPREADSHEET_DAYS = 25_569, (10_000, 80_000)
_MOST_SPELLINGS, _LONGEST_STAMP = 50, 100
_UNREAD, _DATE, _NAIVE, _ZONED = range(4)


@dataclass(frozen=True)
class Times:
    time: Ints
    present: NDArray[np.bool_]
    """False where the cell is empty or is no time."""
    daily: bool


class _Reading(NamedTuple):
    """The cells that one spelling reads."""

    wall: Ints
    found: NDArray[np.bool_]
    kind: int
    zone: dt.tzinfo = dt.UTC


def read_times(table: Table, column: str, settings: SourceSettings | None = None) -> Times:
    """A date alone means that day's close. A cell that is neither a time nor empty is refused."""
    times = TimeReader(settings or SourceSettings()).read(table, column)
    if (is_bad := ~times.present & ~numbers.is_missing(table.frame[column]).to_numpy()).any():
        raise not_a_time(table, column, int(is_bad.argmax()))
    return times


def not_a_time(table: Table, column: str, row: int) -> InputError:
    return table.error(
        row,
        f"{table.quote(column, row)} in column {column!r} is not a date or a time. "
        "Mend it, or give its layout with --date-format.",
    )


def zone_named(name: str) -> dt.tzinfo | None:
    name = name.strip(" []")
    name = _ZONE_NAMES.get(name.upper(), name)
    try:
        if match := _OFFSET.fullmatch(name):
            sign, hours, minutes = match.groups("0")
            offset = dt.timedelta(hours=int(hours), minutes=int(minutes))
            return dt.timezone(-offset if sign == "-" else offset)
        return ZoneInfo(name)
    except (ZoneInfoNotFoundError, ValueError, OSError):
        return None


class TimeReader:
    """Reads a column chunk by chunk, and keeps to what it made of the first."""

    def __init__(self, settings: SourceSettings) -> None:
        if settings.timezone and not zone_named(settings.timezone):
            raise InputError(
                f"There is no time zone {settings.timezone!r}. Give one such as {NEW_YORK} or UTC."
            )
        self._settings = settings
        self.daily: bool | None = None
        self._latest = self._receded_from = -LAST_TIME
        self.assumed_zone: str | None = None
        self.date_order: str | None = None
        """The layout taken for dates such as 01/02/2024."""

    def read(self, table: Table, column: str) -> Times:
        wall, time, kind = self._parse(table, column)
        present = kind != _UNREAD
        if self.daily is None and present.any():
            self.daily = bool(np.mean(wall[present] % DAY == 0) > 0.75)
        is_date = present & (wall % DAY == 0) if self.daily else kind == _DATE
        if is_date.any():
            dates = (wall[is_date] // DAY).astype("datetime64[D]")
            time[is_date] = clock.close_of(dates, self._settings.calendar)
        if (naive := (kind == _NAIVE) & ~is_date).any():
            name = self._settings.timezone
            if name is None:
                name = self.assumed_zone = self.assumed_zone or _likely_zone(wall[naive])
            time[naive] = self._to_utc(wall[naive], zone_named(name) or dt.UTC)
        return Times(time, present, bool(self.daily))

    def _parse(self, table: Table, column: str) -> tuple[Ints, Ints, NDArray[np.int8]]:
        """Times on the wall clock and, where they have a zone, in UTC; and each cell's kind."""
        cells = table.frame[column]
        if isinstance(cells.dtype, pl.Datetime) or cells.dtype == pl.Date:
            cells = cells.cast(pl.Datetime("us")) if cells.dtype == pl.Date else cells
            wall, found = _nanoseconds(cells.dt.replace_time_zone(None))
            is_zoned = getattr(cells.dtype, "time_zone", None)
            return wall, _nanoseconds(cells)[0], found * np.int8(_ZONED if is_zoned else _NAIVE)
        wall, time = np.zeros((2, len(cells)), np.int64)
        kind, rows = np.zeros(len(cells), np.int8), np.arange(len(cells))
        cells = cells if cells.dtype.is_integer() else cells.cast(pl.String)
        # Each round reads all the cells that are spelled like the first one left.
        for attempt in range(_MOST_SPELLINGS):
            if not len(rows):
                break
            values, found, spelling, zone = self._like_first(cells, table, column)
            if len(rows) == len(wall) and found.all():
                return values, self._to_utc(values, zone), np.full(len(rows), spelling, np.int8)
            done, values = rows[found], values[found]
            wall[done], time[done], kind[done] = values, self._to_utc(values, zone), spelling
            if found.all():
                break
            # Stripping takes as long as parsing, so only the cells that need it get it.
            rows, cells = rows[~found], numbers.stripped(cells.filter(~found))
            is_hopeful = cells.str.contains(r"\d").fill_null(False).to_numpy(writable=True)
            is_hopeful[0] &= attempt == 0 or found[0]
            rows, cells = rows[is_hopeful], cells.filter(is_hopeful)
        return wall, time, kind

    def _like_first(self, cells: pl.Series, table: Table, column: str) -> _Reading:
        first, layout = str(cells[0])[:_LONGEST_STAMP], self._settings.date_format
        if layout and re.search("%[HIT]", layout):
            return _Reading(*_strptime(cells, layout), _ZONED if "z" in layout else _NAIVE)
        stamp = _STAMP.fullmatch(first)
        if stamp and (layout := self._date_layout(stamp["date"], cells, table, column)):
            if not stamp["clock"]:
                return _Reading(*_strptime(cells, layout), _NAIVE if "%H" in layout else _DATE)
            layout += _clock_layout(stamp)
            if not stamp["zone"]:
                return _Reading(*_strptime(cells, layout), _NAIVE)
            if zone := zone_named(stamp["zone"]):
                return _Reading(*_strptime(cells, layout), _ZONED, zone)
        elif re.fullmatch(r"\d+([.,]\d*)?", first):
            return _from_numbers(cells)
        elif re.fullmatch(r"\d{1,3}([,.\s]\d{3}){3,}", first):
            return _from_numbers(cells.str.replace_all(r"[,.\s](\d{3})", "$1"))
        return _Reading(np.zeros(len(cells), np.int64), np.zeros(len(cells), np.bool_), _UNREAD)

    def _date_layout(self, date: str, cells: pl.Series, table: Table, column: str) -> str | None:
        given = self._settings.date_format
        if not given and not self.date_order and (short := re.fullmatch(_SHORT_DATE, date)):
            dates = numbers.stripped(cells).str.extract(_SHORT_DATE, 0).drop_nulls().unique()
            best, *others = _date_orders(dates, *short.groups())
            if others:
                raise table.error(
                    numbers.stripped(table.frame[column]).str.starts_with(date).arg_max() or 0,
                    f"dates such as {date!r} could be day-first or month-first. "
                    f"Say which: --date-format {best} (or else {others[0]}).",
                )
            self.date_order = best
        order = given or self.date_order
        layouts = [order, order.replace("%Y", "%y")] if order else []
        layouts += [] if given else _DATE_FORMATS
        if date.isdigit() and not given and not re.fullmatch(r"(19|20)\d{6}(\d{4}|\d{6})?", date):
            return None
        return next((one for one in layouts if _strptime(pl.Series([date]), one)[1][0]), None)

    def _to_utc(self, wall: Ints, zone: dt.tzinfo) -> Ints:
        if (offset := zone.utcoffset(None)) is not None or not len(wall):
            return wall - int((offset or dt.timedelta()).total_seconds()) * SECOND
        # The hour that repeats when clocks go back is in its second pass once time has receded.
        latest = np.maximum(np.maximum.accumulate(wall), self._latest)
        receded_from = np.where(wall < latest - 10 * MINUTE, latest, self._receded_from)
        receded_from = np.maximum.accumulate(receded_from)
        self._latest, self._receded_from = int(latest[-1]), int(receded_from[-1])
        periods = wall // (30 * MINUTE) * 2 + (wall // HOUR <= receded_from // HOUR)
        starts = np.flatnonzero(np.diff(periods, prepend=periods[0] - 1))
        distinct, runs = np.unique(periods[starts], return_inverse=True)
        origin = dt.datetime(1970, 1, 1, tzinfo=zone)
        seconds = [
            (origin + dt.timedelta(minutes=period // 2 * 30)).replace(fold=period % 2).timestamp()
            for period in distinct.tolist()
        ]
        offsets = distinct // 2 * 30 * MINUTE - np.array(seconds, np.int64) * SECOND
        return wall - np.repeat(offsets[runs], np.diff(starts, append=len(wall)))


def _likely_zone(wall: Ints) -> str:
    """New York, if trading picks up at 09:30 and falls off at 16:00."""
    half_hours = np.bincount(wall % DAY // (HOUR // 2), minlength=48)
    before, first, *_, last, after = half_hours[2 * 9 : 2 * 16 + 1]
    opens = first > 1.5 * before + 5
    closes = last > 1.5 * after or not (last or half_hours[2 * 16 :].any())
    return NEW_YORK if opens and closes else "UTC"


def _clock_layout(stamp: re.Match[str]) -> str:
    hour = "%I" if stamp["noon"] else "%H"
    layout = f"{hour}:%M" + (":%S" if stamp["seconds"] else "")
    layout = layout if ":" in stamp["clock"] else "%H%M%S"
    if digits := len(stamp["fraction"]):
        # polars reads a fraction of a fixed length several times faster.
        layout += f"{stamp['point']}%{digits}f" if digits in (3, 6, 9) else "%.f"
    noon = re.sub(r"\w+", "%p", stamp["noon"] or "")
    return stamp["gap"] + layout + noon + stamp["zone"].replace("%", "%%")


def _date_orders(dates: pl.Series, mark: str, year: str) -> list[str]:
    """The layouts that fit these dates and differ in their result, the likeliest first."""
    layouts = ["%d.%m.%Y"] if mark == "." else [f"%m{mark}%d{mark}%Y", f"%d{mark}%m{mark}%Y"]
    if len(year) == 2:
        layouts = [layout.replace("%Y", "%y") for layout in layouts]
        layouts += [f"%y{mark}%m{mark}%d"] if mark == "-" else []
    readings = {layout: _strptime(dates, layout) for layout in layouts}
    most = max(found.sum() for _, found in readings.values())
    gaps: dict[str, int] = {}
    for layout, (times, found) in readings.items():
        if found.sum() == most and not any(np.array_equal(times, readings[o][0]) for o in gaps):
            gaps[layout] = np.diff(np.sort(times[found])).max(initial=0) // DAY
    # Monthly or daily rows, read the wrong way, leave most of each year empty.
    is_dense = min(gaps.values()) <= 35
    return sorted((one for one in gaps if gaps[one] < 300 or not is_dense), key=gaps.__getitem__)


def _strptime(cells: pl.Series, layout: str) -> tuple[Ints, NDArray[np.bool_]]:
    layout = layout.replace(".%f", "%.f").replace("%f", "%3f")
    parse = cells.cast(pl.String).str.to_datetime
    try:
        values, found = _nanoseconds(parse(layout, time_unit="us", strict=False, cache=False))
    except pl.exceptions.PolarsError as error:
        raise InputError(f"{layout!r} is no date format. Give one such as %d/%m/%Y.") from error
    if re.search(r"%[.9]f", layout):
        exact = parse(layout, time_unit="ns", strict=False, cache=False)
        values = exact.to_physical().fill_null(0).to_numpy()
    return values, found


def _nanoseconds(times: pl.Series) -> tuple[Ints, NDArray[np.bool_]]:
    """polars would silently wrap a year that nanoseconds cannot reach."""
    unit = {"ms": 10**6, "us": 10**3, "ns": 1}[getattr(times.dtype, "time_unit", "us")]
    values = times.to_physical().fill_null(np.iinfo(np.int64).max).to_numpy()
    found = np.abs(values) < LAST_TIME // unit
    return values * found * unit, found


def _from_numbers(cells: pl.Series) -> _Reading:
    """Epoch times, each in the unit that its size implies, or a spreadsheet's day numbers."""
    integers, fraction = cells.cast(pl.Int64, strict=False), np.zeros(1)
    if integers.has_nulls():
        parts = cells.cast(pl.String).str.replace(",", ".", literal=True).str.splitn(".", 2).struct
        fraction = ("0." + parts[1].fill_null("")).cast(pl.Float64, strict=False).to_numpy()
        integers = parts[0].cast(pl.Int64, strict=False) * pl.Series(fraction <= 1)
        fraction = np.where(fraction <= 1, fraction, 0)
    whole = integers.fill_null(0).to_numpy()
    if whole[0] < EARLIEST_EPOCH:
        found = (_SPREADSHEET_DAYS[0] <= whole) & (whole < _SPREADSHEET_DAYS[1])
        milliseconds = np.rint(fraction * 86_400_000).astype(np.int64)
        return _Reading((whole - _SPREADSHEET_1970) * DAY + milliseconds * 10**6, found, _NAIVE)
    # Cells in another unit than the first are left for another round.
    unit = epoch_unit(int(whole[0]))
    found = (EARLIEST_EPOCH * SECOND // unit <= whole) & (whole < LAST_TIME // unit)
    return _Reading(whole * unit + np.rint(fraction * unit).astype(np.int64), found, _ZONED)
