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
_NUMBER = r"(\d{1,9}(?:[.,]\d{1,20})?)"
_FRACTION = re.compile(rf"{_NUMBER}(?:\s*(?::|/|-?for-?)\s*{_NUMBER})?")
_SHARED = ("closed", "symbols", "named", "total", "live", "rate", "dividend_yield", "counts")
_EVERY_SYMBOL = ""

_Listed = dict[str, list[tuple[int, float]]]
"""By symbol in capitals: the start of each split's day, and its ratio."""


class WithSplits(Source):
    def __init__(self, source: Source, settings: SourceSettings) -> None:
        vars(self).update({name: getattr(source, name) for name in _SHARED})
        self._source = source
        self._listed = None if str(settings.splits).lower() == "none" else _read_splits(settings)

    def __iter__(self) -> Iterator[Ticks]:
        if self._listed is None:
            return (replace(ticks, split=np.ones(len(ticks))) for ticks in self._source)
        return _marked(self._source, self._listed)


def _marked(source: Source, listed: _Listed) -> Iterator[Ticks]:
    latest: dict[str, int] = {}
    for ticks in source:
        before = latest.get(ticks.symbol, int(ticks.time[0]))
        latest[ticks.symbol] = max(before, int(ticks.time.max()))
        ratios: dict[int, float] = {}
        for start, ratio in listed.get(_EVERY_SYMBOL, []) + listed.get(ticks.symbol.upper(), []):
            if before < start <= latest[ticks.symbol]:
                row = int(np.argmax(ticks.time >= start))
                ratios[row] = ratios.get(row, 1.0) * ratio
        if ratios:
            split = np.full(len(ticks), np.nan) if ticks.split is None else ticks.split.copy()
            split[list(ratios)] = list(ratios.values())
            ticks = replace(ticks, split=split)
        yield ticks


def _read_splits(settings: SourceSettings) -> _Listed:
    table = read_table(settings.splits, [*TIMES, *SYMBOLS, *_RATIOS])
    date = table.require("date", "exdate", *TIMES)
    times = read_times(table, date, SourceSettings(calendar=settings.calendar))
    if not times.present.all():
        row = int(times.present.argmin())
        raise table.error(row, "the split has no date. Give the first day of the new shares.")
    # A date was read as its close, which is about 16 hours into the day.
    starts = times.time - 16 * HOUR * times.daily
    symbol = table.find(*SYMBOLS)
    symbols = map(str.upper, table.texts(symbol)) if symbol else [_EVERY_SYMBOL] * len(table)
    texts = table.texts(table.require(*_RATIOS))
    ratios = [_ratio(table, row, text) for row, text in enumerate(texts)]
    listed: _Listed = {}
    for name, start, ratio in dict.fromkeys(zip(symbols, starts.tolist(), ratios, strict=True)):
        listed.setdefault(name, []).append((start, ratio))
    return listed


def _ratio(table: Table, row: int, text: str) -> float:
    if match := _FRACTION.fullmatch(text):
        new, old = (float(part.replace(",", ".")) for part in match.groups("1"))
        if new and old:
            return new / old
    raise table.error(row, f"{text[:40]!r} is no ratio. Give new shares to old, such as 4 or 1:10.")
