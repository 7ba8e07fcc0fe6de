"""``tickwise serve``"""

import click
from msgspec.structs import replace

from tickwise.cli.options import Given, with_settings
from tickwise.cli.process import start_log, stop_on_signals
from tickwise.cli.role import Role
from tickwise.service.settings import CLUSTER_RUN, BusSettings, StoreAddress, StoreSettings
from tickwise_infra.http.settings import HttpSettings


@click.command("serve", cls=Role)
@with_settings(http=HttpSettings, bus=BusSettings, store=StoreAddress)
def command(http: Given, bus: Given, store: Given) -> None:
    """Serve the live page and the HTTP API for a run on Kafka. History comes from --store."""
    stop, settings = stop_on_signals(), BusSettings(**bus)
    storing = replace(StoreSettings(**store), run=settings.run or CLUSTER_RUN)

    from tickwise.cli.listening import listening
    from tickwise.service.metrics import Metrics
    from tickwise.service.roles import Roles
    from tickwise.web.board import Board, BoardReader
    from tickwise.web.hosts import kafka_api

    start_log()
    board, metrics = Board(), Metrics(["server"])
    roles = Roles(settings, storing, metrics, stop)
    with (
        kafka_api(board, metrics, settings, storing) as api,
        listening("serve", http, metrics, api),
    ):
        roles.serve(lambda opened, _: BoardReader(board, opened, metrics), None)
