"""How charts look, and their SVG."""

import io
from collections.abc import Callable
from typing import Any, TypeVar

import matplotlib as mpl
from matplotlib.axes import Axes
from matplotlib.figure import Figure

Subject = TypeVar("Subject")

BLUE, ORANGE, GREY = "#2563eb", "#d97706", "#6b7280"
FULL, HALF = 10.5, 5.1
"""Widths on a page, in inches."""
STYLE: Any = {
    "svg.fonttype": "none",
    "svg.hashsalt": "tickwise",
    "font.size": 10,
    "date.converter": "concise",
    "lines.linewidth": 1.3,
    "legend.frameon": False,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": GREY,
    "axes.grid": True,
    "axes.axisbelow": True,
    "grid.color": "#eceef1",
}


def svg(draw: Callable[[Axes, Subject], None], subject: Subject, width: float) -> str:
    with mpl.rc_context(STYLE):
        figure, text = Figure((width, 3), layout="constrained"), io.StringIO()
        draw(figure.subplots(), subject)
        figure.savefig(text, format="svg", metadata=dict.fromkeys(("Date", "Creator", "Type")))
    return text.getvalue()[text.getvalue().index("<svg") :]
