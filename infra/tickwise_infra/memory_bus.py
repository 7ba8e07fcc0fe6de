"""The bus of a single process. Every topic has one partition."""

import threading
import time
import uuid
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from tickwise_infra.bus import Layout, Message, Topic

KEPT_MESSAGES = 64


@dataclass
class _Log:
    topic: str
    compacted: bool
    messages: dict[str | int, Message] = field(default_factory=dict)
    end: int = 0
    grown: threading.Condition = field(default_factory=threading.Condition)

    def append(self, key: str, value: bytes, kind: str) -> None:
        with self.grown:
            self.messages.pop(key if self.compacted else self.end - KEPT_MESSAGES, None)
            message = Message(self.topic, 0, self.end, key, value, kind, time.time_ns())
            self.messages[key if self.compacted else self.end] = message
            self.end += 1
            self.grown.notify_all()


@dataclass
class _Reader:
    log: _Log
    offset: int | None = None

    def seek(self, offsets: Mapping[int, int]) -> None:
        self.offset = offsets.get(0)

    def poll(self, timeout: float) -> list[Message]:
        unread = []
        with self.log.grown:
            if self.log.grown.wait_for(self.lag, timeout) and self.offset is not None:
                for message in reversed(self.log.messages.values()):
                    if message.offset < self.offset:
                        break
                    unread.append(message)
                self.offset = self.log.end
        return unread[::-1]

    def lag(self) -> int:
        return 0 if self.offset is None else self.log.end - self.offset


@dataclass
class _OnlyMember:
    offsets: dict[int, int] = field(default_factory=dict)

    def partitions(self) -> frozenset[int]:
        return frozenset({0})

    def commit(self, offsets: Mapping[int, int]) -> None:
        self.offsets.update(offsets)

    def committed(self) -> dict[int, int]:
        return dict(self.offsets)


class MemoryBus:
    def __init__(self, topics: Iterable[Topic]) -> None:
        self._logs = {topic.name: _Log(topic.name, topic.days is None) for topic in topics}
        self._identity = str(uuid.uuid4())

    def send(
        self, topic: str, key: str, value: bytes, kind: str = "", partition: int | None = None
    ) -> None:
        self._logs[topic].append(key, value, kind)

    def flush(self) -> None:
        pass

    def partition_of(self, topic: str, key: str) -> int:
        return 0

    def layout(self, topic: str) -> Layout:
        log = self._logs[topic]
        start = 0 if log.compacted else log.end - len(log.messages)
        return Layout(self._identity, {0: start}, {0: log.end})

    def reader(self, topic: str) -> _Reader:
        return _Reader(self._logs[topic])

    def join(self, topic: str, group: str) -> _OnlyMember:
        return _OnlyMember()

    def close(self) -> None:
        pass
