"""Which columns of a table hold its times, symbols and prices."""

import re
import shlex
from collections import defaultdict
from dataclasses import dataclass, replace

import numpy as np
import polars as pl
from numpy.typing import NDArray

from tickwise_streamer import numbers
from tickwise_streamer.clock import YEAR
from tickwise_streamer.errors import InputError
from tickwise_streamer.layout import is_initial, key
from tickwise_streamer.settings import SourceSettings
from tickwise_streamer.stamps import EARLIEST_EPOCH
from tickwise_streamer.table import Table
from tickwise_streamer.times import TimeReader

# In order of preference.
TIMES = """unix epoch timestamp datetime date time tradetime transacttime tsevent dt t ts
closetime opentime observationdate tradedate day gmttime localtime datum fecha""".split()  # noqa: SIM905
SYMBOLS = """symbol ticker sym tic instrument pair productid code security stock asset name
symroot permno""".split()  # noqa: SIM905
PRICES = """close closelast closeprice closingprice last lastprice price tradeprice pxlast px p c
prc settle settlement mid midprice nav value schluss schlusskurs kurs dernier cierre último
zamkniecie""".split()  # noqa: SIM905
ADJUSTED = ["adjclose", "adjustedclose", "closeadj", "adjusted", "adjprice", "adjustedprice"]
BIDS = ["bid", "bidprice", "bestbid", "bestbidprice", "bidclose", "bidpx", "bp"]
ASKS = ["ask", "askprice", "bestask", "bestaskprice", "askclose", "askpx", "offer", "ofr", "ap"]
SPLITS = ["stocksplits", "split", "splits", "splitratio", "splitcoefficient", "splitfactor"]
BARS = ["open", "high", "low"]
KNOWN = [*TIMES, *SYMBOLS, *PRICES, *ADJUSTED, *BIDS, *ASKS, *BARS, "volume"]
MIDNIGHT = r"[ T]0?0:00(:00(\.0+)?)?$"
"""What spreadsheets and DataFrames add to a date."""

_FIELDS = [*PRICES, *ADJUSTED, *BIDS, *ASKS, *SPLITS, *BARS]
_NOT_A_PRICE = re.compile(
    r"vol(ume)?|.*(size|qty|quantity|amount|count|returns?|change|dividends?|splits?)|(trade)?id"
    r"|index|year|month|strike|unnamed\d*"
)
_TICKER = re.compile(r"(?!BUY|SELL|TRUE|FALSE)[A-Z][A-Z./-]+")
_CLOCK = r"^(\d\d?:\d\d|\d{6}$)"
_SAMPLE_ROWS = 2000
_SMOOTH_MOVE, _LARGEST_USUAL_MOVE = 0.08, 0.4
"""Median log moves: of what is surely a price, and of what could be one."""
_MOST_BAR_COLUMNS = 11


@dataclass(frozen=True)
class Series:
    """The columns of one series of prices."""

    prices: tuple[str, ...]
    """One column, or a bid and an ask."""
    adjusted: str | None = None
    split: str | None = None
    symbol: str | None = None


@dataclass(frozen=True)
class Columns:
    time: tuple[str, ...]
    """No column, one, a date and a clock, or a year, a month and a day."""
    symbol: str | None
    series: list[Series]
    correction: str | None
    """Not zero for a trade that was corrected or cancelled."""

    def describe(self) -> str:
        first, count = self.series[0], len(self.series)
        prices = " and ".join(map(repr, first.prices))
        parts = [
            f"time from {' and '.join(map(repr, self.time))}" if self.time else "no times",
            f"price from {'the mid of ' * (len(first.prices) - 1)}{prices}",
            first.adjusted and f"returns from {first.adjusted!r}",
            first.split and f"splits from {first.split!r}",
            self.symbol and f"symbol from {self.symbol!r}",
            count > 1 and f"likewise for {count - 1} more (pick with --symbol)",
        ]
        return ", ".join(part for part in parts if part)


def choose_columns(table: Table, settings: SourceSettings) -> Columns:
    table = table[:_SAMPLE_ROWS].without_blank_rows()
    if not len(table):
        raise InputError(f"{table.name}: there are no rows of prices. Give a table that has some.")
    time = _flagged(table, settings.time_column)
    time = _time_columns(table, settings) if time is None else time
    symbols = _flagged(table, settings.symbol_column)
    symbol = _symbol_column(table) if symbols is None else next(iter(symbols), None)
    others = [column for column in table.columns if column not in (*time, symbol)]
    if prices := _flagged(table, settings.price_column):
        is_named = table.has_header and len(prices) == 1 and key(prices[0]) not in _FIELDS
        name = prices[0] if is_named and not symbol else None
        series = [Series(prices, None, _first(others, SPLITS), name)]
    elif not (series := _named_series(table, others)):
        series = _unnamed_series(table, others, is_long=symbol is not None)
    if (adjusted := _flagged(table, settings.adjusted_column)) is not None:
        series = [replace(one, adjusted=next(iter(adjusted), None)) for one in series]
    correction = _first(others, ["corr", "trcorr", "correction"]) if len(series) == 1 else None
    return Columns(time, symbol, series, correction)


