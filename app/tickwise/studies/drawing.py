"""What the studies' figures share."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from tickwise.report.charts import BLUE, GREY, ORANGE

COLOURS = (BLUE, ORANGE, "#059669", "#db2777", "#7c3aed", "#0891b2", GREY)
LAW: Any = {"color": "black", "linewidth": 1, "linestyle": "--"}
"""How theory or an exact value is drawn."""


def panels(figure: Figure, title: str, rows: int, columns: int, **shared: Any) -> Any:
    """Size and title ``figure``, and return its axes by row and column."""
    figure.set_size_inches(max(10, 1 + 2.2 * columns), 1.6 + 2.5 * rows)
    figure.suptitle(title, fontweight="bold")
    return figure.subplots(rows, columns, squeeze=False, **shared)


def legend(figure: Figure, columns: int = 8) -> None:
    """One entry for each label in any panel, under them all."""
    entries = {
        label: handle
        for axes in figure.axes
        for handle, label in zip(*axes.get_legend_handles_labels(), strict=True)
    }
    figure.legend(entries.values(), entries.keys(), loc="outside lower center", ncols=columns)


def parts(rows: pl.DataFrame, column: str) -> list[tuple[Any, pl.DataFrame]]:
    """Each value of ``column`` with its rows, in the order in which they first appear."""
    return [(value, part) for (value,), part in rows.group_by(column, maintain_order=True)]


def mean_lines(axes: Axes, rows: pl.DataFrame, x: str, y: str, by: str, marker: str = "") -> None:
    """For each value of ``by``, the mean of ``y`` against ``x`` with its 95% interval."""
    for (label, part), colour in zip(parts(rows, by), COLOURS, strict=False):
        means = part.group_by(x).agg(pl.mean(y), margin=margin(y)).sort(x)
        places, centres, margins = means.to_numpy().T
        axes.plot(places, centres, color=colour, label=label, marker=marker, markersize=3)
        low, high = centres - margins, centres + margins
        axes.fill_between(places, low, high, color=colour, alpha=0.15, linewidth=0)


def margin(column: str) -> pl.Expr:
    """Half the 95% interval of the column's mean."""
    return 1.96 * pl.col(column).cast(pl.Float64).std() / pl.count(column).sqrt()


def log_ticks(axes: Axes, values: Iterable[float]) -> None:
    """A logarithmic x axis, marked at ``values`` alone."""
    marks: Sequence[float] = np.unique(list(values)).tolist()
    axes.set_xscale("log")
    axes.set_xticks(marks, [f"{mark:,g}" for mark in marks])
    axes.set_xticks([], minor=True)
