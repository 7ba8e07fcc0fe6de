"""Tables that are already in memory, as polars frames."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import polars as pl

from tickwise_streamer.errors import InputError
from tickwise_streamer.layout import unique_names


def as_frame(source: Any) -> tuple[pl.DataFrame, bool]:
    """Return the frame, and whether its columns came with names."""
    try:
        if isinstance(source, pl.DataFrame | pl.LazyFrame):
            return source.lazy().collect(), True
        if hasattr(source, "iloc"):
            return _from_pandas(source), True
        if isinstance(source, Mapping | pl.Series) or isinstance(next(iter(source)), Mapping):
            return pl.DataFrame(source), True
        array = np.asarray(source)
        if array.dtype.names:
            return pl.DataFrame(array), True
        columns = array.reshape(len(array), -1).T
        return pl.DataFrame(
            dict(zip(unique_names([""] * len(columns)), columns, strict=True))
        ), False
    except (TypeError, ValueError, StopIteration, pl.exceptions.PolarsError) as error:
        raise InputError(
            f"This {type(source).__name__} is empty or is no table. "
            "Give a path, a DataFrame or an array."
        ) from error


def _from_pandas(source: Any) -> pl.DataFrame:
    """Convert column by column, since ``polars.from_pandas`` would need pyarrow."""
    frame = source.to_frame(source.name or "price") if source.ndim == 1 else source
    if frame.index.dtype.kind != "i" or frame.index.name:
        frame = frame.reset_index()
    labels = [" ".join(map(str, name)) if isinstance(name, tuple) else name for name in frame]
    columns = []
    for name, (_, column) in zip(unique_names(map(str, labels)), frame.items(), strict=True):
        if getattr(column.dtype, "tz", None) and not column.equals(column.dt.normalize()):
            utc = pl.Series(name, column.dt.tz_convert(None).to_numpy())
            columns.append(utc.dt.replace_time_zone("UTC"))
        elif isinstance(column.dtype, np.dtype) and column.dtype.kind in "fiuM":
            columns.append(pl.Series(name, column.to_numpy()))
        else:
            columns.append(pl.Series(name, column.astype(object).map(str).tolist(), pl.String))
    return pl.DataFrame(columns)
