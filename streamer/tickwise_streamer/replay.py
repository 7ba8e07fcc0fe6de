"""A table of prices as a source of ticks."""

import os
from collections import defaultdict
from collections.abc import Iterator
from itertools import chain
from typing import Any

import numpy as np

from tickwise_streamer.clock import DAY, HOUR, MINUTE
from tickwise_streamer.columns import KNOWN
from tickwise_streamer.errors import InputError
from tickwise_streamer.price_rows import PriceRows
from tickwise_streamer.settings import SourceSettings
from tickwise_streamer.source import BATCH_SIZE, Report, Source
from tickwise_streamer.spool import Records, Spool, in_order
from tickwise_streamer.symbols import symbol_of_file
from tickwise_streamer.tables import Table, read_chunks
from tickwise_streamer.ticks import Ranker, Ticks
from tickwise_streamer.times import NEW_YORK


class Replay(Source):
    """Sorts a file by time. A pipe that is still open passes its rows on as they come."""

    def __init__(self, spec: Any, settings: SourceSettings, report: Report) -> None:
        super().__init__()
        chunks = read_chunks(spec, KNOWN, settings, self.closed)
        first = next(chunks)
        self._name = first.name
        self._report: Report = lambda notice: report(f"{first.name}: {notice}.")
        is_file = isinstance(spec, str | os.PathLike) and os.path.isfile(spec)
        default_symbol = symbol_of_file(first.name) if is_file else "PRICE"
        self._rows = rows = PriceRows(first, settings, default_symbol)
        head = rows.read(first)
        self._check_zone(first, head)
        columns = rows.columns
        may_mix_assets = not (columns.symbol or settings.symbol_column)
        if may_mix_assets and columns.time and len(rows.symbols.names) == 1:
            _check_one_series(first, head)
        self.named = bool(settings.symbol or columns.symbol or columns.series[0].symbol)
        self.live = first.live and rows.falls <= rows.rises
        self._batches: Iterator[Records] = chain([head], map(rows.read, chunks))
        if not self.live:
            self._sort()
        self.symbols = [] if self.live and columns.symbol else list(rows.symbols.names)
        self._report_choices(default_symbol)
        if not self.live:
            self._report_skipped()

    def __iter__(self) -> Iterator[Ticks]:
        series: dict[int, _Series] = defaultdict(lambda: _Series(bool(self._rows.times.daily)))
        for rows in self._batches:
            for own in _by_symbol(rows):
                if self.closed.is_set():
                    return
                symbol = int(own["symbol"][0])
                yield series[symbol].ticks(self._rows.symbols.names[symbol], own)
        if self.live:
            self._report_skipped()

    def _sort(self) -> None:
        rows, spool = self._rows, Spool()
        for batch in self._batches:
            spool.add(batch)
        rows.symbols.check_wanted(self._name)
        if not len(spool):
            raise InputError(f"{self._name}: no row has a price. Read {rows.columns.describe()}.")
        self.total = len(spool)
        self._batches = spool.drain(len(rows.symbols.names), reverse_ties=rows.falls > rows.rises)

    def _check_zone(self, table: Table, head: Records) -> None:
        """A vendor's bare dump is in the vendor's own zone, which nothing in it tells."""
        zone = self._rows.times.assumed_zone
        if zone == "UTC" and table.unit == "line" and not table.has_header and len(head):
            # The currencies' week opens at 17:00 in New York.
            opens_with_currencies = 0 <= head["time"][0] % DAY - 17 * HOUR < MINUTE
            raise InputError(
                f"{table.name}: the times name no zone. Give it, as in "
                f"--timezone {NEW_YORK if opens_with_currencies else zone}"
            )

    def _report_choices(self, default_symbol: str) -> None:
        rows, times = self._rows, self._rows.times
        choices = [
            rows.columns.describe(),
            not self.named and f"symbol {default_symbol} (--symbol renames it)",
            times.date_order and f"dates as {times.date_order}",
            times.assumed_zone and f"times taken as {times.assumed_zone} (--timezone overrules)",
            rows.falls > rows.rises and "newest first",
            rows.falls and rows.rises and not self.live and "sorted by time",
        ]
        self._report("; ".join(choice for choice in choices if isinstance(choice, str)))

    def _report_skipped(self) -> None:
        if skipped := +self._rows.skipped:
            self._report("skipped " + ", ".join(f"{why}: {n:,}" for why, n in skipped.items()))


def _check_one_series(table: Table, head: Records) -> None:
    """Several assets' rows, read as one series, keep leaping from one level to another."""
    rows = in_order(head[head["price"] > 0])
    leaps = (np.abs(np.diff(np.log(rows["price"]))) > 0.05) & (np.diff(rows["time"]) < HOUR)
    if leaps.sum() > max(0.3 * len(leaps), 5):
        raise InputError(
            f"{table.name}: the rows seem to be of several assets. {table.listing()} "
            "Name the one that tells them apart with --symbol-column, or give it none."
        )


def _by_symbol(rows: Records) -> Iterator[Records]:
    groups = [rows]
    if np.any(rows["symbol"] != rows["symbol"][:1]):
        # numpy sorts 16-bit numbers by radix, ten times faster.
        symbols = rows["symbol"].astype(np.min_scalar_type(rows["symbol"].max()))
        rows = rows.take(np.argsort(symbols, kind="stable"))
        groups = np.split(rows, np.flatnonzero(np.diff(rows["symbol"])) + 1)
    for group in groups:
        for first in range(0, len(group), BATCH_SIZE):
            yield group[first : first + BATCH_SIZE]


class _Series:
    """What one symbol's next ticks need to know of its earlier ones."""

    def __init__(self, daily: bool) -> None:
        self._daily = daily
        self._ranker = Ranker()
        self._price = self._adjusted = np.nan

    def ticks(self, symbol: str, rows: Records) -> Ticks:
        time, price = rows["time"].copy(), rows["price"].copy()
        fields = rows.dtype.names or ()
        log_return = split = None
        if "adjusted" in fields:
            # A price that cannot be used is passed over. After a price that is used but has no
            # adjusted value, the adjusted return would count that move again.
            usable = price > 0
            adjusted = np.where(rows["adjusted"] > 0, rows["adjusted"], np.nan)[usable]
            adjusted = np.concatenate([[self._adjusted], adjusted])
            self._adjusted = adjusted[-1]
            log_return = np.full(len(rows), np.nan)
            with np.errstate(over="ignore", divide="ignore"):
                moves = np.log(adjusted[1:] / adjusted[:-1])
            log_return[usable] = np.where(np.isinf(moves), np.nan, moves)
        if "split" in fields:
            split = np.where(rows["split"] <= 0, 1.0, rows["split"])
        rank = self._ranker(time)
        if self._daily:
            # Two trades may be alike, but a day's close given twice is one tick.
            rank[np.diff(price, prepend=self._price) == 0] = 0
            self._price = price[-1]
        return Ticks(symbol, time, rank, price, log_return, split)
