"""Gives a long-running command its HTTP endpoints."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from tickwise.cli.options import Given
from tickwise.service.metrics import Metrics
from tickwise_infra.http.probes import probes
from tickwise_infra.http.server import address_of, listen, serving
from tickwise_infra.http.settings import HttpSettings
from tickwise_streamer.errors import InputError

if TYPE_CHECKING:
    from tickwise.web.api import Api

USUAL_PORTS = {"run": 8000, "serve": 8000, "streamer": 8001, "learner": 8002, "pricer": 8003}


@contextmanager
def listening(role: str, http: Given, metrics: Metrics, api: "Api | None" = None) -> Iterator[str]:
    """Serve an API or, with none, only the metrics and the health checks. Yields where."""
    settings = HttpSettings(**http)
    endpoints = api.endpoints if api else probes(metrics.registry, metrics.health)
    with (
        listen(settings, USUAL_PORTS[role]) as listener,
        serving(listener, endpoints, settings.token, InputError),
    ):
        address = address_of(listener)
        where = f"The live page is at {address}/" if api else f"Metrics: {address}/metrics"
        metrics.notice(where)
        try:
            yield where
        finally:
            if api:
                api.close()
