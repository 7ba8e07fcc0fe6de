"""The store in one SQLite file."""

import sqlite3
import threading
import time
from collections.abc import Collection, Iterable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import NamedTuple, TypeVar

import msgspec

from tickwise_infra.errors import InfraError
from tickwise_infra.store import EARLIEST, FORMAT, LATEST, Address, Record, check_format

Row = TypeVar("Row")

_APPLICATION = int.from_bytes(b"Tick")
_SCHEMA = f"""
    PRAGMA journal_mode = WAL;
    BEGIN IMMEDIATE;
    CREATE TABLE IF NOT EXISTS records (
        shelf TEXT, key TEXT, version INTEGER, time INTEGER, written REAL, data BLOB,
        PRIMARY KEY (shelf, key, version)
    );
    CREATE INDEX IF NOT EXISTS by_age ON records (shelf, written);
    PRAGMA application_id = {_APPLICATION};
    PRAGMA user_version = {FORMAT};
    COMMIT;
"""
_INSERT = "INSERT OR IGNORE INTO records VALUES (?, ?, ?, ?, ?, ?)"
_SELECT = "SELECT key, version, time, data FROM records WHERE shelf = ?"
_PAGE = 64
_WAIT_SECONDS = 60


class _Timed(NamedTuple):
    key: str
    version: int
    time: int


class SqliteStore:
    def __init__(self, path: str, create: bool) -> None:
        self._path = path
        self._lock = threading.Lock()
        with self._errors():
            exists = _is_store(Path(path))
            if not (exists or create):
                raise InfraError(f"There is no store at {path}.")
            self._database = sqlite3.connect(path, timeout=_WAIT_SECONDS, check_same_thread=False)
            if not exists:
                self._database.executescript(_SCHEMA)

    def append(self, table: str, records: Iterable[Record]) -> None:
        with self._transaction() as database:
            database.executemany(_INSERT, (_row(table, record) for record in records))

    def advance(self, table: str, record: Record) -> bool:
        where = (table, record.key)
        with self._transaction() as database:
            database.execute(
                "DELETE FROM records WHERE shelf = ? AND key = ? AND version < ?",
                (*where, record.version),
            )
            if database.execute(f"{_SELECT} AND key = ?", where).fetchone():
                return False
            database.execute(_INSERT, _row(table, record))
            return True

    def read(
        self, table: str, key: str | None = None, since: int = EARLIEST, until: int = LATEST
    ) -> Iterator[Record]:
        query = (
            f"{_SELECT} AND (key, version) > (?, ?) AND time BETWEEN ? AND ?"
            f" {'' if key is None else 'AND key <= ?'} ORDER BY key, version LIMIT {_PAGE}"
        )
        after, bounds = (key or "", EARLIEST), (since, until, *([] if key is None else [key]))
        while page := self._rows(Record, query, table, *after, *bounds):
            yield from page
            after = page[-1][:2]

    def get(self, table: str, addresses: Collection[Address]) -> Iterator[Record]:
        for address in addresses:
            yield from self._rows(Record, f"{_SELECT} AND key = ? AND version = ?", table, *address)

    def times(self, table: str, keys: Collection[str] | None = None) -> dict[Address, int]:
        query = "SELECT key, version, time FROM records WHERE shelf = ? {} ORDER BY key, version"
        if keys is None:
            rows = self._rows(_Timed, query.format(""), table)
        else:
            one_key = query.format("AND key = ?")
            rows = [row for key in sorted(keys) for row in self._rows(_Timed, one_key, table, key)]
        return {(key, version): moment for key, version, moment in rows}

    def remove(self, table: str, addresses: Collection[Address]) -> None:
        with self._transaction() as database:
            database.executemany(
                "DELETE FROM records WHERE shelf = ? AND key = ? AND version = ?",
                ((table, *address) for address in addresses),
            )

    def expire(self, table: str, seconds: float) -> None:
        before = time.time() - seconds
        with self._transaction() as database:
            database.execute("DELETE FROM records WHERE shelf = ? AND written < ?", (table, before))

    def close(self) -> None:
        with self._lock:
            self._database.close()

    def _rows(self, kind: type[Row], query: str, *values: object) -> list[Row]:
        """Checked, since SQLite lets any column hold any type."""
        with self._transaction() as database:
            rows = database.execute(query, values).fetchall()
            return [msgspec.convert(row, kind, builtin_types=[bytes]) for row in rows]

    @contextmanager
    def _transaction(self) -> Iterator[sqlite3.Connection]:
        with self._lock, self._errors(), self._database:
            yield self._database

    @contextmanager
    def _errors(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.Error, UnicodeDecodeError, msgspec.ValidationError) as error:
            raise InfraError(f"Cannot use {self._path} as the store: {error}.") from error


def _is_store(path: Path) -> bool:
    """False if there is nothing yet. What cannot be used is refused, and left as it was."""
    if not path.exists():
        return False
    # A writer would fold a crashed run's log into the file, and a reader would leave a new log.
    path = path.resolve()
    mode = "ro" if Path(f"{path}-wal").exists() else "rw"
    with closing(
        sqlite3.connect(f"{path.as_uri()}?mode={mode}", timeout=_WAIT_SECONDS, uri=True)
    ) as database:
        application, version, tables = database.execute(
            "SELECT *, (SELECT count(*) FROM sqlite_master)"
            " FROM pragma_application_id, pragma_user_version"
        ).fetchone()
    if application == _APPLICATION:
        check_format(version, str(path))
    elif application or version or tables:
        raise InfraError(f"{path} is another program's database. Name a new file.")
    return bool(tables)


def _row(table: str, record: Record) -> tuple[object, ...]:
    return table, record.key, record.version, record.time, time.time(), record.data
