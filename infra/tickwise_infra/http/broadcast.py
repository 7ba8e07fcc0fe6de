"""Server-sent events for many subscribers.

Each event is encoded and kept once, and a subscriber holds only its place among them. So one
that never reads costs a fixed amount of memory, and holds up nobody.
"""

import asyncio
import secrets
import threading
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from itertools import takewhile
from typing import NamedTuple

from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from tickwise_infra.http.endpoints import Refusal

EVENT_STREAM = "text/event-stream"
MAX_SUBSCRIBERS = 900  # Within the usual limit of 1,024 open files.
KEPT_BYTES = 8 * 2**20
HEARTBEAT_SECONDS = 5.0


class Event(NamedTuple):
    number: int
    kind: str
    key: str
    frame: bytes

    @property
    def data(self) -> bytes:
        return self.frame.partition(b"\ndata: ")[2]


class Broadcast:
    """Keeps the recent events, and for ever the latest of each kind and key."""

    def __init__(self) -> None:
        self._epoch = secrets.token_hex(4)
        self._lock = threading.Lock()
        self._number = self._recent_bytes = 0
        self._recent: deque[Event] = deque()
        self._latest: dict[tuple[str, str], Event] = {}
        self._loop: asyncio.AbstractEventLoop | None = None
        self._wakers: dict[str | None, set[asyncio.Event]] = {}
        self._closed = False
        self.subscribers = 0

    def publish(self, kind: str, key: str, data: bytes) -> None:
        """Any thread may call this. ``data`` is one line."""
        with self._lock:
            self._number += 1
            head = f"id: {self._epoch}-{self._number}\nevent: {kind}\ndata: ".encode()
            event = self._latest[kind, key] = Event(self._number, kind, key, head + data + b"\n\n")
            self._recent.append(event)
            self._recent_bytes += len(event.frame)
            while self._recent_bytes > KEPT_BYTES:
                self._recent_bytes -= len(self._recent.popleft().frame)
        if key in self._wakers or None in self._wakers:
            self._on_loop(lambda: self._wake(key, None))

    def close(self) -> None:
        """End every stream."""
        self._closed = True
        self._on_loop(lambda: self._wake(*self._wakers))

    def since(self, number: int | None, key: str | None) -> tuple[list[Event], int]:
        """The events after ``number``, and the number to ask with next.

        The latest of each kind and key stand in for those no longer kept, or for all if None.
        """
        with self._lock:
            after, last = number or 0, self._number
            newer = takewhile(lambda event: event.number > after, reversed(self._recent))
            events = [] if number is None else list(newer)[::-1]
            if after < (gone := last - len(events)):
                latest = (each for each in self._latest.values() if after < each.number <= gone)
                events = sorted(latest) + events
        return [each for each in events if key in (None, each.key)], last

    def stream(self, key: str | None, last_id: str | None) -> Response:
        """The events of one key or of all, resumed if ``last_id`` is one of this process's."""
        if self.subscribers >= MAX_SUBSCRIBERS:
            raise Refusal(503, f"There are {MAX_SUBSCRIBERS} subscribers, which is the most.")
        epoch, _, digits = (last_id or "").partition("-")
        resumed = epoch == self._epoch and digits.isdecimal() and len(digits) < 20
        return _Stream(self, key, int(digits) if resumed else None)

    async def follow(self, key: str | None, number: int | None, send: Send) -> None:
        self._loop, waker = asyncio.get_running_loop(), asyncio.Event()
        self._wakers.setdefault(key, set()).add(waker)
        self.subscribers += 1

        async def write(data: bytes) -> None:
            await send({"type": "http.response.body", "body": data, "more_body": True})

        try:
            await write(b"retry: 1000\n\n")
            while not self._closed:
                waker.clear()
                events, number = self.since(number, key)
                for event in events:
                    await write(event.frame)
                heartbeat = self._loop.call_later(HEARTBEAT_SECONDS, waker.set)
                if not events:
                    await write(b":\n\n")
                await waker.wait()
                heartbeat.cancel()
            await send({"type": "http.response.body"})
        finally:
            self.subscribers -= 1
            self._wakers[key].remove(waker)
            if not self._wakers[key]:
                del self._wakers[key]

    def _wake(self, *keys: str | None) -> None:
        for key in keys:
            for waker in self._wakers.get(key, ()):
                waker.set()

    def _on_loop(self, action: Callable[[], None]) -> None:
        if self._loop:
            with suppress(RuntimeError):  # The server has ended.
                self._loop.call_soon_threadsafe(action)


class _Stream(Response):
    def __init__(self, broadcast: Broadcast, key: str | None, number: int | None) -> None:
        self._broadcast, self._key, self._number = broadcast, key, number

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        headers = [(b"content-type", EVENT_STREAM.encode()), (b"x-accel-buffering", b"no")]
        await send({"type": "http.response.start", "status": 200, "headers": headers})
        async with asyncio.TaskGroup() as tasks:
            following = tasks.create_task(self._broadcast.follow(self._key, self._number, send))
            while (await receive())["type"] != "http.disconnect":
                pass
            following.cancel()
