"""The comparison of objectives that section 8.3.4 of the dissertation leaves to future work."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import product
from typing import NamedTuple

import msgspec
import numpy as np
import polars as pl
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter
from numpy.typing import NDArray

from tickwise.cli.outputs import say
from tickwise.studies.drawing import COLOURS, LAW, legend, panels, parts
from tickwise.studies.ks import distance
from tickwise.studies.runner import Row, Study
from tickwise_learner.backtest import Backtest
from tickwise_learner.objective_names import BUILT_IN
from tickwise_learner.settings import LearnerSettings
from tickwise_streamer.errors import InputError
from tickwise_streamer.settings import SourceSettings
from tickwise_streamer.sources import open_source
from tickwise_streamer.ticks import Ticks

_DEFAULT = LearnerSettings().objective
OBJECTIVES = (_DEFAULT, "likelihood + prior", *(name for name in BUILT_IN if name != "prior"))
_PRESETS = {"default": "Default learner", "dissertation": "Dissertation's learner"}
_SIMULATORS = ("gbm", "gjr", "heston", "merton")
MOST_SERIES, MOST_TICKS = 16, 10_000_000
_WARM_UP, _SLICE, _VALUE_AT_RISK = 100, 250, 0.01


class Size(msgspec.Struct):
    returns: int
    """The most that are learned of a series, from its start."""


FULL, QUICK = Size(4000), Size(2 * _WARM_UP)


class Series(NamedTuple):
    source: str
    symbol: str
    batches: Sequence[Ticks]
    calendar: str | None = None

    def slices(self) -> Iterator[Ticks]:
        for ticks in self.batches:
            yield from (ticks[first : first + _SLICE] for first in range(0, len(ticks), _SLICE))


def read_series(specs: Sequence[str], settings: SourceSettings) -> list[Series]:
    found: defaultdict[tuple[str, str], list[Ticks]] = defaultdict(list)
    room = MOST_TICKS
    for spec in dict.fromkeys(specs):
        source = open_source(spec, settings, say)
        if source.live:
            raise InputError(f"{spec} is live. Give a file, or a simulator that is not paced.")
        if (room := room - (source.total or 0)) < 0:
            raise InputError(f"{spec} makes over {MOST_TICKS:,} ticks in all. Give fewer.")
        for ticks in source:
            found[spec, ticks.symbol].append(ticks)
            if len(found) > MOST_SERIES:
                raise InputError(f"{spec} makes over {MOST_SERIES} series. Choose with --symbol.")
    return [Series(*key, batches, settings.calendar) for key, batches in found.items()]


def plan(size: Size, seed: int, given: Sequence[Series] = ()) -> Study:
    for series in given:
        if len(_scores(series, QUICK.returns, trials=0)) < QUICK.returns:
            raise InputError(
                f"{series.symbol} in {series.source} has under {QUICK.returns} returns to score. "
                "Give a longer history."
            )
    seeds = np.random.default_rng(seed).integers(2**53, size=len(_SIMULATORS))
    specs = [
        f"sim:{name}?ticks={size.returns + 1}&seed={own}"
        for name, own in zip(_SIMULATORS, seeds, strict=True)
    ]
    kinds = {"simulated": read_series(specs, SourceSettings()), "given": given}
    jobs = [
        partial(_judge, kind, series, *learner, size, seed)
        for kind, group in kinds.items()
        for series, learner in product(group, product(_PRESETS, OBJECTIVES))
    ]
    return Study(size, jobs, _summarise, {"scores": _draw})


def _scores(series: Series, most: int, **settings: object) -> NDArray[np.void]:
    batches, count = [], 0
    for scored in Backtest((), calendar=series.calendar, **settings).run(series.slices()):
        batches.append(scored.scores)
        if (count := count + len(scored.scores)) >= most:
            break
    return np.concatenate(batches)[:most]


def _judge(
    kind: str, series: Series, preset: str, objective: str, size: Size, seed: int
) -> list[Row]:
    scores = _scores(series, size.returns, preset=preset, objective=objective, seed=seed)
    scores = scores[_WARM_UP:]
    # A spike of density at zero would game the score of a point, though not of a tick's interval.
    counts = (scores["log_return"] != 0) | (scores["spread"] > 0)
    row = {"kind": kind, "source": series.source, "symbol": series.symbol, "returns": len(scores)}
    measures = {
        "log_score": np.mean(counts * scores["log_density"]),
        "ks": distance(scores["pit"]),
        "breaches": np.mean(scores["pit"] < _VALUE_AT_RISK),
    }
    return [row | {"preset": preset, "objective": objective} | measures]


def _with_gain(rows: pl.DataFrame) -> pl.DataFrame:
    """In thousandths of a nat a return, over the default learner with its own objective."""
    default = pl.col("log_score").filter(preset="default", objective=_DEFAULT).first()
    return rows.with_columns(gain=1000 * (pl.col("log_score") - default.over("source", "symbol")))


def _summarise(rows: pl.DataFrame) -> pl.DataFrame:
    """Medians over the series: with no wide component, one crash can decide a mean."""
    gains = {kind: pl.col("gain").filter(kind=kind).median() for kind, _ in parts(rows, "kind")}
    groups = _with_gain(rows).group_by("preset", "objective", maintain_order=True)
    return groups.agg(
        *(gain.alias(f"gain_{kind}") for kind, gain in gains.items()), pl.median("ks", "breaches")
    )


def _draw(figure: Figure, rows: pl.DataFrame) -> None:
    labels = {
        "gain": "Log score over the default's, mnat",
        "ks": "K-S distance D",
        "breaches": f"Breaches of the {_VALUE_AT_RISK:.0%} value at risk",
    }
    title = "Forecasts under each objective, out of sample (a dot for each series)"
    grid = panels(figure, title, len(_PRESETS), len(labels), sharex="col", sharey=True)
    figure.set_size_inches(12, 8.5)
    place = pl.col("objective").replace_strict(OBJECTIVES, range(len(OBJECTIVES)))
    rows = _with_gain(rows).with_columns(place=place)
    for row, (preset, own) in zip(grid, parts(rows, "preset"), strict=True):
        for axes, measure in zip(row, labels, strict=True):
            kinds = zip(parts(own, "kind"), COLOURS, (-0.15, 0.15), strict=False)
            for (kind, part), colour, shift in kinds:
                places = part["place"] + shift
                axes.plot(part[measure], places, "o", ms=4, alpha=0.7, color=colour, label=kind)
        row[0].axvline(0, **LAW)
        row[2].axvline(_VALUE_AT_RISK, **LAW)
        row[0].set_ylabel(_PRESETS[preset], fontweight="bold")
    for axes, label in zip(grid[-1], labels.values(), strict=True):
        axes.set_xlabel(label)
    gain, ks, breaches = grid[-1]
    gain.set_yticks(range(len(OBJECTIVES)), OBJECTIVES)
    gain.invert_yaxis()
    gain.set_xscale("symlog", linthresh=10)
    gain.set_xlim(2 * np.min(rows["gain"].to_numpy()), max(5, 2 * np.max(rows["gain"].to_numpy())))
    ks.set_xlim(left=0)
    gain.xaxis.set_major_formatter("{x:g}")
    breaches.xaxis.set_major_formatter(PercentFormatter(1))
    legend(figure)
