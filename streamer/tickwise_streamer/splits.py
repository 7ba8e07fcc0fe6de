"""Marks the splits that a user lists on any source's ticks."""

import re
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from tickwise_streamer.clock import HOUR
from tickwise_streamer.columns import SPLITS, SYMBOLS, TIMES
from tickwise_streamer.settings import SourceSettings
from tickwise_streamer.source import Source
from tickwise_streamer.tables import Table, read_table
from tickwise_streamer.ticks import Ticks
from tickwise_streamer.times import read_times

_RATIOS = ["ratio", *SPLITS]
_FRACTION = re.compile(r"(\d+(?:[.,]\d+)?)(?:\s*(?::|/|-?for-?)\s*(\d+(?:[.,]\d+)?))?")


class WithSplits(Source):
    def __init__(self, source: Source, settings: SourceSettings) -> None:
        vars(self).update({name: getattr(source, name) for name in _SHARED})
        self._source = source
        self._denies_all = str(settings.splits).lower() == "none"
        self._listed = [] if self._denies_all else _read_splits(settings)

    def __iter__(self) -> Iterator[Ticks]:
        latest: dict[str, int] = {}
        for ticks in self._source:
            split = np.full(len(ticks), 1.0 if self._denies_all else np.nan)
            if ticks.split is not None and not self._denies_all:
                split[:] = ticks.split
            before = latest.get(ticks.symbol, int(ticks.time[0]))
            latest[ticks.symbol] = max(before, int(ticks.time.max()))
            ratios: dict[int, float] = {}
            for symbol, start, ratio in self._listed:
                if symbol in ("", ticks.symbol.upper()) and before < start <= latest[ticks.symbol]:
                    row = int(np.argmax(ticks.time >= start))
                    split[row] = ratios[row] = ratios.get(row, 1.0) * ratio
            yield replace(ticks, split=split) if ratios or self._denies_all else ticks


_SHARED = ("closed", "symbols", "named", "total", "live", "rate", "dividend_yield", "counts")


def _read_splits(settings: SourceSettings) -> list[tuple[str, int, float]]:
    """Each split's symbol, or none for all; the start of its day; and its ratio."""
    table = read_table(settings.splits, [*TIMES, *SYMBOLS, *_RATIOS])
    date = table.require("date", "exdate", *TIMES)
    times = read_times(table, date, SourceSettings(calendar=settings.calendar))
    if not times.present.all():
        row = int(times.present.argmin())
        raise table.error(row, "the split has no date. Give the first day of the new shares.")
    starts = times.time - 16 * HOUR * times.daily
    symbol = table.find(*SYMBOLS)
    symbols = [name.upper() for name in table.texts(symbol)] if symbol else [""] * len(table)
    texts = table.texts(table.require(*_RATIOS))
    ratios = [_ratio(table, row, text) for row, text in enumerate(texts)]
    return list(dict.fromkeys(zip(symbols, starts.tolist(), ratios, strict=True)))


def _ratio(table: Table, row: int, text: str) -> float:
    if match := _FRACTION.fullmatch(text):
        new, old = (float(part.replace(",", ".")) for part in match.groups("1"))
        if new and old:
            return new / old
    raise table.error(row, f"{text!r} is no ratio. Give new shares to old, such as 4 or 1:10.")
