"""Where vendors' files keep a chain's rows, and its time and spot."""

import re
from collections.abc import Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
import numpy as np
import polars as pl

from tickwise_pricer.column_names import aliases
from tickwise_pricer.quotes.codes import CODE_COLUMNS
from tickwise_streamer.tables import Table, read_table

# As in Cboe's titles: "Jan 24 2011 @ 14:03 ET", and "SPX (S&P 500 INDEX), Last: 1290.59, ...".
_STAMP = re.compile(r"\b(\d+ \w+|\w+ \d+,?) \d{4} (at|@) \d[^,;]*")
_SPOT = re.compile(r", (?:Last: *)?(\d+(?:\.\d*)?),")
_MOST_COLUMNS = 100  # Rows with keys of their own would cost the square of their number.


class Opened(NamedTuple):
    table: Table
    facts: Table
    """Where to look for the time and the spot."""


def open_chain(source: Any, names: Sequence[str] = ()) -> Opened:
    """Read what may be a chain, or a table with these ``names``. A pipe can be read only once."""
    is_json = isinstance(source, str | Path) and Path(source).suffix.lower() == ".json"
    if is_json and (opened := _open_document(Path(source))):
        return opened
    table = read_table(source, ("bid", "ask", "strike", *CODE_COLUMNS, *aliases("expiry"), *names))
    title = " ".join(", ".join(filter(None, row)) + ";" for row in table.above)
    if not (stamp := _STAMP.search(title)):
        return Opened(table, table)
    spot = _SPOT.search(title)
    facts = {"time": stamp[0].replace("@", "at"), "spot": spot and spot[1]}
    return Opened(table, _table(table.name, [facts]))


def _open_document(path: Path) -> Opened | None:
    """None for all but a nested JSON document. The table reader takes the rest, or says why not."""
    with suppress(OSError, ValueError, RecursionError):
        if found := _nested(msgspec.json.decode(path.read_text("utf-8-sig"))):
            rows, facts = found
            return Opened(_table(str(path), rows), _table(str(path), [facts]))
    return None


def _nested(document: Any) -> tuple[list[Any], dict[str, Any]] | None:
    """The first list of objects in a JSON document, and the object that holds it."""
    for value in document.values() if isinstance(document, dict) else ():
        if isinstance(value, list) and value and all(isinstance(row, dict) for row in value):
            return value, document
        if found := _nested(value):
            return found
    return None


def _table(name: str, rows: list[dict[str, Any]]) -> Table:
    """All as text, so that a cell of another type is named like any other that is no number."""
    keys = dict.fromkeys(key for row in rows for key in row)
    cells = {key: [_text(row.get(key)) for row in rows] for key in islice(keys, _MOST_COLUMNS)}
    return Table(name, pl.DataFrame(cells), 1 + np.arange(len(rows)), decimal="point")


def _text(value: Any) -> str:
    return str(value) if isinstance(value, str | float | int) else ""
