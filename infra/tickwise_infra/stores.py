"""Opens the store that an address names."""

from tickwise_infra.errors import InfraError
from tickwise_infra.no_store import NoStore
from tickwise_infra.sqlite_store import SqliteStore
from tickwise_infra.store import Store


def open_store(address: str | None, create: bool = True) -> Store:
    """Without ``create``, a store that does not exist is refused."""
    if not address:
        return NoStore()
    if address.startswith(("mongodb://", "mongodb+srv://")):
        from tickwise_infra.mongo_store import MongoStore  # Slow to import.

        return MongoStore(address, create)
    path = address.removeprefix("sqlite:///")
    if "://" in path:
        raise InfraError("--store takes the path of an SQLite file or a mongodb:// address.")
    return SqliteStore(path, create)
