"""Tables 6.1 and 6.2 of the dissertation, beside exact values and the pricer's.

The tables quote calls from Tompaidis and Yang, puts from Longstaff and Schwartz, and the
dissertation's own prices of both.
"""

from functools import partial
from importlib.resources import files
from typing import NamedTuple

import msgspec
import numpy as np
import polars as pl
from matplotlib.figure import Figure

from tickwise.studies import exact
from tickwise.studies.drawing import COLOURS, LAW, legend, log_ticks, panels, parts
from tickwise.studies.runner import Row, Study
from tickwise_pricer.contracts import Option
from tickwise_pricer.market import Market
from tickwise_pricer.models import BlackScholes, Paths
from tickwise_pricer.pricing import price

_DATES_A_YEAR = 50
_ORIGINALS = {"6.1": "Tompaidis and Yang", "6.2": "Longstaff and Schwartz"}
_ENGINE, _PLAIN = "Tickwise", "Tickwise on plain paths"


class Size(msgspec.Struct):
    runs: int
    plain_paths: tuple[int, ...]
    """For Table 6.1. Its 1,000 are fewer than the pricer accepts."""


FULL, QUICK = Size(20, (2048, 10_000, 100_000)), Size(2, (2048, 10_000))


class Case(NamedTuple):
    table: str
    spot: float
    vol: float
    years: float

    def terms(self) -> tuple[Option, Market]:
        dates = round(_DATES_A_YEAR * self.years)
        if self.table == "6.1":
            return Option("call", 100, self.years, "bermudan", dates), Market(self.spot, 0.05, 0.1)
        return Option("put", 40, self.years, "bermudan", dates), Market(self.spot, 0.06)


def plan(size: Size, seed: int) -> Study:
    text = files("tickwise.studies").joinpath("lsm_published.csv").read_bytes()
    published = pl.read_csv(text, schema_overrides={"table": pl.String})
    jobs = [
        partial(_compare, Case._make(key), rows, size, seed)
        for key, rows in published.group_by(Case._fields, maintain_order=True)
    ]
    return Study(size, jobs, _summarise, {"calls": _draw_calls, "puts": _draw_puts})


def _compare(case: Case, published: pl.DataFrame, size: Size, seed: int) -> list[Row]:
    rows = [
        {"source": source, "paths": row["paths"], "degree": row["degree"], "price": row[column]}
        for source, column in ((_ORIGINALS[case.table], "original"), ("Sharp", "dissertation"))
        for row in published.iter_rows(named=True)
    ]
    seeds = np.random.default_rng(seed).integers(2**53, size=size.runs).tolist()
    for paths in (None, *size.plain_paths) if case.table == "6.1" else (None,):
        prices = np.array([_price(case, paths, each) for each in seeds])
        row = {"source": _PLAIN if paths else _ENGINE, "paths": paths}
        rows.append(row | {"price": prices.mean(), "spread": prices.std(ddof=1)})
    truth = exact.black_scholes(*case.terms(), case.vol)
    return [case._asdict() | {"exact": truth, "error": row["price"] - truth} | row for row in rows]


def _price(case: Case, paths: int | None, seed: int) -> float:
    """With the tables' polynomials and antithetic paths. Given paths get no variance reduction."""
    option, market = case.terms()
    model = _plain_paths(case, paths, seed) if paths else BlackScholes(case.vol)
    basis = "hermite" if case.table == "6.1" else "laguerre"
    [found] = price([option], model, market, basis=basis, antithetic=True, seed=seed, threads=1)
    return found.price


def _plain_paths(case: Case, count: int, seed: int) -> Paths:
    option, market = case.terms()
    shocks = np.random.default_rng(seed).standard_normal((count // 2, option.exercise_dates or 1))
    mean, deviation = exact.log_step(option, market, case.vol)
    logs = np.cumsum(mean + deviation * np.vstack([shocks, -shocks]), axis=1)
    return Paths(case.spot * np.exp(np.pad(logs, [(0, 0), (1, 0)])), case.years)


def _summarise(rows: pl.DataFrame) -> pl.DataFrame:
    error = pl.col("error")
    return rows.group_by("table", "source", "paths", maintain_order=True).agg(
        mean_error=error.mean(),
        worst_error=error.get(error.abs().arg_max()),
        one_run=pl.mean("spread"),
    )


def _draw_calls(figure: Figure, rows: pl.DataFrame) -> None:
    calls = parts(rows.filter(table="6.1"), "spot")
    [row] = panels(figure, "Table 6.1: Bermudan calls struck at 100", 1, len(calls), sharey=True)
    for axes, (spot, prices) in zip(row, calls, strict=True):
        axes.axhline(0, label="Exact", **LAW)
        for (source, part), colour in zip(parts(prices, "source"), COLOURS, strict=False):
            if source == _ENGINE:
                axes.axhline(part["error"].item(), color=colour, label=source, zorder=1)
            else:
                spread = part["spread"] if source == _PLAIN else None
                axes.errorbar(
                    part["paths"], part["error"], spread, fmt="o", ms=4, color=colour, label=source
                )
        axes.set(title=f"Spot {spot:g}, exact value {prices['exact'][0]:.4f}", xlabel="Paths")
        log_ticks(axes, (1e3, 1e4, 1e5))
    row[0].set_ylabel("Error (bars: deviation of one run)")
    legend(figure)


def _draw_puts(figure: Figure, rows: pl.DataFrame) -> None:
    puts = rows.filter(table="6.2").partition_by("vol", "years")
    [row] = panels(figure, "Table 6.2: Bermudan puts struck at 40", 1, len(puts), sharey=True)
    for axes, prices in zip(row, puts, strict=True):
        axes.axhline(0, label="Exact", **LAW)
        for (source, part), colour in zip(parts(prices, "source"), COLOURS, strict=False):
            axes.plot(part["spot"], part["error"], "o-", ms=4, color=colour, label=source)
        title = f"Volatility {prices['vol'][0]:.0%}, T = {prices['years'][0]:g}"
        axes.set(title=title, xlabel="Spot", xticks=prices["spot"].unique())
    row[0].set_ylabel("Error")
    legend(figure)
