"""What the services need of a database: tables of versioned records."""

from collections.abc import Collection, Iterable, Iterator
from typing import NamedTuple, Protocol

from tickwise_infra.errors import InfraError

FORMAT = 1
"""Rises with any change to the tables or to what their records hold."""
EARLIEST, LATEST = -(2**63), 2**63 - 1

Address = tuple[str, int]
"""A record's key and version."""


class Record(NamedTuple):
    key: str
    version: int
    time: int
    """The moment that it is about, in nanoseconds since 1970."""
    data: bytes


class Store(Protocol):
    """A write that has returned survives a crash. Any call may raise ``Unavailable``."""

    def append(self, table: str, records: Iterable[Record]) -> None:
        """Add records. Where the key has that version already, the first one stays."""

    def advance(self, table: str, record: Record) -> bool:
        """Make this the key's only record, unless it has one of this version or a higher one."""

    def read(
        self, table: str, key: str | None = None, since: int = EARLIEST, until: int = LATEST
    ) -> Iterator[Record]:
        """The records from ``since`` to ``until`` inclusive, by key and then by version."""

    def get(self, table: str, addresses: Collection[Address]) -> Iterator[Record]:
        """Those of these records that exist, in any order."""

    def times(self, table: str, keys: Collection[str] | None = None) -> dict[Address, int]:
        """Each record's time, by key and then by version, without reading its data."""

    def remove(self, table: str, addresses: Collection[Address]) -> None: ...

    def expire(self, table: str, seconds: float) -> None:
        """Remove what was written more than ``seconds`` ago."""

    def close(self) -> None: ...


def check_format(found: int, name: str) -> None:
    if found > FORMAT:
        raise InfraError(f"{name} has format {found}, not {FORMAT}, so it needs a newer Tickwise.")
