"""The HTTP API. Each handler's docstring is its entry in the OpenAPI description."""

import time
from collections.abc import Callable
from contextlib import AbstractContextManager
from importlib.metadata import version
from importlib.resources import files
from pathlib import PurePath
from typing import Any

import msgspec
from msgspec.structs import asdict
from prometheus_client import Counter, Gauge
from starlette.requests import Request
from starlette.responses import Response

from tickwise.service.metrics import Metrics
from tickwise.service.settings import StoreSettings
from tickwise.service.steering import check_changes, steer
from tickwise.web import requests
from tickwise.web.board import Board
from tickwise.web.fan import Fan, fan_of
from tickwise.web.requests import Accepted, Applied, Changes, Choice, Overview, Pricing, Row
from tickwise_infra.bus import Bus
from tickwise_infra.http.broadcast import EVENT_STREAM
from tickwise_infra.http.endpoints import JSON, Endpoint, describe
from tickwise_infra.http.probes import probes
from tickwise_learner.settings import LearnerSettings
from tickwise_pricer.estimates import Chain
from tickwise_pricer.settings import PricerSettings
from tickwise_streamer.clock import DAY, YEAR, to_time
from tickwise_streamer.errors import InputError
from tickwise_streamer.messages import decode_ticks
from tickwise_streamer.ticks import Ticks

ANSWER_SECONDS = 20
_TABLE = (JSON, "text/csv")
_MEDIA = {
    ".css": "text/css",
    ".html": "text/html",
    ".js": "text/javascript",
    ".svg": "image/svg+xml",
}