def _flagged(table: Table, flag: str | None) -> tuple[str, ...] | None:
    if flag is None:
        return None
    if flag.lower() == "none":
        return ()
    numbered = {str(number): column for number, column in enumerate(table.columns, 1)}
    exact = numbered | {column: column for column in table.columns}
    names = [flag] if flag in exact else flag.split("+", 1)
    return tuple(exact.get(name) or table.require(name) for name in names)


def _matches(columns: list[str], names: list[str]) -> list[str]:
    """The columns that have one of these names, in the order of the names."""
    found = [column for column in columns if key(column) in names and not is_initial(column)]
    return sorted(found, key=lambda column: names.index(key(column)))


def _first(columns: list[str], names: list[str]) -> str | None:
    return next(iter(_matches(columns, names)), None)


def _symbol_column(table: Table) -> str | None:
    if column := _first(table.columns, SYMBOLS):
        # The name may be a ticker itself, or label a row of a two-row header, above the dates.
        is_numbers = _share(table, column, r"^\d+[.,]\d+$") > 0.5
        return None if is_numbers or _holds_times(table, column, SourceSettings()) else column
    candidates = [c for c in table.columns if c in ("S", "s") or not table.has_header]
    return next((c for c in candidates if all(map(_TICKER.fullmatch, table.texts(c)))), None)


def _time_columns(table: Table, settings: SourceSettings) -> tuple[str, ...]:
    named = _matches(table.columns, TIMES)
    if any(key(cell) in TIMES for cell in table[:2].texts(table.columns[0])):
        named.append(table.columns[0])  # Named in a later row of the header.
    if {"t", "T"} <= {*table.columns} and _share(table, "T", r"^\d+$"):
        named = ["T"]  # Beside a time called T, t numbers the trades.
    clocks = [
        column
        for column in table.columns
        if (key(column) in ("time", "timem", "hour", "zeit", "uhrzeit") or not table.has_header)
        and _share(table, column, _CLOCK if table.has_header else r"^\d\d?:\d\d") > 0.5
    ]
    # An unnamed column of numbers is more likely an id the smaller they are.
    last_row = dict(zip(table.columns, table[-1:].frame.cast(pl.String).row(0), strict=True))
    unnamed = sorted(last_row, key=lambda column: -len((last_row[column] or "").strip()))
    for column in (*named, *unnamed):
        if column not in clocks and _holds_times(table, column, settings, column in named):
            has_clock = _share(table, column, r"\d:\d\d|\d{9}") > 0.5
            if has_clock and _share(table, column, MIDNIGHT) < 1:
                return (column,)
            return (column, *clocks[:1])
    if len(parts := _matches(table.columns, ["year", "month", "day"])) == 3:
        return tuple(parts)
    if parts and key(parts[0]) == "year":
        return (parts[0],)
    # Times that cannot be read must be refused, and not quietly done without.
    for column in named[:1]:
        values = _sample(table, column)
        if not _is_counter(values) or np.nanmax(values) >= EARLIEST_EPOCH:
            return (column,)
    return tuple(c for c in unnamed if _share(table, c, r"\d[-/.:]\w+[-/.:]\d") > 0.5)[:1]


def _holds_times(table: Table, column: str, settings: SourceSettings, named: bool = False) -> bool:
    if not named and _share(table, column, r"^\d{1,7}([.,]\d*)?$|^\D*$") > 0.5:
        return False
    try:
        times = TimeReader(settings).read(table[-50:], column)
    except InputError:
        return True  # Dates whose order is in doubt: the full column will settle it, or refuse.
    found = times.time[times.present]
    if named or _share(table, column, r"^[\d.]+$") < 0.5:
        return 2 * len(found) > len(times.time) or (len(table) < 5 and len(found) > 0)
    is_recent = (found > np.datetime64("1985", "ns").astype(np.int64)) | times.daily
    is_past = found < np.datetime64("now", "ns").astype(np.int64) + 3 * YEAR
    steps = np.sign(np.diff(found))
    is_ordered = abs(steps.sum()) >= 0.8 * np.abs(steps).sum()
    return bool(len(found) and is_recent.all() and is_past.all() and is_ordered)


def _share(table: Table, column: str, pattern: str) -> float:
    matches = numbers.stripped(table.frame[column]).str.contains(pattern)
    return float(matches.sum()) / max(matches.count(), 1)


def _named_series(table: Table, columns: list[str]) -> list[Series]:
    """Find prices by their field's name, which a symbol may accompany."""
    by_symbol: dict[str | None, dict[str, str]] = defaultdict(dict)
    labels = _symbol_row(table)
    for column in columns:
        symbol, name = labels.get(column), column
        if labels:
            name = re.sub(r"( \(\d+\))+$", "", column)
        elif not _matches([column], _FIELDS):
            symbol, name = _split_name(column)
        by_symbol[symbol][column if symbol is None else name] = column
    plain = _series(table, by_symbol.pop(None, {}), None)
    found = [plain] if plain else [_series(table, by_symbol[one], one) for one in by_symbol]
    return [series for series in found if series]


