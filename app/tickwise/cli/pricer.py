"""``tickwise pricer``"""

import click

from tickwise.cli.options import Given, with_settings
from tickwise.cli.process import announce_compiling, start_log, stop_on_signals
from tickwise.service.settings import BusSettings, StoreSettings
from tickwise_pricer.settings import PricerSettings


@click.command("pricer")
@with_settings(bus=BusSettings, store=StoreSettings, pricer=PricerSettings)
def command(bus: Given, store: Given, pricer: Given) -> None:
    """Price the forecasts on Kafka. Pricers share the symbols among them.

    All pricers follow the pricing flags that were given last, and tickwise set overrules those.
    With --store, estimates are kept.
    """
    stop = stop_on_signals()
    PricerSettings(**pricer)

    from tickwise.service.observer import Observer
    from tickwise.service.roles import Roles

    start_log()
    observer = Observer()
    announce_compiling(observer.notice)
    Roles(BusSettings(**bus), StoreSettings(**store), observer, stop).pricer(pricer)
