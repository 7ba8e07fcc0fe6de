"""A picture of a formula search: its front of error against size, and the best one's smiles."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from tickwise_pricer.smile.front import Front
from tickwise_pricer.smile.surface import Surface

_EXPIRIES = 6


def draw(front: Front, train: Surface, test: Surface | None = None) -> Figure:
    figure = Figure((12, 4.5), dpi=130, layout="constrained")
    left, right = figure.subplots(1, 2, width_ratios=(2, 3))
    _front(left, front, {"train": train, "test": test})
    _smiles(right, front, train)
    for axes in left, right:
        axes.spines[["top", "right"]].set_visible(False)
        axes.legend(frameon=False)
    return figure


def _front(axes: Axes, front: Front, parts: dict[str, Surface | None]) -> None:
    counts = [len(found.formula.weights) for found in front.found]
    for name, part in parts.items():
        if part:
            errors = [100 * found.formula.rmse(part) for found in front.found]
            axes.plot(counts, errors, "o-", label=name)
    axes.set(title="Error against size", xlabel="Parameters", ylabel="RMSE, volatility points")
    axes.set_ylim(bottom=0)
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))


def _smiles(axes: Axes, front: Front, quotes: Surface) -> None:
    years = np.unique(quotes.t)
    for t in np.unique(years[np.linspace(0, len(years) - 1, _EXPIRIES).astype(int)]):
        smile = quotes[quotes.t == t]
        k = np.linspace(smile.k.min(), smile.k.max(), 300)
        [curve] = axes.plot(k, 100 * front.best.vol(t, k), label=f"{365 * t:.4g} days")
        axes.plot(smile.k, 100 * smile.vol, ".", markersize=3, color=curve.get_color())
    axes.set(title="The best formula", xlabel="ln(strike / forward)", ylabel="Volatility, %")
