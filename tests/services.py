"""A private Kafka and MongoDB for tests and benchmarks, and Tickwise's roles as processes."""

import os
import re
import signal
import subprocess
import sys
import time
import uuid
from contextlib import closing
from pathlib import Path

import numpy as np
from msgspec.structs import replace

from tickwise.service.archive import FORKED, Archive
from tickwise.service.records import snapshot_record
from tickwise.service.settings import BusSettings, StoreSettings
from tickwise.service.topics import TICKS, connect
from tickwise_infra.stores import open_store
from tickwise_learner.ensemble import Ensemble, Snapshot
from tickwise_learner.packing import pack, unpack

STACK = Path(__file__).resolve().parents[1] / "infra" / "deploy" / "stack"
TICKWISE = [sys.executable, "-m", "tickwise"]
HEADER = "time,symbol,price\n"
FIRST_CLOSE = np.datetime64("1950-01-01T21:00:00")
QUICK_PRICES = ["--rate", "0.04", "--no-greeks", "--tolerance", "1", "--threads", "1"]


def daily_rows(symbols, days, seed=0):
    """Lines of CSV, a day at a time: each symbol's close on a random walk."""
    return walk_rows(symbols, FIRST_CLOSE + np.arange(days).astype("m8[D]"), 0.01, seed)


def walk_rows(symbols, times, deviation, seed):
    """Lines of CSV, a time at a time: each symbol's price on a random walk from 100."""
    shocks = np.random.default_rng(seed).normal(0, deviation, (len(times), len(symbols)))
    for at, prices in zip(times, 100 * np.exp(shocks.cumsum(axis=0)), strict=True):
        pairs = zip(symbols, prices, strict=True)
        yield "".join(f"{at}Z,{symbol},{price:.6f}\n" for symbol, price in pairs)


def parse_rows(rows):
    """The ticks of such lines, as any producer would write them."""
    ticks = (line.split(",") for each in rows for line in each.splitlines())
    return [{"time": at, "symbol": name, "price": float(price)} for at, name, price in ticks]


def write_ticks(path, rows):
    path.write_text(HEADER + "".join(rows))
    return path


def environment(**variables):
    own = {name: value for name, value in os.environ.items() if not name.startswith("TICKWISE_")}
    return own | {name.upper(): str(value) for name, value in variables.items()}


def tickwise(*arguments, check=True, env=None, timeout=150, **options):
    command = [*TICKWISE, *map(str, arguments)]
    result = subprocess.run(
        command,
        env=env or environment(),
        capture_output=True,
        text=True,
        timeout=timeout,
        **options,
    )
    assert not check or result.returncode == 0, result.stderr
    return result


def wait_for(condition, seconds=120, every=0.1):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"Waited {seconds} s for {condition}"
        time.sleep(every)
    return value


def stored_ensembles(address, run):
    """Each symbol's ensemble as its partition's checkpoint names it."""
    with closing(open_store(str(address))) as store:
        archive = Archive(store, run, StoreSettings())
        checkpoints = [archive.checkpoint(int(key)) for key, _ in store.times(archive.checkpoints)]
        current = [address for each in checkpoints for address in each.versions.items()]
        return {
            each.key: Ensemble.restore(each.data) for each in store.get(archive.snapshots, current)
        }


def fingerprints(address, run):
    return {name: each.fingerprint() for name, each in stored_ensembles(address, run).items()}


def store_copies(address, run, model, symbols):
    """Begin each symbol as a copy of one ensemble, which spares it a long history."""
    saved = unpack(model.snapshot(), Snapshot)
    copies = (Ensemble.restore(pack(replace(saved, symbol=symbol))) for symbol in symbols)
    with closing(open_store(str(address))) as store:
        table = Archive(store, run, StoreSettings()).snapshots
        store.append(table, (snapshot_record(copy, FORKED) for copy in copies))


def balanced(bus, each):
    """So many symbols for each partition."""
    homes = {number: [] for number in bus.layout(TICKS).ends}
    for name in (f"S{number}" for number in range(100 * each)):
        homes[bus.partition_of(TICKS, name)].append(name)
    return [name for names in homes.values() for name in names[:each]]


class Servers:
    def __init__(self, folder):
        self.folder = Path(folder)

    def __enter__(self):
        self.stack("up")
        lines = self.stack("env").stdout.split()
        variables = dict(line.split("=") for line in lines if "=" in line)
        self.kafka, self.mongodb = variables["TICKWISE_KAFKA"], variables["TICKWISE_STORE"]
        return self

    def __exit__(self, *_):
        self.stack("down")

    def installed(self):
        return self.stack("installed", check=False).returncode == 0

    def pid(self, server):
        return int((self.folder / server / "pid").read_text())

    def stack(self, *arguments, check=True, **options):
        env = environment(stack_dir=self.folder)
        command = [STACK, *map(str, arguments)]
        return subprocess.run(
            command, env=env, check=check, capture_output=True, text=True, **options
        )


class Cluster:
    """One run, with topics and a database of its own."""

    def __init__(self, servers, folder, partitions=4, run=None, store=None):
        self.servers, self.folder = servers, Path(folder)
        self.run = run or f"t{uuid.uuid4().hex[:12]}"
        self.store = store or f"{servers.mongodb.rpartition('/')[0]}/{self.run}"
        self.settings = BusSettings(run=self.run, kafka=servers.kafka, partitions=partitions)
        self.env = environment(
            tickwise_kafka=servers.kafka,
            tickwise_store=self.store,
            tickwise_run=self.run,
            tickwise_partitions=partitions,
        )
        self.processes = []

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for process in self.processes:
            process.kill()
            process.wait()

    def tickwise(self, *arguments, **options):
        return tickwise(*arguments, env=self.env, **options)

    def start(self, role, *arguments, **options):
        log = self.folder / f"{self.run}-{role}-{len(self.processes)}.log"
        with log.open("w") as errors, log.with_suffix(".out").open("w") as output:
            command = [*TICKWISE, role, *map(str, arguments)]
            process = subprocess.Popen(
                command, env=self.env, stdout=output, stderr=errors, **options
            )
        process.log, process.output = log.read_text, log.with_suffix(".out").read_text
        self.processes.append(process)
        return process

    def bus(self):
        return closing(connect(self.settings))

    def caught_up(self):
        """Whether checkpoints cover every message that was sent to the learners."""
        with self.bus() as bus, closing(open_store(self.store)) as store:
            archive, layout = Archive(store, self.run, StoreSettings()), bus.layout(TICKS)
            saved = {number: archive.checkpoint(number) for number in layout.ends}
        return all(
            each and (each.topic, each.offset) == (layout.identity, layout.ends[number])
            for number, each in saved.items()
        )

    def ensembles(self):
        wait_for(self.caught_up, every=0.3)
        return stored_ensembles(self.store, self.run)


def footprint(process):
    """The resident megabytes that are its own, its threads and its open files."""
    status = Path(f"/proc/{process.pid}/status").read_text()
    kilobytes, threads = re.findall(r"(?:RssAnon|Threads):\s*(\d+)", status)
    return np.array(
        [int(kilobytes) / 1024, int(threads), len(os.listdir(f"/proc/{process.pid}/fd"))]
    )


def terminate(process):
    """Send SIGTERM, and return the exit status and the seconds that it took."""
    began = time.monotonic()
    process.send_signal(signal.SIGTERM)
    return process.wait(30), time.monotonic() - began