class Api:
    """``open_bus`` gives a bus for changes of settings. ``post`` takes ticks to the learners."""

    def __init__(
        self,
        board: Board,
        metrics: Metrics,
        store: StoreSettings,
        open_bus: Callable[[], AbstractContextManager[Bus]],
        post: Callable[[list[Ticks]], None],
    ) -> None:
        self._board, self._store, self._open_bus, self._post = board, store, open_bus, post
        self._posted = Counter(
            "tickwise_ticks_posted", "Ticks that came by HTTP.", registry=metrics.registry
        )
        Gauge(
            "tickwise_subscribers", "Open event streams.", registry=metrics.registry
        ).set_function(lambda: board.events.subscribers)
        self._described = [
            Endpoint("GET", "/symbols", self.symbols, list[Overview]),
            Endpoint("GET", "/estimates", self.estimates, list[Row], _TABLE),
            Endpoint("GET", "/forecast", self.forecast, Fan),
            Endpoint("GET", "/history", self.history, list[dict[str, Any]], _TABLE),
            Endpoint("GET", "/stream", self.stream, Chain, [EVENT_STREAM]),
            Endpoint("POST", "/price", self.price, list[Row]),
            Endpoint("POST", "/ticks", self.ticks, Accepted, status=202),
            Endpoint("POST", "/settings", self.settings, Applied),
            Endpoint("GET", "/openapi.json", self.openapi, public=True),
            *probes(metrics.registry, metrics.health),
        ]
        self.endpoints = [*self._described, *_page()]

    def close(self) -> None:
        self._board.events.close()

    def symbols(self) -> list[Overview]:
        """Each symbol, and how it is doing."""
        return [
            Overview(
                now.symbol,
                now.spot,
                now.ready and bool(each.packed),
                now.ks <= now.ks_threshold,
                each.estimate_age,
            )
            for each in self._board.chosen(None)
            if (now := each.status)
        ]

    def estimates(self, query: requests.Listed) -> Any:
        """The latest estimates, a row for each option."""
        chains = [each.chain for each in self._board.chosen(query.symbol) if each.chain]
        if (count := sum(len(each.estimates) for each in chains)) > requests.MAX_ROWS:
            raise InputError(f"That is {count:,} rows, over {requests.MAX_ROWS:,}. Name a symbol.")
        rows = [row for chain in chains for row in chain.rows()]
        if query.format == "json":
            return rows
        from tickwise.web.tables import csv_of, frame_of  # Polars is slow to import.

        return csv_of(frame_of(rows))

    def forecast(self, query: requests.Horizon) -> Fan:
        """A symbol's recent prices, and quantiles of its price up to so many seconds ahead."""
        listing = self._board.find(query.symbol)
        # However many pages are open, they share one fan a second.
        if not query.seconds and listing.fan and time.monotonic() < listing.fan[0] + 1:
            return listing.fan[1]
        with self._board.lock:
            past = list(listing.trail)
        fan = fan_of(listing.forecast(), past, query.seconds)
        if not query.seconds:
            listing.fan = time.monotonic(), fan
        return fan

    def history(self, query: requests.Past) -> Response:
        """Past estimates, prices, snapshots or settings, by symbol and oldest first.

        With no store there are only the recent estimates and prices that are still in memory.
        """
        from tickwise.web.tables import history

        return history(self._board, self._store, query)

    async def stream(self, query: Choice, request: Request) -> Response:
        """Server-sent events: each symbol's latest `status` and `chain`, and then their updates.

        Send the last event's id as Last-Event-ID to resume.
        """
        return self._board.events.stream(query.symbol, request.headers.get("last-event-id"))

    def price(self, body: Pricing) -> Any:
        """Price these contracts once, on the symbol's current ensemble."""
        forecast = self._board.find(body.symbol).forecast()
        ends = {each.expiry for each in body.contracts[: requests.MAX_CONTRACTS] if each.expiry}
        years = [(to_time(end, forecast.calendar) - forecast.time) / YEAR for end in ends]
        if min(years, default=0) < 0:
            raise InputError(f"A contract expires before {forecast.symbol}'s last tick.")
        body.check_work(max(years + [each.years or 0 for each in body.contracts]))
        bounded = {"seconds": requests.PRICING_SECONDS, "threads": 1, "upper_bound": False}
        pricer = self._board.pricer(forecast, _given(body, PricerSettings) | bounded)
        return pricer.price(forecast).rows()

    def ticks(self, body: requests.TickMessage) -> Accepted:
        """Send ticks to the learners: one, an array of them, or a batch of columns."""
        batches = decode_ticks(bytes(body))
        if any(each.time.max() > time.time_ns() + DAY for each in batches):
            raise InputError("A tick is dated over a day in the future. Check its time's unit.")
        self._post(batches)
        count = sum(map(len, batches))
        self._posted.inc(count)
        return Accepted(count)

    def settings(self, query: Choice, body: Changes) -> Applied:
        """Change learners and pricers, for one symbol or for all. Answers once that is done."""
        learner, pricer = _given(body, LearnerSettings), _given(body, PricerSettings)
        if not (learner or pricer):
            raise InputError('Name a setting, as in {"complexity": 80}.')
        check_changes(query.symbol, learner, pricer)
        with self._open_bus() as bus:
            repriced = steer(bus, query.symbol, learner, pricer, ANSWER_SECONDS)
        if repriced:
            self._board.await_terms(repriced, ANSWER_SECONDS)
        return Applied(query.symbol, learner | pricer)

    def openapi(self) -> Any:
        """This description."""
        return describe(self._described, {"title": "Tickwise", "version": version("tickwise")})


def _given(body: msgspec.Struct, settings: type[msgspec.Struct]) -> dict[str, Any]:
    given = {name: value for name, value in asdict(body).items() if value is not msgspec.UNSET}
    return {name: value for name, value in given.items() if name in settings.__struct_fields__}


def _page() -> list[Endpoint]:
    def endpoint(name: str, content: bytes) -> Endpoint:
        async def send() -> Response:
            return Response(content, media_type=_MEDIA[PurePath(name).suffix])

        return Endpoint("GET", "/" + name.removesuffix("index.html"), send, public=True)

    folder = files("tickwise.web") / "page"
    return [endpoint(each.name, each.read_bytes()) for each in folder.iterdir()]
