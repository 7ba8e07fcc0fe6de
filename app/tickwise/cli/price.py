"""``tickwise price``: value a table of options on models with known parameters."""

import sys

import click

from tickwise.cli.options import Given, with_settings
from tickwise.cli.outputs import progress, say
from tickwise_pricer.settings import Method
from tickwise_streamer.errors import InputError


@click.command("price")
@click.argument("file")
@with_settings(method=Method)
def command(file: str, method: Given) -> None:
    """Price each row of FILE by least-squares Monte Carlo, and write id, price and stderr as CSV.

    The columns are id, right, style, spot, strike, years, rate, dividend_yield, exercise_dates,
    cash_dividends (years:amount;...) and a model's: vol; or Heston's v0, kappa, theta, sigma and
    rho; or NGARCH's omega, alpha, beta, gamma and h1.
    """
    from tickwise_pricer.cases import price_cases
    from tickwise_pricer.estimates import GREEKS
    from tickwise_pricer.files import read_cases
    from tickwise_streamer.tables import write_csv

    settings, cases = Method(**method), read_cases(file)
    with progress("Pricing", len(cases)) as update:
        try:
            found = price_cases(cases, settings, lambda count: update(advance=count))
        except InputError as error:
            raise InputError(f"{file}, {error}") from None

    names = ["price", "stderr", *GREEKS * settings.greeks, *["upper_bound"] * settings.upper_bound]
    columns = {name: [getattr(each, name) for each in found] for name in names}
    if settings.boundary:
        points = ((f"{t:.6g}:{spot:.6g}" for t, spot in each.boundary or ()) for each in found)
        columns["boundary"] = list(map(";".join, points))
    write_csv({"id": [case.id for case in cases], **columns}, sys.stdout.buffer)
    if short := sum(not each.converged for each in found):
        say(f"The budget ran out before {short} of the prices reached the tolerance.")
