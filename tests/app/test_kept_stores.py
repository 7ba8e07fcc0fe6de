"""Stores that were written before, by a later version, or not as they should be."""

import json
import logging
import shutil
import sqlite3
import uuid
from contextlib import closing
from pathlib import Path

import pytest
from pymongo import MongoClient

from kept_stores import CURRENT, FORMS, KEPT, contents, dump_mongodb, load_mongodb, resuming, states
from services import tickwise
from tickwise_infra.store import FORMAT

NO_BROKER = "--kafka 127.0.0.1:1 --port 0"
COMMANDS = [
    "run sim:gbm",
    "run sim:gbm --serve --port 0",
    f"learner {NO_BROKER}",
    f"pricer {NO_BROKER}",
    *(f"history {name}" for name in ("runs", "prices", "snapshots", "estimates", "settings")),
    *(f"history {name}" for name in ("pause", "resume", "fork new")),
]


@pytest.fixture
def copy_of(request, tmp_path):
    """Loads a kept store, and returns its address."""

    def load(folder, form):
        if form == "sqlite":
            return str(shutil.copy(folder / form, tmp_path / "store.db"))
        address = request.getfixturevalue("servers").mongodb + uuid.uuid4().hex
        load_mongodb((folder / form).read_bytes(), address)
        return address

    return load


def execute(address, statement):
    with closing(sqlite3.connect(address)) as database, database:
        database.execute(statement)


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("folder", sorted({CURRENT, *KEPT.iterdir()}), ids=lambda each: each.name)
def test_a_kept_store_opens_whole_and_resumes(cli, copy_of, folder, form):
    expected, address = (
        json.loads((folder / "expected.json").read_text())[form],
        copy_of(folder, form),
    )
    assert contents(address, form) == expected["contents"]

    # The next ticks are too few to be priced without what the store has learned.
    priced = [json.loads(line) for line in cli(*resuming(folder, address, form)).splitlines()]
    resumed = states(address, form)
    assert resumed.keys() == expected["resumed"].keys() == {row["symbol"] for row in priced}
    for symbol, (counts, volatility) in expected["resumed"].items():
        assert resumed[symbol] == (counts, pytest.approx(volatility, rel=0.1))
    ticks = len((folder / "next.csv").read_text().splitlines()) - 1
    assert contents(address, form)["prices"][0] == expected["contents"]["prices"][0] + ticks


@pytest.mark.parametrize("form", FORMS)
def test_every_command_refuses_a_newer_store_and_leaves_it_untouched(
    cli, copy_of, form, monkeypatch
):
    monkeypatch.setattr(logging.getLogger("tickwise"), "handlers", [])  # Roles add their own.
    address = copy_of(CURRENT, form)
    if form == "sqlite":
        execute(address, f"PRAGMA user_version = {FORMAT + 1}")
        execute(address, "DROP INDEX by_age")
    else:
        with MongoClient(address) as client:
            database = client.get_default_database()
            database["format"].update_one({}, {"$inc": {"version": 1}})
            database[f"{form}.prices"].drop_indexes()

    def state():
        if form == "mongodb":
            return dump_mongodb(address)
        return {file.name: file.read_bytes() for file in Path(address).parent.iterdir()}

    before = state()
    refusals = [cli(*each.split(), "--store", address, check=False) for each in COMMANDS]
    serve = tickwise("serve", *NO_BROKER.split(), "--store", address, check=False)
    for refusal in [*refusals, serve.stderr]:
        assert refusal.endswith(
            f"format {FORMAT + 1}, not {FORMAT}, so it needs a newer Tickwise.\n"
        )
    assert state() == before


@pytest.mark.parametrize("damage", ["substr(data, 2)", "zeroblob(9)", "x''"])
@pytest.mark.parametrize(
    ("table", "query", "cause"),
    [
        ("runs", "runs", "This run record is damaged"),
        ("sqlite.checkpoints", None, "This checkpoint record is damaged"),
        ("sqlite.snapshots", None, "of DAILY at 1950-"),
        ("sqlite.prices", "prices", "of DAILY at 1950-"),
        ("sqlite.estimates", "estimates", "of DAILY at 1950-"),
        ("sqlite.changes", "settings", "Cannot read this Change"),
    ],
)
def test_a_damaged_record_gets_one_line_and_nothing_is_written(
    cli, copy_of, damage, table, query, cause
):
    address = copy_of(CURRENT, "sqlite")
    execute(address, f"UPDATE records SET data = {damage} WHERE shelf = '{table}'")
    before = Path(address).read_bytes()
    asking = ["history", query, "--store", address, "--run", "sqlite"]
    refusal = cli(*(asking if query else resuming(CURRENT, address, "sqlite")), check=False)
    assert cause in refusal.splitlines()[-1]
    assert Path(address).read_bytes() == before


@pytest.mark.parametrize("out", ["earlier.csv", "earlier.parquet"])
def test_an_export_that_meets_a_damaged_record_says_so_and_spoils_no_file(cli, copy_of, out):
    address = copy_of(CURRENT, "sqlite")
    execute(address, "UPDATE records SET data = x'00' WHERE key = 'INTRADAY'")
    Path(out).write_text("kept")
    export = ["history", "prices", "--store", address, "--run", "sqlite", "--out"]
    assert "of INTRADAY at 1950-" in cli(*export, out, check=False)
    assert Path(out).read_text() == "kept"
    assert ".csv or .parquet" in cli(*export, "book.xlsx", check=False)


@pytest.mark.parametrize("damage", [{"$unset": {"data": ""}}, {"$set": {"version": "one"}}])
def test_a_damaged_document_gets_one_line(cli, copy_of, damage):
    address = copy_of(CURRENT, "mongodb")
    with MongoClient(address) as client:
        client.get_default_database()["mongodb.prices"].update_one({}, damage)
    assert "damaged" in cli(
        "history", "prices", "--store", address, "--run", "mongodb", check=False
    )


def test_a_fork_names_the_symbols_that_it_leaves_out(cli, copy_of):
    address = copy_of(CURRENT, "sqlite")
    said = cli(
        "history", "fork", "new", "--at", "1950-02-01", "--store", address, "--run", "sqlite"
    )
    assert "lacks DAILY" in said
    assert "has INTRADAY" in said


def test_a_fork_goes_on_from_before_a_damaged_snapshot(cli, copy_of):
    address = copy_of(CURRENT, "sqlite")
    snapshots = "shelf = 'sqlite.snapshots' AND key = 'DAILY'"
    newest = f"SELECT max(version) FROM records WHERE {snapshots}"
    execute(address, f"UPDATE records SET data = x'00' WHERE {snapshots} AND version = ({newest})")
    cli("history", "fork", "mended", "--at", "1950-04-01", "--store", address, "--run", "sqlite")
    cli(*resuming(CURRENT, address, "mended"))
    assert states(address, "mended").keys() == {"DAILY", "INTRADAY"}


def test_history_neither_makes_a_store_nor_writes_over_one(cli, copy_of, servers, tmp_path):
    empty = servers.mongodb + uuid.uuid4().hex
    before = dump_mongodb(empty)
    for address in (empty, "absent.db", "sqlite:///absent.db"):
        assert "There is no store" in cli("history", "runs", "--store", address, check=False)
    assert (dump_mongodb(empty), list(tmp_path.iterdir())) == (before, [])
    address = copy_of(CURRENT, "sqlite")
    assert "twice" in cli("history", "runs", "--store", address, "--out", address, check=False)
