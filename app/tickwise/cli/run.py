"""``tickwise run``"""

from contextlib import closing

import click
from msgspec.structs import replace

from tickwise.cli.options import Given, history_option, json_option, with_settings
from tickwise.cli.process import stop_on_signals
from tickwise.cli.quotes import quotes_option, read_chains
from tickwise.service.settings import EMBEDDED_RUN, RunnerSettings, StoreSettings, WatchSettings
from tickwise_infra.http.settings import HttpSettings
from tickwise_infra.stores import open_store
from tickwise_learner.settings import LearnerSettings, changed
from tickwise_pricer.quotes.settings import QuoteSettings
from tickwise_pricer.settings import PricerSettings
from tickwise_streamer.errors import InputError
from tickwise_streamer.settings import SourceSettings


@click.command("run")
@click.argument("specs", metavar="[SOURCE]...", nargs=-1)
@history_option
@quotes_option
@json_option
@click.option("--serve", is_flag=True, help="Serve the live page and the HTTP API until stopped.")
@click.option(
    "--price-every",
    type=click.IntRange(min=1),
    metavar="TICKS",
    help="On a replay, price a symbol after every so many of its ticks.",
)
@with_settings(
    pricer=PricerSettings,
    quoting=QuoteSettings,
    source=SourceSettings,
    learner=LearnerSettings,
    store=StoreSettings,
    runner=RunnerSettings,
    http=HttpSettings,
    watch=WatchSettings,
)
def command(
    specs: tuple[str, ...],
    history: str | None,
    chains: tuple[str, ...],
    as_json: bool,
    serve: bool,
    price_every: int | None,
    pricer: Given,
    quoting: Given,
    source: Given,
    learner: Given,
    store: Given,
    runner: Given,
    http: Given,
    watch: Given,
) -> None:
    """Learn from ticks and price options, all in one process.

    A SOURCE is a file, - for standard input, a simulator (sim:gbm?vol=0.2&ticks=5000) or a feed
    (binance:BTCUSDT). With none, a paced simulation runs. With --store, a run resumes.
    With --port alone, it serves only its metrics and health checks.
    """
    from tickwise.cli.display import Display
    from tickwise.cli.sources import open_sources
    from tickwise_streamer.sources import DEMO

    rate, storing = PricerSettings(**pricer).rate, StoreSettings(**store)
    changed(LearnerSettings(), learner)
    display = Display(as_json)
    sources, past = open_sources(specs or (DEMO,), history, source, display.notice)
    quotes = read_chains(chains, quoting, display.notice)
    if rate is None and not quotes and any(each.rate is None for each in sources):
        raise InputError("Prices do not tell the interest rate. Give it, as in --rate 0.04.")

    from tickwise.service.archive import Archive
    from tickwise.service.embedded import Embedded
    from tickwise.service.observer import Observer

    replays = [each for each in (*sources, past) if each]
    total = None if any(each.live for each in replays) else sum(each.total or 0 for each in replays)
    stop = stop_on_signals()
    with closing(open_store(storing.store)) as opened, display.showing(total):
        archive = Archive(opened, storing.run or EMBEDDED_RUN, storing)

        def embed(observer: Observer) -> Embedded:
            settings = RunnerSettings(**runner)
            return Embedded(
                archive,
                learner,
                pricer,
                settings,
                observer,
                stop,
                price_every=price_every,
                quotes=quotes,
            )

        if serve:
            from tickwise.cli.listening import listening
            from tickwise.web.hosts import EmbeddedHost

            embedded = embed(host := EmbeddedHost(display, sources, **watch))
            with (
                host.api(embedded.bus, replace(storing, run=archive.name)) as api,
                listening("run", http, host, api) as display.headline,
            ):
                embedded.run([*sources, host.posted], past)
        elif http.get("port") is not None:
            from tickwise.cli.listening import listening
            from tickwise.service.metrics import Metrics

            metrics = Metrics(["learner", "pricer"], display, sources=sources, **watch)
            with listening("run", http, metrics):
                embed(metrics).run(sources, past)
        else:
            embed(display).run(sources, past)
    if stop.is_set() and total and not serve:
        raise click.ClickException("Stopped before the end of the source.")
