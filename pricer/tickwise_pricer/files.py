"""Tables of contracts, dividends, events and pricing cases."""

import math
from collections.abc import Callable, Mapping
from typing import Any, TypeVar

import numpy as np

from tickwise_pricer.cases import Case
from tickwise_pricer.column_names import RIGHTS, aliases
from tickwise_pricer.contracts import Contract, Dividend, Event, Option
from tickwise_pricer.limits import check_count
from tickwise_pricer.market import Market
from tickwise_pricer.models import NGARCH, BlackScholes, Heston
from tickwise_streamer import clock
from tickwise_streamer.errors import InputError
from tickwise_streamer.tables import Table, read_table
from tickwise_streamer.times import read_times

Row = TypeVar("Row")
Column = list[Any]

_STYLES = {"a": "american", "e": "european"}
_MODELS = {
    BlackScholes: ("vol",),
    Heston: ("v0", "kappa", "theta", "sigma", "rho"),
    NGARCH: ("omega", "alpha", "beta", "gamma", "h1"),
}


def read_contracts(source: Any) -> tuple[Contract, ...]:
    table = _read(source, "right", "strike", "expiry", "years", "symbol", "style")
    if not (_find(table, "expiry") or _find(table, "years")):
        raise InputError(f"{table.name}: no column is named 'expiry' or 'years'. {table.listing()}")
    return _build(
        table,
        Contract,
        **_terms(table),
        years=_numbers(table, "years", required=False),
        expiry=_times(table, "expiry", required=False),
        symbol=_texts(table, "symbol"),
        listed=_times(table, "listed", required=False),
    )


def read_dividends(source: Any) -> tuple[Dividend, ...]:
    table = _read(source, "symbol", "ex_date", "amount")
    dates, amounts = _times(table, "ex_date"), _numbers(table, "amount")
    return _build(table, Dividend, ex_date=dates, amount=amounts, symbol=_texts(table, "symbol"))


def read_events(source: Any) -> tuple[Event, ...]:
    table = _read(source, "symbol", "date", "move")
    dates, moves = _times(table, "date"), _numbers(table, "move")
    return _build(table, Event, date=dates, move=moves, symbol=_texts(table, "symbol"))


def read_cases(source: Any) -> tuple[Case, ...]:
    """Options with their markets and the parameters of Black-Scholes, Heston or NGARCH."""
    table = _read(source, "id", "right", "style", "spot", "strike", "years", "rate", "vol")
    if _find(table, "assets"):
        raise InputError(f"{table.name}: options on several assets cannot be priced.")
    kind = next((kind for kind, names in _MODELS.items() if _find(table, names[0])), BlackScholes)
    parameters = {name: _numbers(table, name) for name in _MODELS[kind]}
    if kind is NGARCH and _find(table, "days_per_year"):
        parameters["days_per_year"] = _numbers(table, "days_per_year")
    options = _build(table, Option, **_terms(table), years=_numbers(table, "years"))
    markets = _build(
        table,
        _market,
        spot=_numbers(table, "spot"),
        rate=_numbers(table, "rate"),
        dividend_yield=_numbers(table, "dividend_yield", required=False),
        cash=_texts(table, "cash_dividends"),
    )
    ids = [name or str(row) for row, name in enumerate(_texts(table, "id"), 1)]
    return tuple(map(Case, ids, options, _build(table, kind, **parameters), markets))


def _read(source: Any, *names: str) -> Table:
    table = read_table(source, [alias for name in names for alias in aliases(name)])
    if not len(table):
        raise InputError(f"{table.name}: there is no row under the header. Add one.")
    check_count(len(table))
    return table


def _build(table: Table, make: Callable[..., Row], **columns: Column) -> tuple[Row, ...]:
    """One value a row. Empty cells are left to the defaults."""
    rows = []
    for row, cells in enumerate(zip(*columns.values(), strict=True)):
        given = {name: cell for name, cell in zip(columns, cells, strict=True) if cell is not None}
        try:
            rows.append(make(**given))
        except InputError as error:
            raise table.error(row, str(error)) from None
    return tuple(rows)


def _terms(table: Table) -> dict[str, Column]:
    def words(name: str, short: Mapping[str, str]) -> Column:
        return [text and short.get(text.lower(), text.lower()) for text in _texts(table, name)]

    counts = _numbers(table, "exercise_dates", required=False)
    return {
        "right": _complete(table, "right", words("right", RIGHTS)),
        "strike": _numbers(table, "strike"),
        "style": words("style", _STYLES),
        "exercise_dates": [int(n) if n and n.is_integer() else n or None for n in counts],
    }


def _market(spot: float, rate: float, dividend_yield: float = 0, cash: str = "") -> Market:
    try:
        pairs = [each.split(":") for each in cash.replace(",", ".").split(";") if each.strip()]
        dividends = tuple((float(years), float(amount)) for years, amount in pairs)
    except ValueError:
        raise InputError(f"Cannot read the dividends {cash!r}. Write 0.25:1.5;0.75:1.5.") from None
    return Market(spot, rate, dividend_yield, dividends)


def _find(table: Table, name: str) -> str | None:
    return table.find(*aliases(name))


def _texts(table: Table, name: str) -> Column:
    column = _find(table, name)
    return [text or None for text in table.texts(column)] if column else [None] * len(table)


def _numbers(table: Table, name: str, required: bool = True) -> Column:
    column = _find(table, name)
    values = table.numbers(column).tolist() if column else [math.nan] * len(table)
    cells = [None if math.isnan(value) else value for value in values]
    return _complete(table, name, cells) if required else cells


def _times(table: Table, name: str, required: bool = True) -> Column:
    """ISO 8601. A date stays a date, because its close depends on the symbol's calendar."""
    cells: Column = [None] * len(table)
    if column := _find(table, name):
        times = read_times(table, column)
        for row in np.flatnonzero(times.present):
            time = int(times.time[row])
            is_date = time == clock.usual_close(time // clock.DAY)
            cells[row] = clock.iso(time)[: 10 if is_date else None]
    return _complete(table, name, cells) if required else cells


def _complete(table: Table, name: str, cells: Column) -> Column:
    table.require(*aliases(name))
    if None in cells:
        raise table.error(cells.index(None), f"{name} is empty. Fill it in.")
    return cells
