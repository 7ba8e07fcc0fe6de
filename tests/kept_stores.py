"""Stores as each format's first release wrote them, which later releases must open and resume.

Usage: python tests/kept_stores.py

That writes the current format's, with a real cluster. Once a format is released, leave its folder
alone, and raise ``tickwise_infra.store.FORMAT`` when what is stored changes.
"""

import json
import tempfile
from contextlib import closing
from pathlib import Path

import bson
import numpy as np
import polars as pl
from pymongo import MongoClient

import tickwise as tw
from services import (
    FIRST_CLOSE,
    QUICK_PRICES,
    Cluster,
    Servers,
    daily_rows,
    stored_ensembles,
    terminate,
    tickwise,
    wait_for,
    walk_rows,
    write_ticks,
)
from tickwise.service import history
from tickwise.service.archive import Archive
from tickwise.service.settings import StoreSettings
from tickwise_infra.store import FORMAT
from tickwise_infra.stores import open_store

KEPT = Path(__file__).parent / "data" / "stores"
CURRENT = KEPT / f"format-{FORMAT}"
FORMS = ("sqlite", "mongodb")
"""Each is also the name of its file, and of the run in it."""

_COLUMNS = {
    "prices": ["symbol", "time", "price"],
    "estimates": ["symbol", "time", "strike", "rate", "price", "stderr"],
    "settings": ["role", "symbol", "setting", "value"],
    "snapshots": ["symbol", "time", "revision", "steps", "setpoint", "fingerprint"],
}


def contents(address, run):
    """Each of a run's tables, as its length and its ends. No arithmetic goes into these."""
    with closing(open_store(address, create=False)) as store:
        archive, tables = Archive(store, run, StoreSettings()), {}
        for name, columns in _COLUMNS.items():
            frames = getattr(history, name)(archive, history.Selection())
            lines = pl.concat((each.select(columns) for each in frames), how="vertical_relaxed")
            lines = lines.write_csv(include_header=False).splitlines()
            tables[name] = [len(lines), *lines[:2], *lines[-3:]]
        return tables | {
            "runs": pl.concat(history.runs(store), how="vertical_relaxed")["run"].to_list()
        }


def states(address, run):
    """Each symbol's counts and settings, and then its volatility, which varies with the CPU."""
    return {
        symbol: (
            [status.time, status.revision, status.steps, status.setpoint, each.settings.trials],
            status.volatility,
        )
        for symbol, each in stored_ensembles(address, run).items()
        for status in [each.status()]
    }


def resuming(folder, address, run):
    """The arguments that give a stored run its next ticks, and let none of its history expire."""
    store = ["--store", address, "--run", run, "--keep-days", 1e6]
    return ["run", folder / "next.csv", *store, "--json", *QUICK_PRICES]


def dump_mongodb(address):
    with MongoClient(address) as client:
        database = client.get_default_database()
        return bson.encode(
            {
                name: {
                    "indexes": list(database[name].list_indexes()),
                    "documents": list(database[name].find()),
                }
                for name in sorted(database.list_collection_names())
            }
        )


def load_mongodb(dump, address):
    with MongoClient(address) as client:
        database = client.get_default_database()
        for name, collection in bson.decode(dump).items():
            database[name].insert_many(collection["documents"])
            database.command("createIndexes", name, indexes=collection["indexes"])


def _fill(cluster, turns):
    """Two turns of ticks with changes of settings between, and a fork."""
    contracts = cluster.folder / "contracts.csv"
    contracts.write_text("right,strike,years\nput,100,0.1\n")
    small = ["--windows", "30,60", "--population", 4, "--complexity", 40, "--seed", 7]
    roles = [
        cluster.start("learner", *small, "--checkpoint-seconds", 0.2),
        cluster.start("pricer", *QUICK_PRICES, "--contracts", contracts),
    ]
    changes = [["complexity=50", "rate=0.03"], ["--symbol", "DAILY", "trials=2"]]
    with tw.subscribe(kafka=cluster.servers.kafka, run=cluster.run) as chains:
        for rows, change in zip(turns, changes, strict=True):
            cluster.tickwise("streamer", write_ticks(cluster.folder / "ticks.csv", rows))
            cluster.tickwise("set", *change, "--timeout", 120)
            last = {(name, each.status().revision) for name, each in cluster.ensembles().items()}
            while last:
                chain = wait_for(lambda: chains.get(0.2))
                last.discard((chain.symbol, chain.revision))
    assert [terminate(role)[0] for role in roles] == [0, 0]
    tickwise("history", "fork", "child", "--symbol", "DAILY", env=cluster.env)


def main():
    days = list(daily_rows(["DAILY"], 130))
    minutes = list(
        walk_rows(["INTRADAY"], FIRST_CLOSE + 10 * np.arange(330).astype("m8[m]"), 1e-3, 1)
    )
    turns = [days[:80] + minutes[:200], days[80:120] + minutes[200:320]]
    CURRENT.mkdir(parents=True, exist_ok=True)
    write_ticks(CURRENT / "next.csv", days[120:] + minutes[320:])
    expected = {}
    with tempfile.TemporaryDirectory() as folder, Servers(Path(folder) / "servers") as servers:
        for form in FORMS:
            file = Path(folder) / "store.db"
            store = str(file) if form == "sqlite" else None
            with Cluster(servers, folder, partitions=1, run=form, store=store) as cluster:
                _fill(cluster, turns)
            dump = file.read_bytes() if store else dump_mongodb(cluster.store)
            (CURRENT / form).write_bytes(dump)
            expected[form] = {"contents": contents(cluster.store, form)}
            tickwise(*resuming(CURRENT, cluster.store, form))
            expected[form]["resumed"] = states(cluster.store, form)
    (CURRENT / "expected.json").write_text(json.dumps(expected, indent=1) + "\n")


if __name__ == "__main__":
    main()
