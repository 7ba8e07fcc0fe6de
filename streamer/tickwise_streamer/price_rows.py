"""Turns the chunks of a table of prices into records, and counts what it leaves out."""

import re
from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl
from numpy.typing import NDArray

from tickwise_streamer import clock, numbers
from tickwise_streamer.columns import Series, choose_columns
from tickwise_streamer.errors import InputError
from tickwise_streamer.settings import SourceSettings
from tickwise_streamer.spool import Records, records
from tickwise_streamer.tables import Table
from tickwise_streamer.ticks import check_symbol
from tickwise_streamer.times import TimeReader, not_a_time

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


class PriceRows:
    def __init__(self, first: Table, settings: SourceSettings, default_symbol: str) -> None:
        self.columns = choose_columns(first, settings)
        self.times = TimeReader(settings)
        self.skipped: Counter[str] = Counter()
        self.rises = self.falls = 0
        """How often time goes forward and backward from one row to the next."""
        self.symbols: dict[str, int] = {}
        """Each symbol's number in the records."""
        self.passed_over: set[str] = set()
        self._wanted = settings.symbols
        self._series = self._pick(first, self.columns.series, default_symbol)
        self._spellings: dict[str, str] = {}
        self._untimed: Counter[int] = Counter()
        self._footer: InputError | None = None
        self._has_rows = False

    def read(self, table: Table) -> Records:
        table, time = self._timed(table)
        if self.columns.correction:
            is_corrected = np.nan_to_num(table.numbers(self.columns.correction)) != 0
            table, time = self._without(is_corrected, "corrected trades", table, time)
        if self.columns.symbol:
            symbol = self._symbol_numbers(table, self.columns.symbol)
            self.skipped["rows without a symbol"] += int(np.sum(symbol == -2))
            if symbol.min(initial=0) < 0:
                table, time, symbol = table[symbol >= 0], time[symbol >= 0], symbol[symbol >= 0]
            parts = [self._records(table, time, symbol, self._series[0])]
        else:
            parts = [self._records(table, time, np.int32(n), s) for n, s in enumerate(self._series)]
        self.rises += int(np.sum(time[1:] > time[:-1]))
        self.falls += int(np.sum(time[1:] < time[:-1]))
        rows = parts[0] if len(parts) == 1 else np.concatenate(parts)
        if not self.columns.time:
            self._count_off(rows)
        return rows

    def _pick(self, table: Table, series: list[Series], default_symbol: str) -> list[Series]:
        if self.columns.symbol:
            if len(series) > 1:
                raise InputError(f"{table.name}: name the one price with --price-column.")
            return series
        if len(series) == 1 and len(self._wanted) <= 1:
            series = [replace(series[0], symbol=next(iter(self._wanted), series[0].symbol))]
        elif self._wanted:
            by_name = {str(one.symbol).upper(): one for one in series}
            for name in self._wanted:
                if name.upper() not in by_name:
                    raise no_such_symbol(table.name, name, [str(one.symbol) for one in series])
            series = [by_name[name] for name in dict.fromkeys(map(str.upper, self._wanted))]
        for one in series:
            self.symbols[check_symbol(one.symbol or default_symbol)] = len(self.symbols)
        return series

    def _timed(self, table: Table) -> tuple[Table, NDArray[np.int64]]:
        """The rows that have a time, and their times."""
        if not self.columns.time:
            table = table.without_blank_rows()
            return table, np.zeros(len(table), np.int64)
        column = self.columns.time[0]
        if len(self.columns.time) > 1:
            parts = [numbers.stripped(table.frame[part]) for part in self.columns.time]
            gap = " " if len(parts) == 2 else "-"
            joined = pl.concat_str(parts, separator=gap, ignore_nulls=True).alias(column)
            table = replace(table, frame=table.frame.with_columns(joined))
        times = self.times.read(table, column)
        if self._footer and times.present.any():
            raise self._footer
        if not times.present.all():
            self._check_untimed(table, column, times.present)
            table = table[times.present]
        self._has_rows |= len(table) > 0
        return table, times.time[times.present]

    def _check_untimed(self, table: Table, column: str, is_timed: NDArray[np.bool_]) -> None:
        """Rows without a time may be headings and notes, but not prices among the others."""
        last_timed_line = table.lines[is_timed].max(initial=0)
        rest = table[~is_timed].without_blank_rows()
        is_priced = np.zeros(len(rest), np.bool_)
        for series in self._series:
            values = numbers.parse_numbers(rest.frame[series.prices[0]], table.decimal)
            is_priced |= values.is_not_null().to_numpy()
        is_empty = numbers.is_missing(rest.frame[column]).to_numpy()
        self.skipped["rows without a time"] += int(np.sum(is_priced & is_empty))
        rest = rest[is_priced & ~is_empty]
        for row, text in enumerate(rest.texts(column)):
            is_words = not re.search(r"\d", text) and (self._has_rows or is_timed.any())
            if rest.lines[row] < last_timed_line or not is_words:
                raise not_a_time(rest, column, row)
            self._footer = self._footer or not_a_time(rest, column, row)
            self.skipped["rows of notes at the end"] += 1

    def _without(
        self, unwanted: NDArray[np.bool_], reason: str, table: Table, time: NDArray[np.int64]
    ) -> tuple[Table, NDArray[np.int64]]:
        self.skipped[reason] += int(unwanted.sum())
        return (table[~unwanted], time[~unwanted]) if unwanted.any() else (table, time)

    def _symbol_numbers(self, table: Table, column: str) -> NDArray[np.int32]:
        """Each row's symbol by number; -1 if it is not wanted, and -2 if the cell is empty."""
        cells = table.frame[column].cast(pl.String).fill_null("")
        is_single = len(cells) > 0 and (cells == cells[0]).all()
        distinct = cells[:1] if is_single else cells.unique(maintain_order=True)
        wanted = {name.upper() for name in self._wanted}
        numbered = []
        for cell, name in zip(
            distinct, numbers.stripped(distinct).str.normalize("NFKC"), strict=True
        ):
            name = self._spellings.setdefault(name.upper(), name)
            if not name:
                numbered.append(-2)
            elif wanted and name.upper() not in wanted:
                self.passed_over.add(name)
                numbered.append(-1)
            else:
                try:
                    numbered.append(self.symbols.setdefault(check_symbol(name), len(self.symbols)))
                except InputError as error:
                    raise table.error(cells.index_of(cell) or 0, str(error)) from error
        if is_single:
            return np.full(len(cells), numbered[0], np.int32)
        return cells.replace_strict(distinct, numbered, return_dtype=pl.Int32).to_numpy()

    def _records(
        self, table: Table, time: NDArray[np.int64], symbol: object, series: Series
    ) -> Records:
        price = table.numbers(series.prices[0])
        if len(series.prices) == 2:
            ask = table.numbers(series.prices[1])
            # A side that is zero, or of the other sign, is a placeholder for an absent quote.
            price = np.where(price * ask > 0, (price + ask) / 2, np.nan)
        extras = {
            name: table.numbers(column) if (column := getattr(series, name)) else np.nan
            for name in ("adjusted", "split")
            if any(getattr(one, name) for one in self._series)
        }
        rows = records(time=time, symbol=symbol, price=price, **extras)
        is_empty = np.isnan(price)
        self.skipped["empty prices"] += int(is_empty.sum())
        return rows[~is_empty] if is_empty.any() else rows

    def _count_off(self, rows: Records) -> None:
        for symbol in np.unique(rows["symbol"]).tolist():
            own = np.flatnonzero(rows["symbol"] == symbol)
            rows["time"][own] = clock.untimed(self._untimed[symbol], len(own))
            self._untimed[symbol] += len(own)


def no_such_symbol(name: str, symbol: str, symbols: list[str]) -> InputError:
    shown = ", ".join(symbols[:50]) + (", ..." if len(symbols) > 50 else "")
    return InputError(f"{name}: there is no symbol {symbol!r}. Choose from {shown}.")
