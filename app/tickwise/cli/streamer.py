"""``tickwise streamer``"""

import click

from tickwise.cli.options import Given, history_option, with_settings
from tickwise.cli.process import start_log, stop_on_signals
from tickwise.cli.role import Role
from tickwise.service.settings import BusSettings
from tickwise_infra.http.settings import HttpSettings
from tickwise_streamer.settings import SourceSettings


@click.command("streamer", cls=Role)
@click.argument("specs", metavar="SOURCE...", nargs=-1, required=True)
@history_option
@with_settings(bus=BusSettings, source=SourceSettings, http=HttpSettings)
def command(
    specs: tuple[str, ...], history: str | None, bus: Given, source: Given, http: Given
) -> None:
    """Send the ticks of each SOURCE to Kafka. Sending them twice does no harm."""
    from tickwise.cli.listening import listening
    from tickwise.cli.sources import open_sources
    from tickwise.service.metrics import Metrics
    from tickwise.service.observer import Observer
    from tickwise.service.streamer import stream

    start_log()
    observer, settings = Observer(), BusSettings(**bus)
    sources, past = open_sources(specs, history, source, observer.notice)
    stop = stop_on_signals()
    metrics = Metrics(["streamer"], sources=sources)
    with listening("streamer", http, metrics):
        confirmed = stream(sources, past, settings, metrics, stop)
    observer.notice(f"Kafka has confirmed {confirmed:,} ticks.")
    if stop.is_set() and not any(each.live for each in sources):
        raise click.ClickException("Stopped before the end of the source.")