def _symbol_row(table: Table) -> dict[str, str]:
    """Each column's symbol, from a second row of the header."""
    below = [str(cell or "") for cell in table.frame.row(0)]
    for row in (below, *reversed(table.above)):
        if len(row) == len(table.columns) > 1 and key(row[0]) in ("ticker", "symbol", "symbols"):
            return dict(zip(table.columns[1:], map(str.strip, row[1:]), strict=True))
    return {}


def _split_name(column: str) -> tuple[str | None, str]:
    """Part a name such as AAPL.Close or Adj Close SPY into its symbol and its field."""
    name = column.strip("()").replace("'", "")
    parts = [(name[: gap.start()], name[gap.end() :]) for gap in re.finditer(r"[ ._:,]+", name)]
    options = [(a, b) for left, right in parts for a, b in ((left, right), (right, left))]
    options = [(symbol, field) for symbol, field in options if _matches([field], _FIELDS)]
    return max(options, key=lambda option: len(option[1]), default=(None, column))


def _series(table: Table, fields: dict[str, str], symbol: str | None) -> Series | None:
    prices, adjusted, bid, ask, split = (
        [fields[name] for name in _matches([*fields], names)]
        for names in (PRICES, ADJUSTED, BIDS, ASKS, SPLITS)
    )
    if symbol is None and len(prices) > 1 and key(prices[0]) == key(prices[1]):
        raise _ask(table, f"both {prices[0]!r} and {prices[1]!r} could be the price", prices[0])
    traded = prices[:1] or adjusted[:1]
    if bid and ask and not (traded and np.isfinite(_sample(table, traded[0])).any()):
        traded = [bid[0], ask[0]]
    if not traded:
        return None
    returns = adjusted[0] if prices and adjusted else None
    return Series(tuple(traded), returns, next(iter(split), None), symbol)


def _unnamed_series(table: Table, columns: list[str], is_long: bool) -> list[Series]:
    """Find prices by their values: a table may have no header, or a symbol over each column."""
    values = {c: _sample(table, c) for c in columns if not _NOT_A_PRICE.fullmatch(key(c))}
    if len(values) > 1:
        values = {
            column: sample
            for column, sample in values.items()
            if not _is_counter(sample)
            and 2 * np.isfinite(sample).sum() >= (~numbers.is_missing(table.frame[column])).sum()
            and (np.isfinite(sample).any() or not column.isdigit())
        }
    if not values:
        raise InputError(
            f"{table.name}: found no prices. Name them with --price-column. {table.listing()}"
        )
    names, close = list(values), _bar_close(values) if len(values) <= _MOST_BAR_COLUMNS else None
    smooth = [name for name in names if 0 < _usual_move(values[name]) < _SMOOTH_MOVE] or names
    if table.has_header:
        names = [name for name in names if _usual_move(values[name]) < _LARGEST_USUAL_MOVE] or names
        fields = _matches(names, [*BARS, *BIDS, *ASKS])
        if close or (is_long and len(names) > 1) or 2 * len(fields) > len(names):
            raise _ask(table, "no column is named as the price", close or smooth[0])
        return [Series((name,), symbol=None if is_long else name) for name in names]
    if close or len(smooth) == 1:
        return [Series((close or smooth[0],))]
    bid, ask = values[smooth[0]], values[smooth[1]]
    if len(smooth) == 2 and np.mean((bid <= ask) & (ask < 1.02 * bid)) > 0.99:
        return [Series(tuple(smooth))]
    raise _ask(table, "there is no header, and several columns could be the price", smooth[0])


def _ask(table: Table, problem: str, likeliest: str) -> InputError:
    flag = f"--price-column {shlex.quote(likeliest)}"
    return InputError(f"{table.name}: {problem}. {table.listing()} Name it, as in {flag}")


def _sample(table: Table, column: str) -> NDArray[np.float64]:
    return numbers.parse_numbers(table.frame[column], table.decimal).to_numpy()


def _is_counter(values: NDArray[np.float64]) -> bool:
    steps = np.diff(values[np.isfinite(values)])
    is_id = len(steps) > 0 and np.nanmin(values) > 1e6 and np.all((steps >= 0) & (steps % 1 == 0))
    return bool(is_id or (len(steps) > 1 and np.mean(np.abs(steps) == 1) > 0.9))


def _usual_move(values: NDArray[np.float64]) -> float:
    """Unlike sizes and flags, prices move often but seldom far."""
    moves = np.abs(np.diff(np.log(values[values > 0])))
    return float(np.median(moves[moves > 0])) if moves.any() else 0.0


def _bar_close(values: dict[str, NDArray[np.float64]]) -> str | None:
    """The last of four columns that behave as an open, a high, a low and a close."""
    names = list(values)
    for first in range(len(names) - 3):
        start, high, low, close = (values[name] for name in names[first : first + 4])
        is_bar = (np.maximum(start, close) <= high) & (np.minimum(start, close) >= low)
        if is_bar.mean() > 0.95 and np.mean(high < 1.2 * low) > 0.3:
            return names[first + 3]
    return None
