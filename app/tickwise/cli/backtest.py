"""``tickwise backtest``: score the learner's forecasts."""

import os
import sys
from collections import defaultdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from tickwise.cli.options import Given, with_settings
from tickwise.cli.outputs import FILE, check_outputs, progress, say
from tickwise_learner.settings import LearnerSettings
from tickwise_learner.status import Status
from tickwise_streamer.errors import InputError
from tickwise_streamer.settings import SourceSettings

if TYPE_CHECKING:
    from tickwise_learner.backtest import Scored


@click.command("backtest")
@click.argument("spec", metavar="SOURCE")
@click.option("--out", type=FILE, help="The CSV file to write.  [default: standard output]")
@click.option("--horizons", metavar="STEPS", help="Add variances over so many steps, as in 21,63.")
@click.option("--report", type=FILE, help="An HTML page of charts to write.")
@with_settings(source=SourceSettings, learner=LearnerSettings)
def command(
    spec: str,
    out: Path | None,
    horizons: str | None,
    report: Path | None,
    source: Given,
    learner: Given,
) -> None:
    """Score the forecast of each return in SOURCE, made before that return was learned.

    Writes time, symbol, log_return, log_density and pit. Ticks less than a minute apart make one
    return a minute.
    """
    from tickwise_learner.backtest import Backtest
    from tickwise_streamer.sources import open_source
    from tickwise_streamer.tables import write_csv

    steps = _parse_horizons(horizons)
    backtest = Backtest(steps, **learner)
    check_outputs([out, report], [spec])
    ticks = open_source(spec, SourceSettings(**source), say)
    target = out or (os.devnull if report else "-")
    is_watched = target == "-" and sys.stdout.isatty()
    kept, rows = defaultdict(list), 0
    # Opened at the first row, so that a source which has none leaves an earlier file as it was.
    table = click.open_file(target, "wb", lazy=True)
    with table, progress("Scoring", ticks.total, shown=not is_watched) as update:
        for scored in backtest.run(ticks):
            update(advance=scored.ticks)
            if len(scored.scores):
                write_csv(_columns(scored, steps), table, header=not rows)
                rows += len(scored.scores)
                if report:
                    kept[scored.symbol].append(scored.scores)
    for status in backtest.statuses():
        _say_notices(status)
    if not rows:
        raise InputError(f"{spec} has no return to score. Give two prices a minute or more apart.")
    if report:
        from tickwise.report.backtest import render

        report.write_text(render(spec, kept), encoding="utf-8")


def _say_notices(status: Status) -> None:
    for notice in status.notices:
        say(f"{status.symbol}: {notice}")
    if counts := [f"{count:,} {reason}" for reason, count in status.counts.items()]:
        say(f"{status.symbol}: Counted {', '.join(counts)}.")


def _parse_horizons(text: str | None) -> list[int]:
    try:
        return list(dict.fromkeys(map(int, text.split(",")))) if text else []
    except ValueError:
        raise InputError(f"--horizons takes whole steps, as in 21,63, not {text!r}.") from None


def _columns(scored: "Scored", horizons: list[int]) -> dict[str, Any]:
    import polars as pl

    scores = scored.scores
    columns = {"time": scores["time"].astype("datetime64[ns]"), "symbol": scored.symbol}
    columns |= {name: scores[name].copy() for name in ("log_return", "log_density", "pit")}
    for horizon, variances in zip(horizons, scored.variances.T, strict=True):
        columns[f"variance_{horizon}"] = pl.Series(variances, nan_to_null=True)
    return columns
