"""A DataFrame or an array as chunks of a table."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from tickwise_streamer.errors import Unreadable
from tickwise_streamer.layout import unique_names
from tickwise_streamer.table import Table

_CHUNK_ROWS = 1 << 18


def memory_chunks(name: str, source: Any) -> Iterator[Table]:
    try:
        frame, has_header = _as_frame(source)
    except (
        TypeError,
        ValueError,
        OverflowError,
        StopIteration,
        pl.exceptions.PolarsError,
    ) as error:
        raise Unreadable(
            f"this {type(source).__name__} is empty or is no table. "
            "Give a path, a DataFrame or an array."
        ) from error
    for chunk in frame_chunks(name, frame.lazy()):
        yield replace(chunk, has_header=has_header)


def frame_chunks(name: str, frame: pl.LazyFrame) -> Iterator[Table]:
    for first in range(0, frame.select(pl.len()).collect().item() or 1, _CHUNK_ROWS):
        rows = frame.slice(first, _CHUNK_ROWS).collect()
        columns = [_plain(column) for column in rows if not column.dtype.is_nested()]
        names = unique_names(column.name for column in columns)
        plain = pl.DataFrame(dict(zip(names, columns, strict=True)))
        yield Table(name, plain, first + 1 + np.arange(len(rows)))


def _plain(column: pl.Series) -> pl.Series:
    """A column that polars can show as text."""
    if column.dtype == pl.Duration:  # Since midnight, beside a date.
        return column.dt.total_nanoseconds().cast(pl.Time, strict=False)
    if column.dtype in (pl.Binary, pl.Object):
        cells = (c.decode(errors="replace") if isinstance(c, bytes) else str(c) for c in column)
        return pl.Series(column.name, cells, pl.String)
    return column


def _as_frame(source: Any) -> tuple[pl.DataFrame, bool]:
    """The frame, and whether its columns came with names."""
    if isinstance(source, pl.DataFrame):
        return source, True
    if isinstance(source, pl.LazyFrame):
        return source.collect(), True
    if hasattr(source, "iloc"):
        return _from_pandas(source), True
    if isinstance(source, Mapping | pl.Series) or isinstance(next(iter(source)), Mapping):
        return pl.DataFrame(source), True
    array = np.asarray(source)
    if array.dtype.names:
        return pl.DataFrame(array), True
    columns = np.atleast_2d(array.T)
    return pl.DataFrame(dict(zip(unique_names([""] * len(columns)), columns, strict=True))), False


def _from_pandas(source: Any) -> pl.DataFrame:
    """Convert column by column, since ``polars.from_pandas`` would need pyarrow."""
    frame = source.to_frame(source.name or "price") if source.ndim == 1 else source
    if frame.index.dtype.kind != "i" or frame.index.name:
        frame = frame.reset_index()
    labels = [" ".join(map(str, name)) if isinstance(name, tuple) else name for name in frame]
    columns = []
    for name, (_, column) in zip(unique_names(map(str, labels)), frame.items(), strict=True):
        # Local midnights stay text, which keeps their dates.
        if getattr(column.dtype, "tz", None) and not column.equals(column.dt.normalize()):
            utc = pl.Series(name, column.dt.tz_convert(None).to_numpy())
            columns.append(utc.dt.replace_time_zone("UTC"))
        elif isinstance(column.dtype, np.dtype) and column.dtype.kind in "fiuMm":
            columns.append(pl.Series(name, column.to_numpy()))
        else:
            columns.append(pl.Series(name, column.astype(object).map(str).tolist(), pl.String))
    return pl.DataFrame(columns)
