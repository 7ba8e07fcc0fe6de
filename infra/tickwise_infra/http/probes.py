"""The endpoints that every process has."""

from prometheus_client import CollectorRegistry, generate_latest
from prometheus_client.exposition import CONTENT_TYPE_PLAIN_0_0_4
from starlette.responses import PlainTextResponse, Response

from tickwise_infra.health import Health
from tickwise_infra.http.endpoints import Endpoint, Refusal

_TEXT = ["text/plain"]


def probes(registry: CollectorRegistry, health: Health) -> list[Endpoint]:
    def metrics() -> Response:
        """Metrics, for Prometheus."""
        return Response(generate_latest(registry), media_type=CONTENT_TYPE_PLAIN_0_0_4)

    async def alive() -> Response:
        """Liveness: 503 if the process is stuck and should be restarted."""
        return _verdict(health.why_not_alive())

    async def ready() -> Response:
        """Readiness: 503 while the process starts, or cannot reach its servers."""
        return _verdict(health.why_not_ready())

    return [
        Endpoint("GET", "/metrics", metrics, media=_TEXT),
        Endpoint("GET", "/healthz", alive, media=_TEXT, public=True),
        Endpoint("GET", "/readyz", ready, media=_TEXT, public=True),
    ]


def _verdict(problem: str | None) -> Response:
    if problem:
        raise Refusal(503, problem)
    return PlainTextResponse("ok\n")
