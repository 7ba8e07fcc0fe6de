"""An option chain from a table, whoever saved it."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np

from tickwise_pricer.column_names import RIGHTS, aliases
from tickwise_pricer.quotes.chain import Quote, Quotes, check_size
from tickwise_pricer.quotes.codes import CODE_COLUMNS, Terms, decode, index_of, is_code
from tickwise_pricer.quotes.layouts import Opened, open_chain
from tickwise_pricer.quotes.settings import QuoteSettings
from tickwise_streamer import clock
from tickwise_streamer.errors import InputError
from tickwise_streamer.settings import SourceSettings
from tickwise_streamer.tables import Table
from tickwise_streamer.times import NEW_YORK, read_times

_TIME = ("quote time", "quote datetime", "quote date", "date pulled", "date", "time", "timestamp")
_LAST_TRADE = ("last trade date", "last trade time")
_SPOT = ("spot", "underlying price", "underlying last", "current price")
_LOCAL = SourceSettings(timezone=NEW_YORK)

_TRADED_OVERNIGHT = ("SPX", "XSP")
_OPEN_TO_CLOSE, _LATE_TRADING = 390 * clock.MINUTE, 15 * clock.MINUTE


def read_quotes(
    source: Any, settings: QuoteSettings | None = None, report: Callable[[str], None] | None = None
) -> Quotes:
    """Read a file or a DataFrame. ``report`` hears what had to be assumed."""
    settings, report = settings or QuoteSettings(), report or (lambda _: None)
    table, facts = source if isinstance(source, Opened) else open_chain(source)
    if not len(table):
        raise InputError(f"{table.name}: there is no quote in it. Give one a row.")
    check_size(len(table))
    rows = [row for side in _sides(table) for row in _rows(side)]
    # A root that ends in a digit marks terms adjusted for a merger or a split.
    usual = {root for root in {row[0] for row in rows} if not root[-1:].isdigit()} or {rows[0][0]}
    symbols = {index_of(root) or root for root in usual}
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
        style=settings.style or ("european" if index_of(symbol) else "american"),
        quotes=dict(quotes),
    )


def _sides(table: Table) -> list[Table]:
    """Calls and puts may stand side by side, under the same names."""
    calls, puts = table.find("calls"), table.find("puts")
    if not (calls and puts):
        return [table]
    cut = max(table.columns.index(calls), table.columns.index(puts))
    return [replace(table, frame=table.frame[:, part]) for part in (slice(cut), slice(cut, None))]


def _rows(table: Table) -> list[tuple[str, str, Quote]]:
    """Each quote with its root and expiry."""
    prices = (table.numbers(table.require(side)).tolist() for side in ("bid", "ask"))
    return [
        (root, expiry, Quote(right, strike, bid if bid > 0 else 0, ask if ask > 0 else 0))
        for (root, right, strike, expiry), bid, ask in zip(_terms(table), *prices, strict=True)
    ]


def _terms(table: Table) -> list[Terms]:
    """From the contracts' codes if they have any, and otherwise from columns."""
    column = table.find(*CODE_COLUMNS)
    codes = table.texts(column) if column else []
    if not any(map(is_code, codes[:5])):
        return _named_terms(table)
    terms = []
    for row, code in enumerate(codes):
        try:
            terms.append(decode(code))
        except ValueError:
            raise table.error(row, f"{code[:40]!r} is not an option's code. Mend it.") from None
    return terms


def _named_terms(table: Table) -> list[Terms]:
    right, strike, expiry = (
        table.require(*aliases(name)) for name in ("right", "strike", "expiry")
    )
    rights = [RIGHTS.get(text.lower(), "") for text in table.texts(right)]
    strikes, times = table.numbers(strike), read_times(table, expiry, _LOCAL)
    for name, is_bad, cure in (
        (right, np.array(rights) == "", "call or put"),
        (strike, ~(strikes > 0), "a positive number"),
        (expiry, ~times.present, "a date"),
    ):
        for row in np.flatnonzero(is_bad)[:1]:
            raise table.error(row, f"{name} is {table.quote(name, row)}. Give {cure}.")
    column = table.find("underlying", "symbol", "ticker")
    roots = list(map(str.upper, table.texts(column))) if column else [""] * len(table)
    expiries = map(cache(clock.iso), times.time.tolist())
    return list(zip(roots, rights, strikes.tolist(), expiries, strict=True))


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
