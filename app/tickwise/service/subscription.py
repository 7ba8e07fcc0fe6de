"""Estimates from Kafka: the latest of each symbol first, then updates, each once and in order."""

import asyncio
import os
import threading
import time
from collections import deque
from collections.abc import Iterable
from typing import Any, Self

import msgspec

from tickwise.service.decoding import decode_status, readable
from tickwise.service.observer import Observer
from tickwise.service.outages import Outages
from tickwise.service.settings import BusSettings
from tickwise.service.topics import ESTIMATES, STATUSES, connect
from tickwise_infra.bus import Bus, Message, Reader
from tickwise_infra.errors import Unavailable
from tickwise_pricer.estimates import Chain, decode
from tickwise_streamer.errors import InputError

_POLL_SECONDS = 0.2


def subscribe(*symbols: str, from_start: bool = False, **settings: Any) -> "Subscription":
    """Subscribe to these symbols' chains, or to all. Iterate with ``for`` or ``async for``.

    The keywords are ``kafka``, ``kafka_options`` and ``run``. ``kafka`` and ``run`` default to
    TICKWISE_KAFKA and TICKWISE_RUN.
    """
    variables = {name: os.environ.get(f"TICKWISE_{name.upper()}") for name in ("kafka", "run")}
    given = {name: value for name, value in variables.items() if value} | settings
    try:
        chosen = msgspec.convert(given, BusSettings)
    except msgspec.ValidationError as error:
        raise InputError(f"Bad setting for a subscription: {error}.") from error
    return Subscription(chosen, symbols, from_start, Observer())


def rank_of(chain: Chain) -> tuple[int, int, int, bool]:
    """Rises from each of a symbol's chains to the next. A repeat of old work does not."""
    return chain.time, chain.revision, chain.settings_revision, not chain.refreshed


class Subscription:
    """Outlasts outages. The observer hears of them, and of symbols that are warming up."""

    def __init__(
        self, settings: BusSettings, symbols: Iterable[str], from_start: bool, observer: Observer
    ) -> None:
        self._settings, self._symbols, self._observer = settings, set(symbols), observer
        self._only_latest = not from_start
        self._outages = Outages(observer)
        self._ranks: dict[str, tuple[int, int, int, bool]] = {}
        self._latest: dict[str, Chain] = {}
        self._ready: deque[Chain] = deque()
        self._lock = threading.Lock()
        self._closed = threading.Event()
        self._bus: Bus | None = None

    def get(self, timeout: float) -> Chain | None:
        """The next chain, or None if none comes in ``timeout`` seconds."""
        deadline = time.monotonic() + timeout
        while not self._ready and not self._closed.is_set():
            self._fetch(max(0, min(_POLL_SECONDS, deadline - time.monotonic())))
            if time.monotonic() >= deadline:
                break
        return self._ready.popleft() if self._ready else None

    def close(self) -> None:
        """End the iteration. Any thread may call this."""
        self._closed.set()
        with self._lock:
            self._disconnect()

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> Chain:
        if chain := self.get(float("inf")):
            return chain
        raise StopIteration

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> Chain:
        # The thread only fills the queue, so that a cancelled wait loses nothing.
        while not self._ready:
            if self._closed.is_set():
                raise StopAsyncIteration
            await asyncio.to_thread(self._fetch, _POLL_SECONDS)
        return self._ready.popleft()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await asyncio.to_thread(self.close)

    def _fetch(self, timeout: float) -> None:
        with self._lock:
            if self._closed.is_set():
                return
            try:
                if self._bus is None:
                    self._connect()
                self._receive(timeout)
            except Unavailable as error:
                self._outages.report(error)
                self._disconnect()
                self._closed.wait(_POLL_SECONDS)

    def _connect(self) -> None:
        self._bus = bus = connect(self._settings, create=False)

        def from_start(topic: str) -> Reader:
            starts, reader = bus.layout(topic).starts, bus.reader(topic)
            numbers = {bus.partition_of(topic, symbol) for symbol in self._symbols} or starts
            reader.seek({number: starts[number] for number in numbers})
            return reader

        self._estimates, self._statuses = from_start(ESTIMATES), from_start(STATUSES)
        self._outages.over()

    def _disconnect(self) -> None:
        if self._bus:
            self._bus.close()
        self._bus = None

    def _receive(self, timeout: float) -> None:
        for _, status in readable(self._wanted(self._statuses, 0), decode_status, self._observer):
            self._observer.status(status)
        for _, chain in readable(self._wanted(self._estimates, timeout), decode, self._observer):
            self._take(chain)
        if self._only_latest and not self._estimates.lag():
            self._ready.extend(self._latest.pop(symbol) for symbol in sorted(self._latest))
            self._only_latest = False

    def _wanted(self, reader: Reader, timeout: float) -> list[Message]:
        messages = reader.poll(timeout)
        return [each for each in messages if not self._symbols or each.key in self._symbols]

    def _take(self, chain: Chain) -> None:
        if chain.symbol in self._ranks and rank_of(chain) <= self._ranks[chain.symbol]:
            return
        self._ranks[chain.symbol] = rank_of(chain)
        if self._only_latest:
            self._latest[chain.symbol] = chain
        else:
            self._ready.append(chain)
