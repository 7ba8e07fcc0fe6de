"""Ticks on the wire: our own column batches, and single ticks that any producer can write."""

import math
from typing import Annotated

import msgspec
import numpy as np
from msgspec import Meta, Raw, Struct
from numpy.typing import NDArray

from tickwise_streamer.clock import LAST_TIME
from tickwise_streamer.errors import InputError
from tickwise_streamer.stamps import parse_time
from tickwise_streamer.ticks import Ticks, check_symbol

VERSION = 1

_Time = Annotated[int, Meta(ge=-LAST_TIME, le=LAST_TIME)]
_Rank = Annotated[int, Meta(ge=0, le=2**62)]
_Ratio = Annotated[float, Meta(gt=0)]


class _Outline(Struct):
    """Enough of a message to tell how to read the rest."""

    version: int = VERSION
    time: Raw = Raw(b"null")


class _Tick(Struct):
    symbol: str
    time: int | float | str
    price: float | str
    rank: _Rank | None = None
    log_return: float | None = None
    split: _Ratio | None = None


class _Columns(Struct):
    symbol: str
    time: list[_Time]
    price: list[float]
    rank: list[_Rank] | None = None
    log_return: list[float | None] | None = None
    split: list[_Ratio | None] | None = None


_decode_outline = msgspec.json.Decoder(_Outline | list[_Outline]).decode
_decode_tick = msgspec.json.Decoder(_Tick).decode
_decode_array = msgspec.json.Decoder(list[_Tick]).decode
_decode_columns = msgspec.json.Decoder(_Columns).decode


def encode_ticks(ticks: Ticks) -> bytes:
    columns = {name: getattr(ticks, name) for name in Ticks.__slots__ if name != "symbol"}
    lists = {name: column.tolist() for name, column in columns.items() if column is not None}
    return msgspec.json.encode({"version": VERSION, "symbol": ticks.symbol, **lists})


def decode_ticks(data: bytes) -> list[Ticks]:
    """Return a batch for each symbol in the message."""
    try:
        outline = _decode_outline(data)
        for part in outline if isinstance(outline, list) else (outline,):
            if part.version > VERSION:
                raise InputError(
                    f"The tick format {part.version} is newer than {VERSION}. Upgrade tickwise."
                )
        if isinstance(outline, list):
            return _from_array(_decode_array(data))
        if memoryview(outline.time)[0] == ord("["):
            return _from_columns(_decode_columns(data))
        return [_from_tick(_decode_tick(data))]
    except InputError:
        raise
    except (ValueError, RecursionError, msgspec.DecodeError) as error:
        raise InputError(f"Not a tick message: {error}.") from error


def _from_tick(tick: _Tick) -> Ticks:
    return Ticks(
        check_symbol(tick.symbol),
        np.array([parse_time(tick.time)], np.int64),
        np.array([tick.rank or 0], np.int64),
        np.array([_price(tick)]),
        None if tick.log_return is None else np.array([tick.log_return]),
        None if tick.split is None else np.array([tick.split]),
    )


def _from_array(ticks: list[_Tick]) -> list[Ticks]:
    by_symbol: dict[str, list[_Tick]] = {}
    for tick in ticks:
        by_symbol.setdefault(tick.symbol, []).append(tick)
    return [batch for own in by_symbol.values() for batch in _from_columns(_as_columns(own))]


def _as_columns(ticks: list[_Tick]) -> _Columns:
    times = [parse_time(tick.time) for tick in ticks]
    orders = zip(ticks, _order_among_equals(times), strict=True)
    returns, splits = [tick.log_return for tick in ticks], [tick.split for tick in ticks]
    return _Columns(
        symbol=ticks[0].symbol,
        time=times,
        price=[_price(tick) for tick in ticks],
        rank=[order if tick.rank is None else tick.rank for tick, order in orders],
        log_return=returns if any(value is not None for value in returns) else None,
        split=splits if any(splits) else None,
    )


def _from_columns(columns: _Columns) -> list[Ticks]:
    symbol, count = check_symbol(columns.symbol), len(columns.time)
    rank = _order_among_equals(columns.time) if columns.rank is None else columns.rank
    for column in (columns.price, rank, columns.log_return, columns.split):
        if column is not None and len(column) != count:
            raise ValueError("its columns differ in length")
    ticks = Ticks(
        symbol,
        np.array(columns.time, np.int64),
        np.array(rank, np.int64),
        np.array(columns.price, np.float64),
        _optional(columns.log_return),
        _optional(columns.split),
    )
    return [ticks] if count else []


def _price(tick: _Tick) -> float:
    if not math.isfinite(price := float(tick.price)):
        raise ValueError(f"price {tick.price!r} is not a finite number")
    return price


def _optional(column: list[float | None] | None) -> NDArray[np.float64] | None:
    return None if column is None else np.array(column, np.float64)


def _order_among_equals(times: list[int]) -> list[int]:
    seen: dict[int, int] = {}
    orders = []
    for time in times:
        seen[time] = order = seen.get(time, -1) + 1
        orders.append(order)
    return orders
