"""Turns the chunks of a table of prices into records, and counts what it leaves out."""

import re
from collections import Counter
from dataclasses import replace

import numpy as np
import polars as pl
from numpy.typing import NDArray

from tickwise_streamer import clock, numbers
from tickwise_streamer.columns import MIDNIGHT, Series, choose_columns
from tickwise_streamer.errors import InputError
from tickwise_streamer.settings import SourceSettings
from tickwise_streamer.spool import Records, joined, records
from tickwise_streamer.symbols import EMPTY, Symbols, no_such_symbol
from tickwise_streamer.table import Table
from tickwise_streamer.times import TimeReader, not_a_time


class PriceRows:
    def __init__(self, first: Table, settings: SourceSettings, default_symbol: str) -> None:
        self.columns = choose_columns(first, settings)
        self.times = TimeReader(settings)
        self.skipped: Counter[str] = Counter()
        self.rises = self.falls = 0
        """How often time goes forward and backward from one row to the next."""
        self.symbols = Symbols(settings.symbols)
        self._series = self._pick(first, settings.symbols, default_symbol)
        self._extras = [
            name for name in ("adjusted", "split") if any(getattr(s, name) for s in self._series)
        ]
        self._untimed: Counter[int] = Counter()
        self._footer: InputError | None = None
        self._has_rows = False

    def read(self, table: Table) -> Records:
        table, time = self._timed(table)
        if self.columns.correction:
            is_corrected = np.nan_to_num(table.numbers(self.columns.correction)) != 0
            self.skipped["corrected trades"] += int(is_corrected.sum())
            table, time = table[~is_corrected], time[~is_corrected]
        if self.columns.symbol:
            symbol = self.symbols.numbers(table, self.columns.symbol)
            self.skipped["rows without a symbol"] += int(np.sum(symbol == EMPTY))
            if symbol.min(initial=0) < 0:
                table, time, symbol = table[symbol >= 0], time[symbol >= 0], symbol[symbol >= 0]
            parts = [self._records(table, time, symbol, self._series[0])]
        else:
            parts = [self._records(table, time, np.int32(n), s) for n, s in enumerate(self._series)]
        self.rises += int(np.sum(time[1:] > time[:-1]))
        self.falls += int(np.sum(time[1:] < time[:-1]))
        rows = joined(parts)
        if not self.columns.time:
            self._count_off(rows)
        return rows

    def _pick(self, table: Table, wanted: list[str], default_symbol: str) -> list[Series]:
        series = self.columns.series
        if self.columns.symbol:
            if len(series) > 1:
                raise InputError(f"{table.name}: name the one price with --price-column.")
            return series
        if len(series) == 1 and len(wanted) <= 1:
            series = [replace(series[0], symbol=next(iter(wanted), series[0].symbol))]
        elif wanted:
            by_name = {str(one.symbol).upper(): one for one in series}
            for name in wanted:
                if name.upper() not in by_name:
                    raise no_such_symbol(table.name, name, [str(one.symbol) for one in series])
            series = [by_name[name] for name in dict.fromkeys(map(str.upper, wanted))]
        for one in series:
            self.symbols.add(one.symbol or default_symbol)
        return series

    def _timed(self, table: Table) -> tuple[Table, NDArray[np.int64]]:
        """The rows that have a time, and their times."""
        if not self.columns.time:
            table = table.without_blank_rows()
            return table, np.zeros(len(table), np.int64)
        column = self.columns.time[0]
        if len(self.columns.time) > 1:
            parts = [numbers.stripped(table.frame[part]) for part in self.columns.time]
            parts[0] = parts[0].str.replace(MIDNIGHT, "")
            gap = " " if len(parts) == 2 else "-"
            whole = pl.concat_str(parts, separator=gap, ignore_nulls=True).alias(column)
            table = replace(table, frame=table.frame.with_columns(whole))
        times = self.times.read(table, column)
        if self._footer and times.present.any():
            raise self._footer
        time = times.time
        if not times.present.all():
            self._check_untimed(table, column, times.present)
            table, time = table[times.present], time[times.present]
        self._has_rows |= len(table) > 0
        return table, time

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

    def _records(
        self,
        table: Table,
        time: NDArray[np.int64],
        symbol: NDArray[np.int32] | np.int32,
        series: Series,
    ) -> Records:
        price = table.numbers(series.prices[0])
        if len(series.prices) == 2:
            ask = table.numbers(series.prices[1])
            # A side that is zero, or of the other sign, is a placeholder for an absent quote.
            price = np.where(np.sign(price) * np.sign(ask) > 0, price / 2 + ask / 2, np.nan)
        extras = {
            name: table.numbers(column) if (column := getattr(series, name)) else np.nan
            for name in self._extras
        }
        rows = records(time=time, symbol=symbol, price=price, **extras)
        is_empty = np.isnan(price)
        self.skipped["empty prices"] += int(is_empty.sum())
        return rows[~is_empty] if is_empty.any() else rows

    def _count_off(self, rows: Records) -> None:
        order = np.argsort(rows["symbol"], kind="stable")
        symbols, starts = np.unique(rows["symbol"][order], return_index=True)
        for symbol, own in zip(symbols.tolist(), np.split(order, starts)[1:], strict=True):
            rows["time"][own] = clock.untimed(self._untimed[symbol], len(own))
            self._untimed[symbol] += len(own)
