"""Moves ticks from the inbox to their symbols' partitions, in order."""

from tickwise.service.intake import Intake, unexpired
from tickwise.service.observer import Observer
from tickwise.service.topics import INBOX
from tickwise_infra.bus import Bus
from tickwise_streamer.messages import decode_ticks


class Router:
    def __init__(self, bus: Bus, observer: Observer) -> None:
        self._bus, self._observer = bus, observer
        self._intake = Intake(bus, observer, decode_ticks)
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
