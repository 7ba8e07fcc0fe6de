"""The charts of a backtest's page."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import NDArray
from scipy import stats

from tickwise.report.charts import BLUE, GREY, ORANGE
from tickwise.report.measures import Scorecard
from tickwise_learner.feedback import RECENT, ks_threshold
from tickwise_learner.mixture import Doubles

_POINTS, _BINS = 1500, 20


def log_score(axes: Axes, card: Scorecard) -> None:
    for (name, gain), colour in zip(card.gains.items(), (BLUE, ORANGE), strict=False):
        _line(axes, card.scores, np.cumsum(gain), color=colour, label=f"over {name}")
    axes.axhline(0, color=GREY, linewidth=0.8)
    axes.set_ylabel("nats")
    axes.legend(loc="upper left")


def pit_histogram(axes: Axes, card: Scorecard) -> None:
    pits = card.scores["pit"]
    low, high = np.array(stats.binom.interval(0.95, len(pits), 1 / _BINS)) * _BINS / len(pits)
    axes.hist(pits, _BINS, range=(0, 1), density=True, color=BLUE, alpha=0.75, rwidth=0.9)
    axes.axhspan(low, high, color=GREY, alpha=0.25, linewidth=0)
    axes.set_xlim(0, 1)


def ks_statistic(axes: Axes, card: Scorecard) -> None:
    _line(axes, card.scores, card.scores["ks"], color=BLUE)
    axes.axhline(ks_threshold(RECENT), color=ORANGE, linestyle="--", label="rejection threshold")
    axes.set_ylim(0, 1.2 * axes.get_ylim()[1])
    axes.legend(loc="upper right")


def complexity(axes: Axes, card: Scorecard) -> None:
    _line(axes, card.scores, card.scores["complexity"], color=BLUE)
    axes.set_ylim(0, 1.2 * axes.get_ylim()[1])


def _line(axes: Axes, scores: NDArray[np.void], values: Doubles, **style: Any) -> None:
    rows = np.unique(np.linspace(0, len(values) - 1, _POINTS).astype(int))
    axes.plot(scores["time"][rows].astype("datetime64[ns]"), values[rows], **style)
