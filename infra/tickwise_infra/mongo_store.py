"""The store in MongoDB. This is the only module that knows motor."""

import asyncio
import re
import threading
import time
from collections.abc import Awaitable, Callable, Collection, Iterable, Iterator
from typing import Any, TypeVar

import msgspec
from motor.motor_asyncio import AsyncIOMotorClient, AsyncIOMotorCollection
from pymongo import DeleteOne, IndexModel, errors

from tickwise_infra.errors import InfraError, Unavailable
from tickwise_infra.secrets import redact
from tickwise_infra.store import EARLIEST, FORMAT, LATEST, Address, Record, check_format

Result = TypeVar("Result")
Document = dict[str, Any]

_ORDER = [("key", 1), ("version", 1)]
_DUPLICATE = 11000
_DENIED = {13, 18}
_BATCH_BYTES = 16_000_000
# Neither the address nor the driver's words, which can quote part of a password.
_BAD_ADDRESS = (
    "Cannot use the MongoDB address. Check its form and its options, and percent-encode any "
    "@ : / ? or # in a user, a password or an option."
)


class MongoStore:
    def __init__(self, url: str, create: bool) -> None:
        if re.search(r"://.*[/?#].*@", url):
            raise InfraError(_BAD_ADDRESS)  # Or part of the password would be taken for a host.
        self._name = f"MongoDB at {redact(url)}"
        self._loop = asyncio.new_event_loop()
        try:
            self._client: AsyncIOMotorClient[Document] = AsyncIOMotorClient(
                url,
                io_loop=self._loop,
                # Without these, a write that was acknowledged can be lost in a crash.
                journal=True,
                w="majority",
                serverSelectionTimeoutMS=3000,
                socketTimeoutMS=60_000,
            )
            self._database = self._client.get_default_database("tickwise")
        except (errors.PyMongoError, ValueError, OSError):
            self._loop.close()
            raise InfraError(_BAD_ADDRESS) from None
        self._indexed: set[str] = set()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()
        try:
            self._check_format(create)
        except InfraError:
            self.close()
            raise

    def append(self, table: str, records: Iterable[Record]) -> None:
        batch, size = [], 0
        for record in records:
            batch.append(_document(record))
            size += len(record.data)
            if size > _BATCH_BYTES:
                self._insert(table, batch)
                batch, size = [], 0
        if batch:
            self._insert(table, batch)

    def advance(self, table: str, record: Record) -> bool:
        older = {"_id": record.key, "version": {"$lt": record.version}}

        async def replace() -> bool:
            try:
                await self._database[table].replace_one(older, _document(record), upsert=True)
            except errors.DuplicateKeyError:
                return False
            return True

        return self._run(replace)

    def read(
        self, table: str, key: str | None = None, since: int = EARLIEST, until: int = LATEST
    ) -> Iterator[Record]:
        query: Document = {"time": {"$gte": since, "$lte": until}}
        return map(_record, self._find(table, query if key is None else {"key": key, **query}))

    def get(self, table: str, addresses: Collection[Address]) -> Iterator[Record]:
        query = {"$or": [_filter(address) for address in addresses]}
        return map(_record, self._find(table, query, sort=None) if addresses else ())

    def times(self, table: str, keys: Collection[str] | None = None) -> dict[Address, int]:
        query = {} if keys is None else {"key": {"$in": list(keys)}}
        found = self._find(table, query, projection={"_id": 0, "key": 1, "version": 1, "time": 1})
        records = (_record(each | {"data": b""}) for each in found)
        return {(each.key, each.version): each.time for each in records}

    def remove(self, table: str, addresses: Collection[Address]) -> None:
        if deletions := [DeleteOne(_filter(address)) for address in addresses]:
            self._run(lambda: self._database[table].bulk_write(deletions, ordered=False))

    def expire(self, table: str, seconds: float) -> None:
        old = {"written": {"$lt": time.time() - seconds}}
        self._run(lambda: self._database[table].delete_many(old))

    def close(self) -> None:
        self._client.close()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    def _check_format(self, create: bool) -> None:
        if found := next(self.read("format"), None):
            check_format(found.version, self._name)
        elif create:
            self.advance("format", Record("tickwise", FORMAT, 0, b""))
        else:
            raise InfraError(f"There is no store in {self._name}. Check the database's name.")

    def _insert(self, table: str, documents: list[Document]) -> None:
        async def insert() -> None:
            collection = await self._with_indexes(table)
            try:
                await collection.insert_many(documents, ordered=False)
            except errors.BulkWriteError as error:
                codes = {each["code"] for each in error.details["writeErrors"]}
                if codes != {_DUPLICATE} or error.details["writeConcernErrors"]:
                    raise errors.OperationFailure(f"a write failed with codes {codes}") from None

        self._run(insert)

    async def _with_indexes(self, table: str) -> AsyncIOMotorCollection[Document]:
        if table not in self._indexed:
            # The last index lets `times` leave the large documents on disk.
            indexes = [IndexModel(_ORDER, unique=True), IndexModel("written")]
            await self._database[table].create_indexes([*indexes, IndexModel([*_ORDER, "time"])])
            self._indexed.add(table)
        return self._database[table]

    def _find(
        self, table: str, query: Document, sort: Any = _ORDER, **options: Any
    ) -> Iterator[Document]:
        cursor = self._database[table].find(query, sort=sort, **options)
        while page := self._run(lambda: cursor.to_list(256)):
            yield from page

    def _run(self, operation: Callable[[], Awaitable[Result]]) -> Result:
        async def on_loop() -> Result:
            return await operation()

        try:
            return asyncio.run_coroutine_threadsafe(on_loop(), self._loop).result()
        except errors.ConnectionFailure as error:
            cause = str(error).partition(" (configured")[0]
            raise Unavailable(f"{self._name} does not answer: {cause}.") from error
        except errors.PyMongoError as error:
            if getattr(error, "code", None) in _DENIED:
                raise InfraError(f"{self._name} refuses this user or password.") from error
            raise Unavailable(f"{self._name} failed: {error}.") from error


def _document(record: Record) -> Document:
    return {**record._asdict(), "written": time.time()}


def _record(document: Document) -> Record:
    """Checked, since MongoDB lets any field be missing or hold any type."""
    try:
        values = [document.get(name) for name in Record._fields]
        return msgspec.convert(values, Record, builtin_types=[bytes])
    except msgspec.ValidationError as error:
        raise InfraError(f"A record in MongoDB is damaged: {error}. Use a backup.") from error


def _filter(address: Address) -> Document:
    return {"key": address[0], "version": address[1]}
