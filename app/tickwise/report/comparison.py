"""Quotes beside estimates, as an HTML page."""

from functools import partial
from html import escape

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import NDArray

from tickwise.report.charts import BLUE, FULL, GREY, HALF, ORANGE, svg
from tickwise.report.markup import document, tiles
from tickwise.report.verdicts import contract_name, count_verdicts, extremes, premium_flag, rmse
from tickwise_pricer.quotes.comparison import Comparison, View
from tickwise_streamer.clock import iso

_SMILES, _LISTED = 6, 10
_INK, _RED, _GREEN = "#111827", "#dc2626", "#059669"


def render(history: str, chain: str, comparison: Comparison) -> str:
    board, learned, fitted = comparison.board, comparison.learned, comparison.fitted
    expiries = np.unique(board.rows["expiry"][board.core])
    shown = np.unique(expiries[np.linspace(0, len(expiries) - 1, _SMILES).round().astype(int)])
    smiles = "".join(
        f"<div><h3>{iso(expiry)[:10]}</h3>{svg(partial(_smile, expiry), comparison, HALF)}</div>"
        for expiry in shown.tolist()
    )
    figures = [
        (f"{board.core.sum():,}", "core quotes"),
        (f"{np.nanmean(learned.gap_points[board.core]):+.2f}", "points over history, on average"),
        (f"{rmse(comparison, learned):.2f}", "points RMSE, history alone"),
        (f"{rmse(comparison, fitted):.2f}", "points RMSE, with the premium"),
    ]
    body = f"""<p>{escape(chain)} against {escape(history)}. Spot {board.spot:.6g} at
{iso(board.time)}. {escape(" ".join(board.notices))} Core quotes are out of the money, with a delta
of 0.05 or more and a week to 2.1 years to run. A point is 1% of volatility.</p>
{tiles(figures)}
<div class="grid">
<div><h3>Against history alone</h3><p>{count_verdicts(comparison, learned)} The band is the error
of learning from finite history.</p>{svg(partial(_gaps, learned), comparison, HALF)}</div>
<div><h3>With the risk premium</h3><p>{count_verdicts(comparison, fitted)} The band is the scatter
of the quotes around the fit.</p>{svg(partial(_gaps, fitted), comparison, HALF)}</div>
<div><h3>Richest, with the premium</h3>{_table(comparison, "rich")}</div>
<div><h3>Cheapest, with the premium</h3>{_table(comparison, "cheap")}</div>
</div>
<h2>Term structure at the money</h2>
<p>The premium is {premium_flag(comparison).replace(",", ", ")}. A step that it misses is often
an event, such as earnings, which --events can name.</p>
{svg(_term_structure, comparison, FULL)}
<h2>Smiles</h2><p>Volatility by strike, with 90% bands.</p>
<div class="grid">{smiles}</div>"""
    return document(f"{board.symbol} quotes and estimates", body)


def _table(comparison: Comparison, verdict: str) -> str:
    rows, view = comparison.board.rows, comparison.fitted
    cells = "".join(
        f"<tr><td>{contract_name(rows[row])}<td>{rows['bid'][row]:.2f}<td>{rows['ask'][row]:.2f}"
        f"<td>{view.price[row]:.2f}<td>{view.gap_points[row]:+.1f}"
        for row in extremes(comparison, verdict)[:_LISTED]
    )
    head = "<tr><th>Contract<th>Bid<th>Ask<th>Estimate<th>Points"
    return f"<table>{head}{cells}</table>" if cells else f"<p>No core quote is {verdict}.</p>"


def _gaps(view: View, axes: Axes, comparison: Comparison) -> None:
    rows, core = comparison.board.rows, comparison.board.core
    distance = np.log(rows["strike"] / rows["forward"]) / (rows["mid_vol"] * rows["years"] ** 0.5)
    for verdict, colour in (("fair", GREY), ("rich", _RED), ("cheap", _GREEN)):
        chosen = core & (view.verdict == verdict)
        axes.plot(distance[chosen], view.gap_points[chosen], ".", ms=3, color=colour, label=verdict)
    reach = 1.1 * np.nanmax(abs(comparison.learned.gap_points[core]))
    axes.set(xlabel="deviations from the forward", ylabel="quote less estimate, points")
    axes.set_ylim(-reach, reach)
    axes.legend(loc="lower left", ncols=3, markerscale=3)


def _smile(expiry: int, axes: Axes, comparison: Comparison) -> None:
    board = comparison.board
    chosen = np.flatnonzero(board.core & (board.rows["expiry"] == expiry))
    _volatilities(axes, comparison, board.rows["strike"][chosen], chosen)
    axes.set_xlabel("strike")


def _term_structure(axes: Axes, comparison: Comparison) -> None:
    rows, core = comparison.board.rows, np.flatnonzero(comparison.board.core)
    nearest = core[np.argsort(abs(rows["strike"] - rows["forward"])[core])]
    chosen = nearest[np.unique(rows["expiry"][nearest], return_index=True)[1]]
    _volatilities(axes, comparison, 365 * rows["years"][chosen], chosen)
    axes.set(xlabel="days to expiry", xscale="log")
    axes.xaxis.set_major_formatter("{x:g}")


def _volatilities(
    axes: Axes, comparison: Comparison, x: NDArray[np.float64], chosen: NDArray[np.intp]
) -> None:
    views = ((comparison.learned, ORANGE, "history alone"), (comparison.fitted, BLUE, "premium"))
    for view, colour, label in views:
        low, vol, high = (100 * each[chosen] for each in (view.low_vol, view.vol, view.high_vol))
        axes.fill_between(x, low, high, color=colour, alpha=0.15, linewidth=0)
        axes.plot(x, vol, color=colour, label=label)
    rows = comparison.board.rows[chosen]
    axes.vlines(x, 100 * rows["bid_vol"], 100 * rows["ask_vol"], color=_INK, linewidth=0.8)
    axes.plot(x, 100 * rows["mid_vol"], ".", ms=3, color=_INK, label="quotes")
    axes.set_ylabel("volatility, %")
    axes.legend()
