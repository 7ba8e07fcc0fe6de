"""Sections 6.4, 6.5 and 8.3.3 of the dissertation: prices learned from a short window."""

import math
from functools import partial
from itertools import product
from typing import Any, NamedTuple

import msgspec
import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from scipy import stats

from tickwise.studies import exact, ks
from tickwise.studies.drawing import COLOURS, LAW, legend, panels, parts
from tickwise.studies.runner import Draw, Row, Study
from tickwise_learner.ensemble import Ensemble
from tickwise_learner.forecast import Forecast
from tickwise_learner.mixture import Doubles
from tickwise_pricer.contracts import Option
from tickwise_pricer.market import Market
from tickwise_pricer.pricing import price
from tickwise_streamer.errors import InputError

_SPOT, _STEPS_A_YEAR = 100.0, 50
_CALL = Option("call", _SPOT, 1, "bermudan", _STEPS_A_YEAR)
_ROUGH_GRID, _ANY_ERROR = 8, 1e100
_MEASURES = {"physical": "Learned drift", "risk-neutral": "Martingale"}
_LEARNERS: dict[str, dict[str, Any]] = {
    "K-S": {"preset": "dissertation"},
    # The nearest that the networks come to the estimators of equations 6.16 and 6.17.
    "likelihood": {
        "preset": "dissertation",
        "objective": "likelihood",
        "lags": 1,
        "complexity": 4,
        "dead_band": 0,
    },
}
_SAMPLE, _KALMAN, _DEFAULT = "sample", "Kalman", "default"


class Process(NamedTuple):
    """A walk whose true drift is the market's, so that both measures have one true price."""

    arithmetic: bool
    mean: float
    deviation: float
    market: Market

    def spot_at(self, walk: Doubles) -> Doubles:
        return _SPOT + walk if self.arithmetic else _SPOT * np.exp(walk)

    def martingale_mean(self, deviation: float) -> float:
        return self.mean + (0 if self.arithmetic else (self.deviation**2 - deviation**2) / 2)

    def value(self, mean: float, deviation: float) -> float:
        return exact.on_walk(_CALL, self.market, self.spot_at, (mean, deviation), _ROUGH_GRID)


_GBM_MARKET = Market(_SPOT, rate=0.05, dividend_yield=0.1)
PROCESSES = {
    "arithmetic": Process(True, 0.1, 0.2, Market(_SPOT, rate=math.log(1.05))),
    "GBM": Process(False, *exact.log_step(_CALL, _GBM_MARKET, vol=0.2), _GBM_MARKET),
}


class Size(msgspec.Struct):
    histories: int
    steps: int
    windows: tuple[int, ...] = (10, 20, 40, 80, 160)


FULL, QUICK = Size(120, 300), Size(3, 170)


def plan(size: Size, seed: int) -> Study:
    cells = product(PROCESSES, range(size.histories))
    figures: dict[str, Draw] = {
        "prices": _draw_prices,
        "means": partial(_draw_laws, "mean"),
        "variances": partial(_draw_laws, "variance"),
    }
    jobs = [partial(_learn, *cell, size, seed) for cell in cells]
    return Study(size, jobs, _summarise, figures)


def _learn(name: str, history: int, size: Size, seed: int) -> list[Row]:
    """Every learner and window sees this one history, which ends at the same spot as all others."""
    process = PROCESSES[name]
    random = np.random.default_rng([seed, history, process.arithmetic])
    steps = random.normal(process.mean, process.deviation, size.steps)
    walk = np.append(0, steps.cumsum())
    closes, own_seed = process.spot_at(walk - walk[-1]), int(random.integers(2**53))

    def learned(**settings: Any) -> Row:
        ensemble = Ensemble(
            seed=own_seed, arithmetic=process.arithmetic, steps_per_year=_STEPS_A_YEAR, **settings
        )
        for close in closes:
            ensemble.learn(close)
        forecast = ensemble.forecast()
        mean, variance, *_ = forecast.moments()
        prices = {measure: _price(forecast, process, measure, own_seed) for measure in _MEASURES}
        row = {"mean": mean, "variance": variance, **prices}
        if ensemble.settings.objective == "ks" and len(ensemble.settings.windows) == 1:
            limit = ks.critical_value(0.95, ensemble.settings.windows[0])
            row["rejected"] = ks.trained_distance(ensemble.steps.daily) > limit
        return row

    found = {(_SAMPLE, str(n)): _from_sample(steps[-n:], process) for n in size.windows}
    for learner, settings in _LEARNERS.items():
        found |= {(learner, str(n)): learned(**settings, windows=[n]) for n in size.windows}
        found[learner, _KALMAN] = learned(**settings, windows=size.windows, combination="kalman")
    found[_DEFAULT, "all"] = learned()
    shared = {"process": name, "history": history}
    shared["true_price"] = process.value(process.mean, process.deviation)
    return [shared | {"learner": key[0], "window": key[1]} | row for key, row in found.items()]


def _from_sample(steps: Doubles, process: Process) -> Row:
    """What the window's own mean and variance give, with no network and no simulation."""
    mean, deviation = float(steps.mean()), float(steps.std())
    return {
        "mean": mean,
        "variance": deviation**2,
        "physical": process.value(mean, deviation),
        "risk-neutral": process.value(process.martingale_mean(deviation), deviation),
    }


