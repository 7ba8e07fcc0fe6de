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

from tickwise.service.archive import Archive
from tickwise.service.settings import BusSettings, StoreSettings
from tickwise.service.topics import TICKS, connect
from tickwise_infra.stores import open_store
from tickwise_learner.ensemble import Ensemble

STACK = Path(__file__).resolve().parents[1] / "infra" / "deploy" / "stack"
TICKWISE = [sys.executable, "-m", "tickwise"]
HEADER = "time,symbol,price\n"
QUICK_PRICES = ["--rate", "0.04", "--no-greeks", "--tolerance", "1", "--threads", "1"]


def daily_rows(symbols, days, seed=0):
    """Lines of CSV, a day at a time: each symbol's close on a random walk."""
    shocks = np.random.default_rng(seed).normal(0, 0.01, (days, len(symbols)))
    dates = np.datetime64("1950-01-01") + np.arange(days)
    for date, closes in zip(dates, 100 * np.exp(shocks.cumsum(axis=0)), strict=True):
        pairs = zip(symbols, closes, strict=True)
        yield "".join(f"{date}T21:00:00Z,{symbol},{close:.6f}\n" for symbol, close in pairs)


def write_ticks(path, rows):
    path.write_text(HEADER + "".join(rows))
    return path


def environment(**variables):
    own = {name: value for name, value in os.environ.items() if not name.startswith("TICKWISE_")}
    return own | {name.upper(): str(value) for name, value in variables.items()}


def tickwise(*arguments, check=True, env=None, **options):
    command = [*TICKWISE, *map(str, arguments)]
    result = subprocess.run(
        command, env=env or environment(), capture_output=True, text=True, timeout=150, **options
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

    def stack(self, *arguments, check=True, **options):
        env = environment(stack_dir=self.folder)
        command = [STACK, *map(str, arguments)]
        return subprocess.run(
            command, env=env, check=check, capture_output=True, text=True, **options
        )


class Cluster:
    """One run, with topics and a database of its own."""

    def __init__(self, servers, folder, partitions=4):
        self.servers, self.folder, self.run = servers, Path(folder), f"t{uuid.uuid4().hex[:12]}"
        self.store = f"{servers.mongodb.rpartition('/')[0]}/{self.run}"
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
    """Its resident megabytes, and its threads."""
    status = Path(f"/proc/{process.pid}/status").read_text()
    kilobytes, threads = re.findall(r"(?:VmRSS|Threads):\s*(\d+)", status)
    return np.array([int(kilobytes) / 1024, int(threads)])


def terminate(process):
    """Send SIGTERM, and return the exit status and the seconds that it took."""
    began = time.monotonic()
    process.send_signal(signal.SIGTERM)
    return process.wait(30), time.monotonic() - began
