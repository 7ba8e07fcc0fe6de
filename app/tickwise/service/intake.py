"""Decodes tick messages, sends on those of other partitions, and sets bad ones aside."""

import msgspec

from tickwise.service.feed import send_ticks
from tickwise.service.observer import Observer
from tickwise.service.topics import ANY_DATE, DEAD_LETTERS, INBOX, TICKS
from tickwise_infra.bus import Bus, Message
from tickwise_streamer.clock import DAY, iso
from tickwise_streamer.errors import InputError
from tickwise_streamer.messages import decode_ticks, encode_ticks
from tickwise_streamer.ticks import Ticks

MAX_MESSAGE_BYTES = 1_000_000


class Intake:
    def __init__(self, bus: Bus, topic: str, observer: Observer) -> None:
        self._bus, self._topic, self._observer = bus, topic, observer

    def admit(self, message: Message) -> list[Ticks]:
        """The message's good ticks that belong where it arrived."""
        admitted = []
        for ticks in self._decode(message):
            if message.kind != ANY_DATE:
                ticks = self._without_future(ticks, message)
            if (self._topic, message.partition) != (TICKS, self._home(ticks)):
                send_ticks(self._bus, ticks, message.kind)
            elif len(ticks):
                admitted.append(ticks)
        return admitted

    def reject(
        self, message: Message, reason: str, detail: str, ticks: Ticks | None = None
    ) -> None:
        """Send a message, or just these ticks of it, to the dead letters."""
        content = message.value if ticks is None else encode_ticks(ticks)
        letter = {
            "format": 1,
            "reason": reason,
            "detail": detail,
            "topic": self._topic,
            "partition": message.partition,
            "offset": message.offset,
            "content": content[:MAX_MESSAGE_BYTES].decode(errors="replace"),
        }
        key = f"{self._topic}/{message.partition}/{message.offset}"
        self._bus.send(DEAD_LETTERS, key, msgspec.json.encode(letter))
        self._observer.dead_letter(reason, detail)

    def _home(self, ticks: Ticks) -> int:
        return self._bus.partition_of(TICKS, ticks.symbol)

    def _decode(self, message: Message) -> list[Ticks]:
        if (size := len(message.value)) > MAX_MESSAGE_BYTES:
            self.reject(message, "oversized", f"{size:,} bytes, over {MAX_MESSAGE_BYTES:,}.")
            return []
        try:
            return decode_ticks(message.value)
        except InputError as error:
            self.reject(message, "unreadable", str(error))
            return []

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
        self._intake = Intake(bus, INBOX, observer)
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
