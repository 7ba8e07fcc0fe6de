"""Ticks on the wire: our own column batches, and single ticks that any producer can write."""

import re
from collections import Counter, defaultdict
from datetime import UTC, datetime
from decimal import Decimal
from typing import Annotated

import msgspec
import numpy as np

from tickwise_streamer import clock
from tickwise_streamer.errors import InputError
from tickwise_streamer.ticks import Ticks, check_symbol

VERSION = 1
EARLIEST_EPOCH = 10**8
"""Smaller numbers would be times before March 1973, and are more likely counters or dates."""
EPOCH_UNITS = ((10**11, 10**9), (10**14, 10**6), (10**17, 10**3), (2**63, 1))
"""An epoch time below the first number of a pair counts units of the second, in nanoseconds."""

_RFC_3339 = re.compile(r"(\d{4}-\d\d-\d\d[Tt ]\d\d:\d\d:\d\d)(?:\.(\d+))?([Zz]|[+-]\d\d:?\d\d)")
_DATE = re.compile(r"\d{4}-\d\d-\d\d")

_Rank = Annotated[int, msgspec.Meta(ge=0, le=2**62)]
_Ratio = Annotated[float, msgspec.Meta(gt=0)]


class _Versioned(msgspec.Struct):
    version: int = VERSION


class _Tick(_Versioned, kw_only=True):
    symbol: str
    time: int | float | str
    price: float | str
    rank: _Rank | None = None
    log_return: float | None = None
    split: _Ratio | None = None


class _Message(_Tick, kw_only=True, omit_defaults=True):
    """One tick, or a batch with a list in each column."""

    time: int | float | str | list[int]  # type: ignore[assignment]
    price: float | str | list[float]  # type: ignore[assignment]
    rank: _Rank | list[_Rank] | None = None  # type: ignore[assignment]
    log_return: float | list[float | None] | None = None  # type: ignore[assignment]
    split: _Ratio | list[_Ratio | None] | None = None  # type: ignore[assignment]


_decode = msgspec.json.Decoder(_Message | list[_Tick]).decode


def encode_ticks(ticks: Ticks) -> bytes:
    columns = {name: getattr(ticks, name) for name in Ticks.__slots__ if name != "symbol"}
    lists = {name: column.tolist() for name, column in columns.items() if column is not None}
    return msgspec.json.encode({"version": VERSION, "symbol": ticks.symbol, **lists})


def decode_ticks(data: bytes) -> list[Ticks]:
    """Return a batch for each symbol in the message."""
    try:
        message = _decode(data)
        ticks = message if isinstance(message, list) else [message]
        _check_version(max((tick.version for tick in ticks), default=VERSION))
        if isinstance(message, _Message) and isinstance(message.time, list):
            batches = [_batch(message)]
        else:
            batches = _gather(ticks)
    except InputError:
        raise
    except (ValueError, ArithmeticError, RecursionError, msgspec.DecodeError) as error:
        _check_version(_stated_version(data))
        raise InputError(f"Not a tick message: {str(error)[:200]}.") from error
    return [batch for batch in batches if len(batch)]


def parse_time(time: int | float | str) -> int:
    """Nanoseconds since 1970 of an RFC 3339 time, a date's close, or an epoch time in any unit."""
    if not isinstance(time, str):
        for limit, unit in EPOCH_UNITS:
            if EARLIEST_EPOCH <= time < limit:
                return int(Decimal(str(time)) * unit)
    elif match := _RFC_3339.fullmatch(time):
        whole, fraction, zone = match.groups("")
        seconds = datetime.fromisoformat((whole + zone).upper()).astimezone(UTC).timestamp()
        return int(seconds) * 10**9 + int(fraction[:9].ljust(9, "0"))
    elif _DATE.fullmatch(time) and "1700" < time < "2200":
        return int(clock.close_of(np.array([time], dtype="datetime64[D]"))[0])
    raise ValueError(f"time {time!r} is not an epoch time, a date, or RFC 3339 with its zone")


def _stated_version(data: bytes) -> int:
    try:
        return msgspec.json.decode(data, type=_Versioned).version
    except (ValueError, RecursionError, msgspec.DecodeError):
        return VERSION


def _check_version(version: int) -> None:
    if version > VERSION:
        raise InputError(f"The tick format {version} is newer than {VERSION}. Upgrade tickwise.")


def _gather(ticks: list[_Tick] | list[_Message]) -> list[Ticks]:
    by_symbol = defaultdict(list)
    for tick in ticks:
        # Converting again refuses a lone tick that has a list in a column.
        by_symbol[tick.symbol].append(msgspec.convert(tick, _Tick, from_attributes=True))
    return [_batch(_as_columns(symbol, rows)) for symbol, rows in by_symbol.items()]


def _as_columns(symbol: str, rows: list[_Tick]) -> _Message:
    times = [parse_time(row.time) for row in rows]
    orders = zip(rows, _order_among_equals(times), strict=True)
    returns, splits = [row.log_return for row in rows], [row.split for row in rows]
    return _Message(
        symbol=symbol,
        time=times,
        price=[float(row.price) for row in rows],
        rank=[order if row.rank is None else row.rank for row, order in orders],
        log_return=returns if any(value is not None for value in returns) else None,
        split=splits if any(splits) else None,
    )


def _order_among_equals(times: list[int]) -> list[int]:
    seen: Counter[int] = Counter()
    orders = []
    for time in times:
        orders.append(seen[time])
        seen[time] += 1
    return orders


def _batch(message: _Message) -> Ticks:
    time = np.array(message.time, dtype=np.int64)
    rank = _order_among_equals(time.tolist()) if message.rank is None else message.rank
    price = np.array(message.price, dtype=np.float64)
    log_return, split = (
        None if column is None else np.array(column, dtype=np.float64)
        for column in (message.log_return, message.split)
    )
    ranks = np.array(rank, dtype=np.int64)
    if any(c is not None and c.shape != time.shape for c in (ranks, price, log_return, split)):
        raise ValueError("its columns differ in length")
    if not np.isfinite(price).all():
        raise ValueError("a price is not a finite number")
    return Ticks(check_symbol(message.symbol), time, ranks, price, log_return, split)
