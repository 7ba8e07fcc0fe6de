"""Gives a long-running command its HTTP endpoints."""

import gc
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
_EARLY_COLLECTIONS = 4


@contextmanager
def listening(role: str, http: Given, metrics: Metrics, api: "Api | None" = None) -> Iterator[str]:
    """Serve an API or, with none, only the metrics and the health checks. Yields where."""
    _shorten_pauses()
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


def _shorten_pauses() -> None:
    """Set aside what the start leaves, numba above all, or each full collection walks it anew."""
    left = _EARLY_COLLECTIONS

    def freeze(phase: str, info: dict[str, int]) -> None:
        nonlocal left
        if left and phase == "stop" and info["generation"] == 2:
            left -= 1
            gc.freeze()

    gc.freeze()
    gc.callbacks.append(freeze)
