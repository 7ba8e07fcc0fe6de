"""Runs a study's jobs on all cores, and writes what they found.

A study is a module with two sizes, ``FULL`` and ``QUICK``, and ``plan(size, seed) -> Study``.
"""

from collections.abc import Callable, Mapping, Sequence
from importlib.metadata import version
from pathlib import Path
from typing import Any, NamedTuple

import matplotlib as mpl
import msgspec
import polars as pl
from matplotlib.figure import Figure
from rich import box
from rich.console import Console
from rich.table import Table

from tickwise.cli.outputs import check_outputs, printable, progress
from tickwise.report.charts import STYLE
from tickwise_pricer.threads import spread

Row = dict[str, Any]
Job = Callable[[], list[Row]]
Draw = Callable[[Figure, pl.DataFrame], None]


class Study(NamedTuple):
    size: msgspec.Struct
    jobs: Sequence[Job]
    """Each seeds its own generators, so that neither order nor threads can change a result."""
    summarise: Callable[[pl.DataFrame], pl.DataFrame]
    figures: Mapping[str, Draw]


def run(
    name: str, study: Study, folder: Path, settings: Mapping[str, Any], threads: int | None
) -> pl.DataFrame:
    """Write the study's files, whose names all start with ``name``, and return its summary."""
    files = [folder / f"{name}{end}" for end in (".csv", "-summary.csv", "-settings.json")]
    pictures = {folder / f"{name}-{title}.png": draw for title, draw in study.figures.items()}
    folder.mkdir(parents=True, exist_ok=True)
    check_outputs([*files, *pictures], dict.fromkeys(settings["sources"]))
    rows_file, summary_file, settings_file = files

    rows = _work(name, study, threads)
    rows.write_csv(rows_file)
    summary = study.summarise(rows)
    summary.write_csv(summary_file)
    record = {"study": name, "version": version("tickwise"), **settings, "size": study.size}
    settings_file.write_bytes(msgspec.json.format(msgspec.json.encode(record)) + b"\n")
    with mpl.rc_context({**STYLE, "axes.titlesize": 10}):
        for path, draw in pictures.items():
            figure = Figure(layout="constrained")
            draw(figure, rows)
            figure.savefig(path, dpi=130)
    return summary


def show(summary: pl.DataFrame) -> None:
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, padding=0)
    for name, kind in summary.schema.items():
        heading = name.replace("_", "\n")
        table.add_column(heading, justify="right" if kind.is_numeric() else "left", overflow="fold")
    for row in summary.iter_rows():
        table.add_row(*map(_cell, row))
    Console(markup=False, emoji=False).print(table)


def _work(name: str, study: Study, threads: int | None) -> pl.DataFrame:
    with progress(name, len(study.jobs)) as update:

        def do(job: Job) -> list[Row]:
            rows = job()
            update(advance=1)
            return rows

        results = spread(do, study.jobs, threads)
    return pl.DataFrame([row for rows in results for row in rows], infer_schema_length=None)


def _cell(value: object) -> str:
    if isinstance(value, float):
        return f"{value:.3g}" if abs(value) < 100 or abs(value) >= 1e6 else f"{value:.0f}"
    return "" if value is None else printable(str(value))
