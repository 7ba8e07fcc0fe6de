"""An option chain from a table, whoever saved it."""

import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any, NamedTuple
from zoneinfo import ZoneInfo

import msgspec
import numpy as np
import polars as pl

from tickwise_pricer.quotes.chain import Quote, Quotes
from tickwise_pricer.quotes.settings import QuoteSettings
from tickwise_streamer import clock
from tickwise_streamer.errors import InputError
from tickwise_streamer.settings import SourceSettings
from tickwise_streamer.tables import Table, read_table
from tickwise_streamer.times import NEW_YORK, read_times

_CODE = ("contract symbol", "option", "option symbol", "contract", "calls", "puts", "symbol")
_RIGHT = ("right", "option type", "type", "put call", "call put", "cp flag")
_EXPIRY = ("expiry", "expiration", "expiration date", "expiry date", "exdate")
_TIME = ("quote time", "quote datetime", "quote date", "date pulled", "date", "time", "timestamp")
_LAST_TRADE = ("last trade date", "last trade time")
_SPOT = ("spot", "underlying price", "underlying last", "current price")
_LOCAL = SourceSettings(timezone=NEW_YORK)

# The OCC's code, as in SPY250919C00400000, and OPRA's older one, as in SPX1119B1075-E.
_OCC = re.compile(r"([A-Z][A-Z.]*\d?) *(\d\d)(\d\d)(\d\d)([CP])(\d{8})")
_OPRA = re.compile(r".* ([\d.]+) \(([A-Z]+\d?)(\d\d)(\d\d)([A-X])[\d.]+(-\w+)?\)")
_INDEX = re.compile(r"(SPX|XSP|RUT|MRUT|NDX|XND|DJX|XEO)(W|P|PM|Q)?")
_SETTLED_AT_THE_OPEN = ("SPX", "RUT", "NDX", "DJX")
_TRADED_OVERNIGHT = ("SPX", "XSP")
_OPEN_TO_CLOSE, _LATE_TRADING = 390 * clock.MINUTE, 15 * clock.MINUTE

Terms = tuple[str, str, float, str]
"""Root, right, strike and expiry."""


class Opened(NamedTuple):
    table: Table
    facts: Table
    """Where to look for the time and the spot."""


def read_quotes(
    source: Any, settings: QuoteSettings | None = None, report: Callable[[str], None] | None = None
) -> Quotes:
    """Read a file or a DataFrame. ``report`` hears what had to be assumed."""
    settings, report = settings or QuoteSettings(), report or (lambda _: None)
    table, facts = source if isinstance(source, Opened) else open_chain(source)
    if not len(table):
        raise InputError(f"{table.name}: there is no quote in it. Give one a row.")
    rows = [row for side in _sides(table) for row in _rows(side)]
    usual = {root for root, *_ in rows if not root[-1:].isdigit()} or {rows[0][0]}
    symbols = {index[1] if (index := _INDEX.fullmatch(root)) else root for root in usual}
    if len(symbols) > 1:
        some = ", ".join(sorted(symbols)[:5])
        raise InputError(f"{table.name}: it has options on {some}. Give one underlying a file.")
    [symbol] = symbols
    quotes = defaultdict(list)
    for root, expiry, quote in rows:
        if root in usual:
            quotes[expiry].append(quote)
    if adjusted := len(rows) - sum(map(len, quotes.values())):
        report(f"Set aside {adjusted:,} contracts with adjusted terms.")
    if settings.quote_time:
        time = clock.to_time(settings.quote_time)
    else:
        time = stamp = _stamp(facts, table)
        if symbol and (time := _last_quoted(stamp, symbol)) != stamp:
            report(f"The market was shut at {clock.iso(stamp)}: took {clock.iso(time)}.")
    return Quotes(
        symbol=symbol,
        time=clock.iso(time),
        spot=settings.quote_spot or _spot(facts),
        style=settings.style or ("european" if _INDEX.fullmatch(symbol) else "american"),
        quotes=dict(quotes),
    )


def open_chain(source: Any, names: Sequence[str] = ()) -> Opened:
    """Read what may be a chain, or a table with these ``names``. A pipe can be read only once."""
    if isinstance(source, str | Path) and Path(source).suffix.lower() == ".json":
        with suppress(msgspec.DecodeError, RecursionError):
            if found := _nested(msgspec.json.decode(Path(source).read_bytes())):
                rows, facts = found
                table = read_table(pl.DataFrame(rows, infer_schema_length=None, strict=False))
                return Opened(replace(table, name=str(source)), _one_row(str(source), facts))
    table = read_table(source, ("bid", "ask", "strike", *_CODE, *_EXPIRY, *names))
    title = " ".join(", ".join(filter(None, row)) + ";" for row in table.above)
    stamp = re.search(r"(\d+ \w+|\w+ \d+,?) \d{4} (at|@) \d[^,;]*", title)
    if not stamp:
        return Opened(table, table)
    spot = re.search(r", (?:Last: *)?(\d+\.?\d*),", title)
    facts = {"time": stamp[0].replace("@", "at"), "spot": spot and spot[1]}
    return Opened(table, _one_row(table.name, facts))


