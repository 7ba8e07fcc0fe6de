"""Decodes the learners' messages, sends on ticks of other partitions, and sets bad ones aside."""

from collections.abc import Callable

import msgspec

from tickwise.service.decoding import Content
from tickwise.service.feed import send_ticks
from tickwise.service.observer import Observer, describe
from tickwise.service.topics import ANY_DATE, DEAD_LETTERS, INBOX, TICKS
from tickwise_infra.bus import Bus, Message
from tickwise_streamer.clock import DAY, iso
from tickwise_streamer.messages import decode_ticks, encode_ticks
from tickwise_streamer.ticks import Ticks

MAX_MESSAGE_BYTES = 1_000_000


class Intake:
    def __init__(self, bus: Bus, observer: Observer) -> None:
        self._bus, self._observer = bus, observer

    def admit(self, message: Message) -> list[Ticks]:
        """The message's good ticks that belong where it arrived."""
        admitted = []
        for ticks in self.decode(message, decode_ticks) or []:
            if message.kind != ANY_DATE:
                ticks = self._without_future(ticks, message)
            if not self.is_home(message, ticks.symbol):
                send_ticks(self._bus, ticks)
            elif len(ticks):
                admitted.append(ticks)
        return admitted

    def decode(self, message: Message, decode: Callable[[bytes], Content]) -> Content | None:
        if (size := len(message.value)) > MAX_MESSAGE_BYTES:
            self.reject(message, "oversized", f"{size:,} bytes, over {MAX_MESSAGE_BYTES:,}.")
            return None
        try:
            return decode(message.value)
        except Exception as error:  # It would come again with every restart.
            self.reject(message, "unreadable", describe(error))
            return None

    def is_home(self, message: Message, symbol: str) -> bool:
        return (message.topic, message.partition) == (TICKS, self._bus.partition_of(TICKS, symbol))

    def reject(
        self, message: Message, reason: str, detail: str, ticks: Ticks | None = None
    ) -> None:
        """Send a message, or just these ticks of it, to the dead letters."""
        content = message.value if ticks is None else encode_ticks(ticks)
        letter = {
            "format": 1,
            "reason": reason,
            "detail": detail,
            "topic": message.topic,
            "partition": message.partition,
            "offset": message.offset,
            "content": content[:MAX_MESSAGE_BYTES].decode(errors="replace"),
        }
        self._bus.send(DEAD_LETTERS, message.place, msgspec.json.encode(letter))
        self._observer.dead_letter(reason, detail)

    def _without_future(self, ticks: Ticks, message: Message) -> Ticks:
        # Once learned, such a tick would make all of its symbol's true ones late.
        future = ticks.time > message.arrival + DAY
        if not future.any():
            return ticks
        latest = iso(int(ticks.time.max()))
        detail = f"{ticks.symbol} has a tick dated {latest}, over a day after it arrived."
        self.reject(message, "future", detail, ticks[future])
        return ticks[~future]


class Router:
    """Moves ticks from the inbox to their symbols' partitions, in order."""

    def __init__(self, bus: Bus, observer: Observer) -> None:
        self._bus, self._observer = bus, observer
        self._intake = Intake(bus, observer)
        self._member = bus.join(INBOX, "routers")
        self._reader = bus.reader(INBOX)
        self._partitions: frozenset[int] = frozenset()

    def step(self, timeout: float) -> None:
        if (partitions := self._member.partitions()) != self._partitions:
            self._resume(partitions)
        messages = self._reader.poll(timeout)
        for message in messages:
            self._intake.admit(message)
        self._bus.flush()
        self._member.commit({message.partition: message.offset + 1 for message in messages})

    def finish(self) -> None:
        """Each step has confirmed its own work."""

    def _resume(self, partitions: frozenset[int]) -> None:
        committed, layout = self._member.committed(), self._bus.layout(INBOX)
        offsets = {}
        for number in partitions:
            offset = committed.get(number, 0)
            offset = offset if offset <= layout.ends[number] else 0
            offsets[number] = unexpired(offset, layout.starts[number], INBOX, self._observer)
        self._reader.seek(offsets)
        self._partitions = partitions


def unexpired(offset: int, oldest: int, place: str, observer: Observer) -> int:
    if offset < oldest:
        observer.warning(f"{oldest - offset:,} messages of {place} expired before they were read.")
    return max(offset, oldest)
