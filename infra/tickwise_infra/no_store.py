"""The store of a run that keeps nothing."""

from collections.abc import Collection, Iterable, Iterator

from tickwise_infra.store import EARLIEST, LATEST, Address, Record


class NoStore:
    def append(self, table: str, records: Iterable[Record]) -> None:
        pass

    def advance(self, table: str, record: Record) -> bool:
        return True

    def read(
        self, table: str, key: str | None = None, since: int = EARLIEST, until: int = LATEST
    ) -> Iterator[Record]:
        return iter(())

    def get(self, table: str, addresses: Collection[Address]) -> Iterator[Record]:
        return iter(())

    def times(self, table: str, keys: Collection[str] | None = None) -> dict[Address, int]:
        return {}

    def remove(self, table: str, addresses: Collection[Address]) -> None:
        pass

    def expire(self, table: str, seconds: float) -> None:
        pass

    def close(self) -> None:
        pass
