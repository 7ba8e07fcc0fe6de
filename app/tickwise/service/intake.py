"""Decodes the learners' messages, sends on ticks of other partitions, and sets bad ones aside."""

from collections.abc import Callable

import msgspec

from tickwise.service.decoding import Content
from tickwise.service.feed import send_ticks
from tickwise.service.observer import Observer, describe
from tickwise.service.topics import ANY_DATE, DEAD_LETTERS, TICKS
from tickwise_infra.bus import Bus, Message
from tickwise_streamer.clock import DAY, iso
from tickwise_streamer.messages import encode_ticks
from tickwise_streamer.ticks import Ticks

MAX_MESSAGE_BYTES = 1_000_000


class Intake:
    def __init__(
        self, bus: Bus, observer: Observer, decode: Callable[[bytes], list[Ticks]]
    ) -> None:
        self._bus, self._observer, self._decode_ticks = bus, observer, decode

    def admit(self, message: Message) -> list[Ticks]:
        """The message's good ticks that belong where it arrived."""
        admitted = []
        for ticks in self.decode(message, self._decode_ticks) or []:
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


def unexpired(offset: int, oldest: int, place: str, observer: Observer) -> int:
    if offset < oldest:
        observer.warning(f"{oldest - offset:,} messages of {place} expired before they were read.")
    return max(offset, oldest)
