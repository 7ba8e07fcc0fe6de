"""A source's ticks as rows of time, symbol and price, for people to check."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from itertools import chain

import numpy as np
import polars as pl
from numpy.typing import NDArray

from tickwise_streamer.clock import iso
from tickwise_streamer.errors import InputError
from tickwise_streamer.source import Report, Source
from tickwise_streamer.spool import Spool, records
from tickwise_streamer.ticks import Ticks

Doubles = NDArray[np.float64]


def list_ticks(
    source: Source, report: Report, *, clean: bool = False, arithmetic: bool = False
) -> Iterator[pl.DataFrame]:
    """Yield rows oldest first, with adjusted prices scaled to end at the last traded price."""
    batches = (_cleaned if clean else _usable)(source, report, arithmetic)
    batches = (ticks for ticks in batches if len(ticks))
    if (first := next(batches, None)) is None:
        return
    batches = chain([first], batches)
    is_plain = first.log_return is None
    # A live source has no last price to wait for, and a lone plain series needs none.
    if (source.live and (is_plain or clean)) or (is_plain and len(source.symbols) == 1):
        for ticks in batches:
            yield _rows(ticks.time, ticks.symbol, ticks.price)
    else:
        yield from _scaled(batches, arithmetic)


def _usable(source: Source, report: Report, arithmetic: bool) -> Iterator[Ticks]:
    left_out: Counter[str] = Counter()
    for ticks in source:
        if ticks.split is not None and ticks.log_return is None:
            for row in np.flatnonzero(np.nan_to_num(ticks.split, nan=1) != 1):
                report(
                    f"{ticks.symbol}: a split of {ticks.split[row]:g} to 1 is listed on "
                    f"{iso(int(ticks.time[row]))[:10]}. --clean shows the prices adjusted for it."
                )
        if not arithmetic and ticks.price.min() <= 0:
            left_out[ticks.symbol] += int(np.sum(ticks.price <= 0))
            ticks = ticks[ticks.price > 0]
        yield ticks
    for symbol, count in left_out.items():
        report(
            f"{symbol}: left out zero or negative prices: {count:,}. "
            "If this asset does go below zero, pass --arithmetic."
        )


def _cleaned(source: Source, report: Report, arithmetic: bool) -> Iterator[Ticks]:
    from tickwise_streamer.cleaning import Cleaner  # Loads numba.

    cleaners: dict[str, Cleaner] = defaultdict(lambda: Cleaner(arithmetic=arithmetic))
    for ticks in source:
        yield cleaners[ticks.symbol].clean(ticks)
    for symbol, cleaner in cleaners.items():
        yield cleaner.finish(symbol)
        for notice in cleaner.notices:
            report(f"{symbol}: {notice}")
        if counts := cleaner.counts:
            report(f"{symbol}: " + ", ".join(f"{why} {count:,}" for why, count in counts.items()))


def _scaled(batches: Iterable[Ticks], arithmetic: bool) -> Iterator[pl.DataFrame]:
    spool = Spool()
    numbers: dict[str, int] = {}
    ends: dict[str, tuple[float, float]] = {}
    for ticks in batches:
        level = ticks.price if arithmetic else np.log(ticks.price)
        last_level, last_offset = ends.get(ticks.symbol, (np.nan, 0.0))
        moves = np.nan if ticks.log_return is None else ticks.log_return
        offset = last_offset + np.nancumsum(moves - np.diff(level, prepend=last_level))
        ends[ticks.symbol] = level[-1], offset[-1]
        number = np.int32(numbers.setdefault(ticks.symbol, len(numbers)))
        spool.add(records(time=ticks.time, symbol=number, price=ticks.price, offset=offset))
    names, last_offsets = pl.Series(list(numbers)), np.array([end[1] for end in ends.values()])
    for rows in spool.drain():
        shift = rows["offset"] - last_offsets[rows["symbol"]]
        with np.errstate(over="ignore"):
            shifted = rows["price"] + shift if arithmetic else rows["price"] * np.exp(shift)
        if not np.isfinite(shifted).all():
            raise InputError("An adjusted price overflows. Mend the prices that are absurd.")
        rounded = pl.Series(shifted).round_sig_figs(12).to_numpy()
        price = np.where(np.abs(shift) < 1e-12, rows["price"], rounded)
        yield _rows(rows["time"], names.gather(rows["symbol"]), price)


def _rows(time: NDArray[np.int64], symbol: pl.Series | str, price: Doubles) -> pl.DataFrame:
    frame = pl.DataFrame({"time": time.astype("datetime64[ns]"), "price": price})
    return frame.select("time", pl.lit(symbol).alias("symbol"), "price")
