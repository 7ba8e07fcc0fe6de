"""The report's charts, as SVG."""

import io
from collections.abc import Callable
from typing import Any, TypeVar

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from numpy.typing import NDArray
from scipy import stats

from tickwise.report.measures import Comparison
from tickwise_learner.feedback import RECENT, ks_threshold
from tickwise_learner.mixture import Doubles

Subject = TypeVar("Subject")

BLUE, ORANGE, GREY = "#2563eb", "#d97706", "#6b7280"
_POINTS, _BINS = 1500, 20
_STYLE: Any = {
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
    with mpl.rc_context(_STYLE):
        figure, text = Figure((width, 3), layout="constrained"), io.StringIO()
        draw(figure.subplots(), subject)
        figure.savefig(text, format="svg", metadata=dict.fromkeys(("Date", "Creator", "Type")))
    return text.getvalue()[text.getvalue().index("<svg") :]


def log_score(axes: Axes, comparison: Comparison) -> None:
    for (name, gain), colour in zip(comparison.gains.items(), (BLUE, ORANGE), strict=False):
        _line(axes, comparison.scores, np.cumsum(gain), color=colour, label=f"over {name}")
    axes.axhline(0, color=GREY, linewidth=0.8)
    axes.set_ylabel("nats")
    axes.legend(loc="upper left")


def pit_histogram(axes: Axes, comparison: Comparison) -> None:
    pits = comparison.scores["pit"]
    low, high = np.array(stats.binom.interval(0.95, len(pits), 1 / _BINS)) * _BINS / len(pits)
    axes.hist(pits, _BINS, range=(0, 1), density=True, color=BLUE, alpha=0.75, rwidth=0.9)
    axes.axhspan(low, high, color=GREY, alpha=0.25, linewidth=0)
    axes.set_xlim(0, 1)


def ks_statistic(axes: Axes, comparison: Comparison) -> None:
    _line(axes, comparison.scores, comparison.scores["ks"], color=BLUE)
    axes.axhline(ks_threshold(RECENT), color=ORANGE, linestyle="--", label="rejection threshold")
    axes.set_ylim(0, 1.2 * axes.get_ylim()[1])
    axes.legend(loc="upper right")


def complexity(axes: Axes, comparison: Comparison) -> None:
    _line(axes, comparison.scores, comparison.scores["complexity"], color=BLUE)
    axes.set_ylim(0, 1.2 * axes.get_ylim()[1])


def _line(axes: Axes, scores: NDArray[np.void], values: Doubles, **style: str) -> None:
    rows = np.unique(np.linspace(0, len(values) - 1, _POINTS).astype(int))
    axes.plot(scores["time"][rows].astype("datetime64[ns]"), values[rows], **style)  # type: ignore[arg-type]
