"""``tickwise smile``: find a formula for the implied volatility surface."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING

import click

from tickwise.cli.options import Given, with_settings
from tickwise.cli.outputs import FILE, check_outputs, progress, say
from tickwise_pricer.quotes.settings import QuoteSettings
from tickwise_pricer.smile.settings import SearchSettings
from tickwise_streamer.errors import InputError

if TYPE_CHECKING:
    from tickwise_pricer.arrays import Doubles
    from tickwise_pricer.smile.front import Front

_PICTURES = (".png", ".svg", ".pdf")


@click.group("smile")
def command() -> None:
    """Find a formula for the implied volatility surface, free of arbitrage."""


@command.command()
@click.argument("file")
@click.option("--predict", metavar="FILE", help="Print its rows as CSV, with model_vol added.")
@click.option("--save", type=FILE, help="A JSON file to keep the formulas in.")
@click.option("--plot", type=FILE, help="A PNG, SVG or PDF file to draw the fit in.")
@click.option("--latex", is_flag=True, help="Write the formulas in LaTeX.")
@click.option(
    "--primitive", metavar="TEXT", multiple=True, help="Add one, as in 'wave(u) = sin(a*u)'."
)
@click.option("--learn-from", type=FILE, multiple=True, help="An earlier search's saved file.")
@click.option("--rate", type=float, help="For a chain. By default, what put-call parity gives.")
@with_settings(settings=SearchSettings, quotes=QuoteSettings)
def fit(
    file: str,
    predict: str | None,
    save: Path | None,
    plot: Path | None,
    latex: bool,
    primitive: tuple[str, ...],
    learn_from: tuple[Path, ...],
    rate: float | None,
    settings: Given,
    quotes: Given,
) -> None:
    """Search for formulas that fit FILE, and list them by size and error.

    FILE is an option chain, or a table with expiry_years, forward, strike and mid_vol. Rows whose
    split is "test" are scored and not fitted. The table to predict needs the first three columns.
    """
    import numpy as np

    from tickwise.report.formulas import summary
    from tickwise_pricer.smile.front import load
    from tickwise_pricer.smile.search import search
    from tickwise_pricer.smile.tables import read_points, read_split

    check_outputs([save, plot], [file, predict])
    if plot and plot.suffix.lower() not in _PICTURES:
        raise InputError(f"{plot}: end the plot's name in one of {', '.join(_PICTURES)}.")
    train, test = read_split(file, QuoteSettings(**quotes), say, rate)
    points = read_points(predict) if predict else None
    examples = [example for path in learn_from for example in load(path).examples()]
    places = [*([(test.t, test.k)] if test else []), *([_place(points)] if points else [])]
    with progress("Starting", 1) as update:
        front = search(
            train,
            SearchSettings(**settings),
            primitives=primitive,
            examples=examples,
            cover=np.hstack(places) if places else None,
            report=lambda done, rmse: update(
                completed=done, description=f"Error {100 * rmse:.3f} points"
            ),
        )
    if save:
        front.save(save)
    click.echo("\n".join(summary(front, train, test, latex)), err=bool(points))
    if points:
        _print_prediction(front, points)
    if plot:
        from tickwise.report.smile import draw

        draw(front, train, test).savefig(plot)


@command.command("predict")
@click.argument("saved", type=FILE)
@click.argument("file")
def predict_saved(saved: Path, file: str) -> None:
    """Print the expiry_years, forward and strike of FILE, with the SAVED formula's model_vol."""
    from tickwise_pricer.smile.front import load
    from tickwise_pricer.smile.tables import read_points

    _print_prediction(load(saved), read_points(file))


def _place(points: "dict[str, Doubles]") -> "tuple[Doubles, Doubles]":
    import numpy as np

    return points["expiry_years"], np.log(points["strike"]) - np.log(points["forward"])


def _print_prediction(front: "Front", points: "dict[str, Doubles]") -> None:
    import polars as pl

    from tickwise_streamer.tables import write_csv

    t, k = _place(points)
    vols = pl.Series(front.best.vol(t, k), nan_to_null=True)
    write_csv({**points, "model_vol": vols}, sys.stdout.buffer)
    if outside := int((~front.region.holds(t, k)).sum()):
        say(
            f"{outside:,} rows lie beyond the range checked for arbitrage, and "
            f"{vols.null_count():,} have no volatility. To cover them, fit with --predict."
        )
