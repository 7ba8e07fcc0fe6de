"""One contract, on SQLite and on MongoDB."""

import sqlite3
import subprocess
import sys
import time
import uuid
from contextlib import closing

import pytest

from tickwise_infra.errors import InfraError
from tickwise_infra.secrets import redact
from tickwise_infra.store import FORMAT, Record
from tickwise_infra.stores import open_store


@pytest.fixture(params=["sqlite", "mongodb"])
def address(request, tmp_path):
    if request.param == "sqlite":
        return str(tmp_path / "store.db")
    return request.getfixturevalue("servers").mongodb + uuid.uuid4().hex


@pytest.fixture
def store(address):
    with closing(open_store(address)) as opened:
        yield opened


def record(key, version, data=b"x"):
    return Record(key, version, version * 10, data)


def test_records_come_back_in_order_after_reopening(store, address):
    keys = ["b", "a", "$ne", "a'; --"]
    records = [record(key, version) for version in [2**59, *range(150)] for key in keys]
    store.append("table", iter(records))
    store.append("other", [record("a", 999)])
    with closing(open_store(address)) as again:
        assert list(again.read("table")) == sorted(records)
        assert list(again.read("table", "a")) == sorted(each for each in records if each.key == "a")
        assert list(again.read("table", "a", 30, 40)) == [record("a", 3), record("a", 4)]
        assert list(again.times("table")) == sorted(each[:2] for each in records)
        assert list(again.read("absent")) == []


def test_a_repeated_version_keeps_the_first(store):
    store.append("table", [record("a", 1, b"first")])
    store.append("table", [record("a", 1, b"second"), record("a", 2)])
    assert list(store.read("table")) == [record("a", 1, b"first"), record("a", 2)]


def test_only_a_higher_version_advances(store):
    accepted = [store.advance("table", record("a", version)) for version in (5, 5, 4, 2**50, 6)]
    assert accepted == [True, False, False, True, False]
    assert store.advance("table", record("b", 1))
    assert list(store.read("table")) == [record("a", 2**50), record("b", 1)]


def test_records_are_got_and_removed_by_address(store):
    store.append("table", [record(key, version) for key in "ab" for version in (1, 2)])
    store.remove("table", [("a", 1), ("c", 1)])
    store.remove("table", [])
    assert list(store.get("table", [("a", 1), ("b", 2)])) == [record("b", 2)]
    assert list(store.get("table", [])) == []
    assert store.times("table", ["a"]) == {("a", 2): 20}


def test_expiry_goes_by_when_a_record_was_written(store):
    store.append("table", [record("old", 1)])
    store.append("other", [record("old", 1)])
    between = time.time()
    time.sleep(1)
    store.append("table", [record("new", 1)])
    store.expire("table", time.time() - between)
    assert [each.key for each in store.read("table")] == ["new"]
    assert store.times("other")


def test_one_append_may_be_larger_than_a_mongodb_message(store):
    large = [record("a", version, bytes([version]) * 10_000_000) for version in range(6)]
    store.append("table", large)
    assert list(store.read("table")) == large


@pytest.mark.parametrize("journal", ["DELETE", "WAL"])
@pytest.mark.parametrize("change", ["CREATE TABLE later (x)", "DROP TABLE records"])
@pytest.mark.parametrize("ending", ["database.close()", "os._exit(0)"])
def test_a_newer_file_is_left_alone_however_it_was_left(tmp_path, journal, change, ending):
    path = tmp_path / "store.db"
    open_store(str(path)).close()
    sql = f"PRAGMA journal_mode = {journal}; PRAGMA user_version = {FORMAT + 1}; {change}"
    script = (
        f"import os, sqlite3; database = sqlite3.connect('{path}'); database.executescript('{sql}')"
    )
    subprocess.run([sys.executable, "-c", f"{script}; {ending}"], check=True)

    def files():  # But for the index of the log, which every reader writes anew.
        return {
            each.name: each.name.endswith("-shm") or each.read_bytes()
            for each in tmp_path.iterdir()
        }

    before = files()
    with pytest.raises(InfraError, match="newer Tickwise"):
        open_store(str(path))
    assert files() == before


@pytest.mark.parametrize("damage", ["data = 'text'", "data = NULL", "key = x'00'", "version = 0.5"])
def test_a_row_of_the_wrong_types_is_refused(tmp_path, damage):
    with closing(open_store(str(tmp_path / "store.db"))) as store:
        store.append("table", [record("a", 1)])
        with closing(sqlite3.connect(tmp_path / "store.db")) as database, database:
            database.execute(f"UPDATE records SET {damage}")
        with pytest.raises(InfraError, match="Cannot use"):
            list(store.read("table"))


def test_a_file_with_a_damaged_schema_is_refused(tmp_path):
    path = tmp_path / "store.db"
    open_store(str(path)).close()
    path.write_bytes(path.read_bytes().replace(b"CREATE INDEX", b"CREATE \xffNDEX"))
    with pytest.raises(InfraError, match="Cannot use"):
        open_store(str(path))


def test_other_files_are_refused_and_left_alone(tmp_path):
    text, foreign = tmp_path / "prices.csv", tmp_path / "theirs.db"
    text.write_text("time,price\n" * 100)
    with closing(sqlite3.connect(foreign)) as database:
        database.execute("CREATE TABLE theirs (x)")
    for file in (text, foreign):
        before = file.read_bytes()
        with pytest.raises(InfraError, match=file.name):
            open_store(str(file))
        assert file.read_bytes() == before


@pytest.mark.parametrize(
    "text",
    [
        "mongodb://me:hunter2@127.0.0.1:1/db",
        "mongodb://me:a@b/hunter2@127.0.0.1:1/db",
        "mongodb://me:a hunter2@127.0.0.1:1/db",
        "mongodb://127.0.0.1:1/?tlsCertificateKeyFilePassword=hunter2&w=1",
        "{'sasl_plain_password': 'a hunter2'}",
    ],
)
def test_passwords_are_hidden(text):
    assert "hunter2" not in redact(f"Cannot reach {text}.")
