"""``tickwise pricer``"""

import click

from tickwise.cli.options import Given, with_settings
from tickwise.cli.process import start_log, stop_on_signals
from tickwise.cli.quotes import quotes_option, read_chains
from tickwise.cli.role import Role
from tickwise.service.settings import BusSettings, StoreSettings, WatchSettings
from tickwise_infra.http.settings import HttpSettings
from tickwise_pricer.quotes.settings import QuoteSettings
from tickwise_pricer.settings import PricerSettings


@click.command("pricer", cls=Role)
@quotes_option
@with_settings(
    bus=BusSettings,
    store=StoreSettings,
    pricer=PricerSettings,
    quoting=QuoteSettings,
    http=HttpSettings,
    watch=WatchSettings,
)
def command(
    chains: tuple[str, ...],
    bus: Given,
    store: Given,
    pricer: Given,
    quoting: Given,
    http: Given,
    watch: Given,
) -> None:
    """Price the forecasts on Kafka. Pricers share the symbols among them.

    All pricers follow the pricing flags that were given last, and tickwise set overrules those.
    With --store, estimates are kept.
    """
    stop = stop_on_signals()
    PricerSettings(**pricer)

    from tickwise.cli.listening import listening
    from tickwise.service.metrics import Metrics
    from tickwise.service.roles import Roles

    start_log()
    observer = Metrics(["pricer"], **watch)
    quotes = read_chains(chains, quoting, observer.notice)
    roles = Roles(BusSettings(**bus), StoreSettings(**store), observer, stop)
    with listening("pricer", http, observer):
        roles.pricer(pricer, quotes)
