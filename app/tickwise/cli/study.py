"""``tickwise study``: repeat an experiment from the papers."""

from importlib import import_module
from pathlib import Path

import click

from tickwise.cli.options import Given, with_settings
from tickwise_streamer.errors import InputError
from tickwise_streamer.settings import SourceSettings

STUDIES = ("ks", "projections", "lsm", "ill-posed", "objectives", "structure")


@click.command("study")
@click.argument("name", metavar="NAME", type=click.Choice(STUDIES))
@click.argument("specs", metavar="[SOURCE]...", nargs=-1)
@click.option(
    "--out",
    required=True,
    metavar="DIR",
    type=click.Path(file_okay=False, path_type=Path),
    help="The folder for the figures, tables and settings.",
)
@click.option("--quick", is_flag=True, help="Take seconds, on far fewer and shorter runs.")
@click.option(
    "--seed",
    default=0,
    type=click.IntRange(0, 2**53),
    envvar="TICKWISE_SEED",
    help="Seeds every random choice.",
)
@click.option(
    "--threads",
    type=click.IntRange(1, 1024),
    envvar="TICKWISE_THREADS",
    help="Results do not depend on it.  [default: one for each core]",
)
@with_settings(source=SourceSettings)
def command(
    name: str,
    specs: tuple[str, ...],
    out: Path,
    quick: bool,
    seed: int,
    threads: int | None,
    source: Given,
) -> None:
    """Repeat the experiment NAME from Sharp's dissertation or Strizhov's lecture.

    \b
    ks           Training by the Kolmogorov-Smirnov test, in and out of sample.
    projections  Four ways to evolve networks of differing sizes, and three rivals.
    lsm          Published least-squares Monte Carlo prices beside exact ones.
    ill-posed    How far prices spread when they are learned from a short window.
    objectives   Forecasts under each objective, on simulations and each SOURCE.
    structure    Forecasting a formula's structure, against noise and parameter error.

    The flags from --symbol on say how to read a SOURCE.
    """
    from tickwise.studies import runner

    if specs and name != "objectives":
        raise InputError(f"The study {name} takes no SOURCE. Leave out {specs[0]}.")
    module = import_module(f"tickwise.studies.{name.replace('-', '_')}")
    given = [module.read_series(specs, SourceSettings(**source))] if specs else []
    study = module.plan(module.QUICK if quick else module.FULL, seed, *given)
    settings = {"quick": quick, "seed": seed, "sources": specs, **source}
    runner.show(runner.run(name, study, out, settings, threads))