def _nested(document: Any) -> tuple[list[Any], dict[str, Any]] | None:
    """The first list of objects in a JSON document, and the object that holds it."""
    for value in document.values() if isinstance(document, dict) else ():
        if isinstance(value, list) and value and all(isinstance(row, dict) for row in value):
            return value, document
        if found := _nested(value):
            return found
    return None


def _one_row(name: str, facts: dict[str, Any]) -> Table:
    cells = {key: [str(value)] for key, value in facts.items() if isinstance(value, str | float)}
    return Table(name, pl.DataFrame(cells), np.ones(1, np.int64), decimal="point")


def _sides(table: Table) -> list[Table]:
    """Calls and puts may stand side by side, under the same names."""
    calls, puts = table.find("calls"), table.find("puts")
    if not (calls and puts):
        return [table]
    cut = max(table.columns.index(calls), table.columns.index(puts))
    return [replace(table, frame=table.frame[:, part]) for part in (slice(cut), slice(cut, None))]


def _rows(table: Table) -> list[tuple[str, str, Quote]]:
    prices = (table.numbers(table.require(side)).tolist() for side in ("bid", "ask"))
    return [
        (root, expiry, Quote(right, strike, bid if bid > 0 else 0, ask if ask > 0 else 0))
        for (root, right, strike, expiry), bid, ask in zip(_terms(table), *prices, strict=True)
    ]


def _terms(table: Table) -> list[Terms]:
    """From the contracts' codes if they have any, and otherwise from columns."""
    column = table.find(*_CODE)
    codes = table.texts(column) if column else []
    if column and any(_OCC.fullmatch(code) or _OPRA.fullmatch(code) for code in codes[:5]):
        expiries: dict[tuple[str, ...], str] = {}
        terms = []
        for row, code in enumerate(codes):
            try:
                root, right, strike, date = _decode(code)
                if (key := (root, *date)) not in expiries:
                    expiries[key] = _settlement(*key)
            except ValueError:
                raise table.error(row, f"{code[:40]!r} is not an option's code. Mend it.") from None
            terms.append((root, right, strike, expiries[key]))
        return terms
    names = {"c": "call", "call": "call", "p": "put", "put": "put"}
    rights = [
        names.get(text.lower().rstrip("s"), "") for text in table.texts(table.require(*_RIGHT))
    ]
    strikes = table.numbers(table.require("strike", "strike price"))
    times = read_times(table, table.require(*_EXPIRY), _LOCAL)
    for row in np.flatnonzero((np.array(rights) == "") | ~(strikes > 0) | ~times.present).tolist():
        raise table.error(row, "give a right (call or put), a positive strike and an expiry.")
    column = table.find("underlying", "symbol", "ticker")
    roots = list(map(str.upper, table.texts(column))) if column else [""] * len(table)
    return list(
        zip(roots, rights, strikes.tolist(), map(clock.iso, times.time.tolist()), strict=True)
    )


def _decode(code: str) -> tuple[str, str, float, tuple[str, ...]]:
    if occ := _OCC.fullmatch(code):
        return occ[1], "call" if occ[5] == "C" else "put", int(occ[6]) / 1000, occ.group(2, 3, 4)
    if opra := _OPRA.fullmatch(code):
        is_put, month = divmod(ord(opra[5]) - ord("A"), 12)
        date = opra[3], str(month + 1), opra[4]
        return opra[2], "put" if is_put else "call", float(opra[1]), date
    raise ValueError(code)


def _settlement(root: str, year: str, month: str, day: str) -> str:
    date = datetime(2000 + int(year), int(month), int(day), tzinfo=ZoneInfo(NEW_YORK))
    if date.weekday() == 5:  # Until 2015, monthly options bore the next day's date.
        date -= timedelta(1)
    if root in _SETTLED_AT_THE_OPEN:
        return date.replace(hour=9, minute=30).isoformat()
    return date.date().isoformat()


def _stamp(facts: Table, table: Table) -> int:
    for source, names in ((facts, _TIME), (facts, _LAST_TRADE), (table, _LAST_TRADE)):
        if column := source.find(*names):
            times = read_times(source, column, _LOCAL)
            known = times.time[times.present]
            if len(known) and names == _TIME and np.ptp(known) > 12 * clock.HOUR:
                raise InputError(f"{table.name}: it has several days' quotes. Give one day's.")
            if len(known):
                return int(known.max()) + _LATE_TRADING * times.daily
    raise InputError(f"{table.name}: it does not say when it was quoted. Give --quote-time.")


def _last_quoted(stamp: int, symbol: str) -> int:
    """Outside trading hours, a chain shows the quotes of the last close."""
    day = clock.day_of(stamp - _LATE_TRADING - clock.MINUTE)
    opening = clock.usual_close(day) - _OPEN_TO_CLOSE
    if symbol in _TRADED_OVERNIGHT:
        opening = clock.usual_close(day - 1) + 4 * clock.HOUR
    if stamp >= opening and np.is_busday(np.datetime64(day, "D")):
        return stamp
    open_days = np.flatnonzero(~np.isnan(clock.sessions(day - 10, 10, clock.NEW_YORK)))
    return clock.usual_close(day - 10 + int(open_days[-1])) + _LATE_TRADING


def _spot(facts: Table) -> float | None:
    column = facts.find(*_SPOT)
    spots = facts.numbers(column) if column else np.empty(0)
    return float(np.median(spots[spots > 0])) if (spots > 0).any() else None