def _price(forecast: Forecast, process: Process, measure: str, seed: int) -> float:
    """On the fewest paths, as a wild model would take millions. Infinite if it is refused."""
    method = {"measure": measure, "seed": seed, "tolerance": _ANY_ERROR, "threads": 1}
    try:
        with np.errstate(all="ignore"):
            [found] = price([_CALL], forecast, process.market, **method)
    except InputError:
        return math.inf
    return found.price


def _standardised(rows: pl.DataFrame) -> pl.DataFrame:
    """Add ``n``, and each estimate in the units of its law: N(0, 1), or χ² with n - 1 degrees."""
    mean, deviation = (
        pl.col("process").replace_strict({name: getattr(p, field) for name, p in PROCESSES.items()})
        for field in ("mean", "deviation")
    )
    n = pl.col("window").cast(pl.Int64, strict=False)
    return rows.with_columns(
        n=n,
        standard_mean=(pl.col("mean") - mean) / deviation * n.sqrt(),
        standard_variance=n * pl.col("variance") / deviation**2,
        variance_ratio=pl.col("variance") / deviation**2,
    )


def _summarise(rows: pl.DataFrame) -> pl.DataFrame:
    def miss(measure: str) -> pl.Expr:
        return (pl.col(measure) - pl.col("true_price")).abs().quantile(0.5)

    groups = _standardised(rows).group_by("process", "learner", "window", maintain_order=True)
    return groups.agg(
        drift_error=miss("physical"),
        martingale_error=miss("risk-neutral"),
        refused=pl.col("physical").is_infinite().sum(),
        rejected=pl.mean("rejected"),
        spread_of_mean=pl.std("standard_mean"),
        variance_ratio=pl.median("variance_ratio"),
    )


def _draw_prices(figure: Figure, rows: pl.DataFrame) -> None:
    title = "A one-year call, priced from each history (median, middle half and middle 90%)"
    grid = panels(figure, title, len(PROCESSES), len(_MEASURES), sharex=True, sharey="row")
    figure.set_figheight(8)
    windows = rows["window"].unique(maintain_order=True).to_list()
    for row, (name, part) in zip(grid, parts(rows, "process"), strict=True):
        truth = part["true_price"][0]
        for axes, (measure, heading) in zip(row, _MEASURES.items(), strict=True):
            axes.axhline(truth, label="true price", **LAW)
            _draw_ranges(axes, part, measure, windows, ceiling=4 * truth)
            axes.set_title(f"{heading}, {name}")
        row[0].set_ylabel("Price")
    for axes in grid[-1]:
        axes.set_xticks(range(len(windows)), windows)
        axes.set_xlabel("Window")
    legend(figure)


def _draw_ranges(
    axes: Axes, rows: pl.DataFrame, measure: str, windows: list[str], ceiling: float
) -> None:
    """What lies above ``ceiling`` is cut off, and a median there is drawn as an arrow."""
    shifts = (-0.22, 0, 0.22, 0)
    for (learner, own), colour, shift in zip(parts(rows, "learner"), COLOURS, shifts, strict=False):
        for window, part in parts(own, "window"):
            x, prices = windows.index(window) + shift, part[measure].clip(upper_bound=ceiling)
            low, lower, median, upper, high = np.quantile(prices, [0.05, 0.25, 0.5, 0.75, 0.95])
            axes.vlines(x, low, high, colour, linewidth=1)
            axes.vlines(x, lower, upper, colour, linewidth=5, label=learner)
            marker = "^" if median == ceiling else "o"
            axes.plot(x, median, marker, color=colour, markerfacecolor="white", clip_on=False)
    axes.set_ylim(0, ceiling)


def _draw_laws(moment: str, figure: Figure, rows: pl.DataFrame) -> None:
    """Quantile against quantile: estimates that follow their law lie on its dashed line."""
    rows = _standardised(rows).drop_nulls("n")
    name = "normal law (6.16)" if moment == "mean" else "χ² law (6.17)"
    title = f"The learned {moment}, standardised, against its {name}"
    grid = panels(figure, title, len(PROCESSES), rows["n"].n_unique())
    for row, (process, own) in zip(grid, parts(rows, "process"), strict=True):
        for axes, (n, part) in zip(row, parts(own, "n"), strict=True):
            law = stats.norm() if moment == "mean" else stats.chi2(n - 1)
            count = part["history"].n_unique()
            expected = law.ppf((np.arange(count) + 0.5) / count)
            axes.plot(expected, expected, label="the law", **LAW)
            for (learner, found), colour in zip(parts(part, "learner"), COLOURS, strict=False):
                values = found[f"standard_{moment}"].sort()
                axes.plot(expected, values, ".", markersize=3, color=colour, label=learner)
            axes.set(title=f"{process}, window {n}", xlabel="Quantile of the law")
            if moment == "variance":
                axes.set_yscale("log")
                axes.yaxis.set_major_formatter("{x:g}")
                axes.set_yticks([], minor=True)
        row[0].set_ylabel("√n (m - μ) / σ" if moment == "mean" else "n v / σ²")  # noqa: RUF001
    legend(figure)
