"""``tickwise watch``"""

import click

from tickwise.cli.options import Given, json_option, with_settings
from tickwise.cli.process import stop_on_signals
from tickwise.cli.role import Role
from tickwise.service.settings import BusSettings
from tickwise_streamer.settings import SourceSettings


@click.command("watch", cls=Role)
@click.option("--symbol", "names", multiple=True, help="Only these symbols, as A,B.")
@click.option("--from-start", is_flag=True, help="Begin with all that Kafka still has.")
@json_option
@with_settings(bus=BusSettings)
def command(names: tuple[str, ...], from_start: bool, as_json: bool, bus: Given) -> None:
    """Show each symbol's latest estimates, and then their updates."""
    from tickwise.cli.display import Display
    from tickwise.service.subscription import Subscription

    stop, display = stop_on_signals(), Display(as_json)
    symbols = SourceSettings(symbol=",".join(names)).symbols
    with (
        Subscription(BusSettings(**bus), symbols, from_start, display) as chains,
        display.showing(),
    ):
        while not stop.is_set():
            if chain := chains.get(timeout=0.2):
                display.chain(chain)
