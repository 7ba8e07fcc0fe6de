"""``tickwise ticks``."""

import io
from contextlib import closing

import click

from tickwise.cli.options import Given, with_settings
from tickwise.cli.outputs import say
from tickwise_streamer.settings import SourceSettings


@click.command("ticks")
@click.argument("spec", metavar="SOURCE")
@click.option("--clean", is_flag=True, help="Deal with bad prints and splits as the learner does.")
@click.option(
    "--arithmetic",
    is_flag=True,
    envvar="TICKWISE_ARITHMETIC",
    help="Keep zero and negative prices.",
)
@with_settings(settings=SourceSettings)
def command(spec: str, clean: bool, arithmetic: bool, settings: Given) -> None:
    """Print the ticks of SOURCE as CSV, oldest first.

    SOURCE is a file, - for standard input, a simulator such as sim:gbm?ticks=100, or a feed such
    as binance:BTCUSDT. Adjusted prices are scaled to end at the last traded price.
    """
    from tickwise_streamer.listing import list_ticks
    from tickwise_streamer.sources import open_source
    from tickwise_streamer.tables import write_csv

    with closing(open_source(spec, SourceSettings(**settings), say)) as source:
        click.echo("time,symbol,price")
        for rows in list_ticks(source, say, clean=clean, arithmetic=arithmetic):
            # Written by click, which ends quietly when the reader of a pipe has had enough.
            write_csv(rows, lines := io.BytesIO(), header=False)
            click.echo(lines.getvalue(), nl=False)
