"""``tickwise quotes``"""

from collections.abc import Callable, Sequence
from contextlib import closing
from typing import TYPE_CHECKING

import click

from tickwise.cli.options import Given, with_settings
from tickwise.cli.outputs import printable, say
from tickwise.service.settings import BusSettings
from tickwise_pricer.quotes.settings import QuoteSettings

if TYPE_CHECKING:
    from tickwise_pricer.quotes.chain import Quotes

quotes_option = click.option(
    "--quotes",
    "chains",
    metavar="FILE",
    multiple=True,
    help="An option chain, which gives the rate, the yield and a risk premium. May be repeated.",
)


def read_chains(
    files: Sequence[str], flags: Given, report: Callable[[str], None]
) -> list["Quotes"]:
    if not files:
        return []
    from tickwise_pricer.quotes.reading import read_quotes

    return [read_quotes(file, QuoteSettings(**flags), report) for file in files]


@click.command("quotes")
@click.argument("chains", metavar="CHAIN...", nargs=-1, required=True)
@with_settings(bus=BusSettings, quoting=QuoteSettings)
def command(chains: tuple[str, ...], bus: Given, quoting: Given) -> None:
    """Send option chains to the pricers on Kafka, which refit the premium and the smile."""
    from tickwise.service.quotes import send_quotes
    from tickwise.service.topics import connect

    read = read_chains(chains, quoting, say)
    with closing(connect(BusSettings(**bus))) as opened:
        send_quotes(opened, read)
    for quotes in read:
        click.echo(printable(f"Sent {len(quotes):,} quotes of {quotes.symbol} at {quotes.time}."))
