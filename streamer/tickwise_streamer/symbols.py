"""The symbols of a table of prices: from a column of them, or else from the file's name."""

import re
from collections.abc import Collection
from pathlib import Path

import numpy as np
import polars as pl
from numpy.typing import NDArray

from tickwise_streamer import numbers
from tickwise_streamer.errors import InputError
from tickwise_streamer.table import Table
from tickwise_streamer.ticks import check_symbol

UNWANTED, EMPTY = -1, -2

_INCIDENTAL = re.compile(
    r"\(\d+\)|(?<![^\W_])((19|20)\d\d([-_]?\d\d){1,2}|history|historical|daily|intraday|prices?"
    r"|data|ticks|trades|quotes|bars|copy|(?<!\.)(from|to)|\d+(m|min|h|d))(?![^\W_])",
    re.IGNORECASE,
)
_EXTENSIONS = re.compile(r"(\.(csv|tsv|txt|dat|jsonl?|ndjson|parquet|gz|zip|zst|bz2|xz))+$", re.I)


def symbol_of_file(name: str) -> str:
    """A file's name without what changes as it grows: spy_history_to_2025-09-02.csv is SPY."""
    stem = _EXTENSIONS.sub("", Path(name).name)
    words = re.findall(r"[^\W_]+(?:[-.=][^\W_]+)*", _INCIDENTAL.sub(" ", stem))
    return ("_".join(words or re.findall(r"\w+", stem)).upper() or "PRICE")[:60]


class Symbols:
    """Numbers symbols as they appear. Whatever its case, a name keeps its first spelling."""

    def __init__(self, wanted: Collection[str]) -> None:
        self.names: list[str] = []
        self._wanted = {name.upper(): name for name in wanted}
        self._by_name: dict[str, int] = {"": EMPTY}
        self._by_cell: dict[str, int] = {}

    def add(self, name: str) -> int:
        self.names.append(check_symbol(name))
        self._by_name[name.upper()] = len(self.names) - 1
        return len(self.names) - 1

    def numbers(self, table: Table, column: str) -> NDArray[np.int32]:
        """Each row's symbol by its place in ``names``, or else UNWANTED or EMPTY."""
        cells = table.frame[column].cast(pl.String).fill_null("")
        is_single = len(cells) > 0 and (cells == cells[0]).all()
        distinct = cells[:1] if is_single else cells.unique(maintain_order=True)
        new = pl.Series([c for c in distinct.to_list() if c not in self._by_cell], dtype=pl.String)
        for cell, name in zip(new, numbers.stripped(new).str.normalize("NFKC"), strict=True):
            try:
                self._by_cell[cell] = self._number(name)
            except InputError as error:
                raise table.error(cells.index_of(cell) or 0, str(error)) from error
        numbered = [self._by_cell[cell] for cell in distinct.to_list()]
        if is_single:
            return np.full(len(cells), numbered[0], np.int32)
        return cells.replace_strict(distinct, numbered, return_dtype=pl.Int32).to_numpy()

    def check_wanted(self, source: str) -> None:
        for upper, name in self._wanted.items():
            if upper not in self._by_name:
                raise no_such_symbol(source, name, sorted(filter(None, self._by_name)))

    def _number(self, name: str) -> int:
        upper = name.upper()
        if upper in self._by_name:
            return self._by_name[upper]
        if self._wanted and upper not in self._wanted:
            return self._by_name.setdefault(upper, UNWANTED)
        return self.add(name)


def no_such_symbol(name: str, symbol: str, symbols: list[str]) -> InputError:
    shown = ", ".join(symbols[:50]) + (", ..." if len(symbols) > 50 else "")
    return InputError(f"{name}: there is no symbol {symbol!r}. Choose from {shown}.")
