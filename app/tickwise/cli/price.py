"""``tickwise price``: value a table of options on models with known parameters."""

import sys

import click

from tickwise.cli.options import Given, with_settings
from tickwise_pricer.settings import Method
from tickwise_streamer.errors import InputError

_GREEKS = ("delta", "gamma", "vega", "rho", "psi", "theta")


@click.command("price")
@click.argument("file")
@with_settings(method=Method)
def command(file: str, method: Given) -> None:
    """Price each row of FILE by least-squares Monte Carlo, and write id, price and stderr as CSV.

    The columns are id, right, style, spot, strike, years, rate, dividend_yield, exercise_dates,
    cash_dividends (years:amount;...) and a model's: vol; or Heston's v0, kappa, theta, sigma and
    rho; or NGARCH's omega, alpha, beta, gamma and h1.
    """
    from itertools import groupby

    from rich.console import Console
    from rich.progress import track

    from tickwise_pricer.estimates import Estimate
    from tickwise_pricer.files import read_cases
    from tickwise_pricer.pricing import estimate
    from tickwise_streamer.tables import write_csv

    settings, cases = Method(**method), read_cases(file)
    console = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)
    chains = [list(rows) for _, rows in groupby(cases, lambda case: (case.model, case.market))]
    found: list[Estimate] = []
    for rows in track(
        chains, "Pricing", console=console, transient=True, disable=not console.is_terminal
    ):
        try:
            found += estimate([row.option for row in rows], rows[0].model, rows[0].market, settings)
        except InputError as error:
            raise InputError(f"{file}, from id {rows[0].id!r}: {error}") from None

    names = ["price", "stderr", *_GREEKS * settings.greeks, *["upper_bound"] * settings.upper_bound]
    columns = {name: [getattr(each, name) for each in found] for name in names}
    if settings.boundary:
        points = ((f"{t:.6g}:{spot:.6g}" for t, spot in each.boundary or ()) for each in found)
        columns["boundary"] = list(map(";".join, points))
    write_csv({"id": [case.id for case in cases], **columns}, sys.stdout.buffer)
    if short := sum(not each.converged for each in found):
        console.print(f"The budget ran out before {short} of the prices reached the tolerance.")
