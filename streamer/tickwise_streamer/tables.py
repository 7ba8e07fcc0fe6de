"""The one reader of tables, whatever their format, and the one writer of CSV."""

import csv
import os
import threading
from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import IO, Any

import numpy as np
import polars as pl

from tickwise_streamer import numbers
from tickwise_streamer.blocks import DAMAGED
from tickwise_streamer.errors import InputError, Unreadable
from tickwise_streamer.formats import file_chunks
from tickwise_streamer.frames import memory_chunks
from tickwise_streamer.settings import SourceSettings
from tickwise_streamer.table import Table

__all__ = ["Table", "read_chunks", "read_table", "write_csv"]

_FORMULA = r"^[=+\-@\t\r]"


def read_table(
    source: Any, known: Collection[str] = (), settings: SourceSettings | None = None
) -> Table:
    """Read a whole table. The ``known`` column names help to find its header."""
    chunks = list(read_chunks(source, known, settings or SourceSettings(), threading.Event()))
    frame = pl.concat([chunk.frame for chunk in chunks])
    lines = np.concatenate([chunk.lines for chunk in chunks])
    return replace(chunks[0], frame=frame, lines=lines, live=False).without_blank_rows()


def read_chunks(
    source: Any, known: Collection[str], settings: SourceSettings, closed: threading.Event
) -> Iterator[Table]:
    """Read a path, ``-``, a DataFrame or an array in flat memory. Yield at least one chunk."""
    if isinstance(source, str | os.PathLike):
        name = "standard input" if source == "-" else os.fsdecode(source)
        chunks = file_chunks(name, source, known, settings.encoding, closed)
    else:
        name = "the data"
        chunks = memory_chunks(name, source)
    decimal: str | None = settings.decimal
    try:
        for chunk in chunks:
            if not chunk.columns:
                raise Unreadable("there are no plain columns. Give a flat table.")
            decimal = decimal or numbers.decimal_mark(chunk.frame)
            yield replace(chunk, decimal=decimal)
    except InputError:
        raise
    except Unreadable as error:
        raise InputError(f"{name}: {error}") from error
    except (*DAMAGED, csv.Error, pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        cause = getattr(error, "strerror", None) or str(error).partition("\n")[0]
        raise InputError(f"{name}: cannot be read: {cause}. Check the file.") from error


def write_csv(
    columns: Mapping[str, Any] | pl.DataFrame, file: str | Path | IO[Any], header: bool = True
) -> None:
    """Write times in ISO 8601, and put an apostrophe before text that could run as a formula."""
    frame = columns if isinstance(columns, pl.DataFrame) else pl.DataFrame(columns)
    safe = frame.with_columns(
        column.str.replace(_FORMULA, "'$0")
        for column in frame
        if column.dtype == pl.String and column.str.contains(_FORMULA).any()
    )
    safe.write_csv(file, include_header=header, datetime_format="%Y-%m-%dT%H:%M:%S%.fZ")
