"""What the services need of a message bus: partitioned, ordered topics that can be read again."""

from collections.abc import Mapping
from typing import NamedTuple, Protocol


class Topic(NamedTuple):
    name: str
    partitions: int = 1
    days: float | None = None
    """How long messages are kept. With None, the newest of each key is kept for ever."""


class Message(NamedTuple):
    topic: str
    partition: int
    offset: int
    key: str
    value: bytes
    kind: str
    arrival: int
    """When the bus took it, in nanoseconds since 1970."""

    @property
    def place(self) -> str:
        return f"{self.topic}/{self.partition}/{self.offset}"


class Layout(NamedTuple):
    identity: str
    """Differs once a topic has been deleted and made again."""
    starts: dict[int, int]
    """Each partition's oldest offset."""
    ends: dict[int, int]
    """The offset that each partition's next message will get."""


class Reader(Protocol):
    def seek(self, offsets: Mapping[int, int]) -> None:
        """Read just these partitions, from these offsets."""

    def poll(self, timeout: float) -> list[Message]:
        """The next messages, waiting at most ``timeout`` seconds for the first."""

    def lag(self) -> int:
        """How many messages are known to be waiting."""


class Member(Protocol):
    """A place in a group that shares out a topic's partitions.

    During a handover two members may both hold a partition, so their work must bear repeating.
    """

    def partitions(self) -> frozenset[int]: ...

    def commit(self, offsets: Mapping[int, int]) -> None:
        """Tell the group how far the work has got. It may hear late, or never."""

    def committed(self) -> dict[int, int]: ...


class Bus(Protocol):
    """Any call may raise ``Unavailable``, after which the bus is fit only to be closed."""

    def send(
        self, topic: str, key: str, value: bytes, kind: str = "", partition: int | None = None
    ) -> None: ...

    def flush(self) -> None:
        """Return once everything sent is safe."""

    def partition_of(self, topic: str, key: str) -> int: ...

    def layout(self, topic: str) -> Layout: ...

    def reader(self, topic: str) -> Reader: ...

    def join(self, topic: str, group: str) -> Member: ...

    def close(self) -> None:
        """Also ends its readers and leaves its groups."""
