"""The two homes of the API: inside an embedded run, and on Kafka."""

import queue
import threading
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, nullcontext, suppress

from tickwise.service.feed import send_ticks
from tickwise.service.metrics import Metrics
from tickwise.service.observer import Observer
from tickwise.service.settings import BusSettings, StoreSettings
from tickwise.service.topics import connect
from tickwise.web.api import Api
from tickwise.web.board import Board, BoardReader
from tickwise_infra.bus import Bus
from tickwise_infra.errors import Unavailable
from tickwise_infra.http.endpoints import Refusal
from tickwise_streamer.source import Source
from tickwise_streamer.ticks import Ticks

_POLL_SECONDS = 0.1
_WAITING_POSTS, _POST_SECONDS = 16, 5


class Posted(Source):
    """Ticks that came by HTTP. It never ends, so the page outlasts a finite source."""

    live = True

    def __init__(self) -> None:
        super().__init__()
        self._waiting: queue.Queue[list[Ticks]] = queue.Queue(_WAITING_POSTS)

    def __iter__(self) -> Iterator[Ticks]:
        while not self.closed.is_set():
            with suppress(queue.Empty):
                yield from self._waiting.get(timeout=_POLL_SECONDS)

    def post(self, batches: list[Ticks]) -> None:
        try:
            self._waiting.put(batches, timeout=_POST_SECONDS)
        except queue.Full:
            raise Refusal(429, "The learner is behind. Send these ticks again shortly.") from None


class EmbeddedHost(Metrics):
    """The observer of an embedded run that serves."""

    def __init__(
        self, shown: Observer, sources: Sequence[Source], watch: Sequence[str] = ()
    ) -> None:
        super().__init__(["learner", "pricer", "server"], shown, watch, sources)
        self.posted, self._board = Posted(), Board()

    def learned(self, ticks: Ticks, seconds: float) -> None:
        super().learned(ticks, seconds)
        self._board.take_ticks(ticks)

    @contextmanager
    def api(self, bus: Bus, store: StoreSettings) -> Iterator[Api]:
        reader, ended = BoardReader(self._board, bus, self), threading.Event()

        def keep_reading() -> None:
            while not ended.is_set():
                reader.step(_POLL_SECONDS)

        with ThreadPoolExecutor(1) as pool:
            reading = pool.submit(keep_reading)
            try:
                yield Api(self._board, self, store, lambda: nullcontext(bus), self.posted.post)
            finally:
                ended.set()
            reading.result()


class KafkaPoster:
    """Connects when it is first needed, and again after an outage."""

    def __init__(self, settings: BusSettings) -> None:
        self._settings = settings
        self._bus: Bus | None = None

    def __call__(self, batches: list[Ticks]) -> None:
        bus = self._bus = self._bus or connect(self._settings)
        try:
            for ticks in batches:
                send_ticks(bus, ticks)
            bus.flush()
        except Unavailable:
            self.close()
            raise

    def close(self) -> None:
        if self._bus:
            self._bus.close()
        self._bus = None


@contextmanager
def kafka_api(
    board: Board, metrics: Metrics, bus: BusSettings, store: StoreSettings
) -> Iterator[Api]:
    with closing(KafkaPoster(bus)) as post:
        yield Api(board, metrics, store, lambda: closing(connect(bus)), post)
