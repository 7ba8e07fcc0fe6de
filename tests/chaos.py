"""Streams ticks through a cluster while its parts fail, and compares it with an embedded run."""

import csv
import os
import random
import signal
import subprocess
import threading
import time
from collections import defaultdict
from contextlib import contextmanager
from itertools import islice, pairwise, product

import tickwise as tw
from services import (
    HEADER,
    QUICK_PRICES,
    daily_rows,
    fingerprints,
    terminate,
    tickwise,
    wait_for,
    write_ticks,
)
from tickwise_infra.kafka_member import SESSION_SECONDS

SERVERS = ("kafka", "mongodb")
FAULTS = list(product(("kill", "freeze", "restart"), ("learner", "pricer", *SERVERS)))


class Chaos:
    """Runs roles with their ``flags``, and inflicts faults on them and on the servers."""

    def __init__(self, cluster, flags, seed):
        self.cluster, self.flags, self.random = cluster, flags, random.Random(seed)
        self.running = {role: [] for role in flags}
        self.spared = []
        """Processes that may be frozen, but never ended."""
        self.slowest_exit = 0

    def in_rounds(self, faults):
        """For ever, each of ``faults`` once in a round, in random order."""
        while True:
            yield from self.random.sample(faults, len(faults))

    def inflict(self, how, part):
        getattr(self, how)(part)

    def add(self, role):
        if len(self.running[role]) == 3:
            self.remove(role)
        self.running[role].append(self.cluster.start(role, *self.flags[role]))
        return self.running[role][-1]

    def remove(self, role):
        if len(self.running[role]) == 1:
            self.add(role)
        self._terminate(role)

    def kill(self, part):
        if part in SERVERS:
            self._interrupt("kill", part)
        else:
            self._take(part).kill()
            self.add(part)

    def restart(self, part):
        if part in SERVERS:
            self._interrupt("stop", part)
        else:
            self._terminate(part)
            self.add(part)

    def freeze(self, part):
        """For long enough that a role is taken for dead."""
        is_server = part in SERVERS
        pid = (
            self.cluster.servers.pid(part)
            if is_server
            else self.random.choice(self.running[part]).pid
        )
        os.kill(pid, signal.SIGSTOP)
        try:
            time.sleep(SESSION_SECONDS + self.random.uniform(1, 4))
        finally:
            os.kill(pid, signal.SIGCONT)

    def check_roles(self):
        for process in self.cluster.processes:
            assert "Traceback" not in process.log(), process.log()
        for processes in self.running.values():
            assert all(each.poll() is None for each in processes), "A role has ended by itself."
        assert self.slowest_exit < 10

    def _interrupt(self, how, server):
        self.cluster.servers.stack(how, server)
        time.sleep(self.random.uniform(0, 5))
        self.cluster.servers.stack("start", server)

    def _terminate(self, role):
        self.slowest_exit = max(self.slowest_exit, terminate(self._take(role))[1])

    def _take(self, role):
        process = self.random.choice([p for p in self.running[role] if p not in self.spared])
        self.running[role].remove(process)
        return process


@contextmanager
def feeding(cluster, rows, sent, seconds):
    """Pipe ``rows`` to a streamer, one each ``seconds``, after those in ``sent``, which grows."""
    streamer, enough = (
        cluster.start("streamer", "-", "--port", 0, stdin=subprocess.PIPE, text=True),
        threading.Event(),
    )

    def feed():
        with streamer.stdin as pipe:
            pipe.write(HEADER + "".join(sent))
            while not enough.wait(seconds):
                sent.append(next(rows))
                pipe.write(sent[-1])
                pipe.flush()

    threading.Thread(target=feed, daemon=True).start()
    try:
        yield streamer
    finally:
        enough.set()
    assert streamer.wait(120) == 0, streamer.log()


@contextmanager
def subscribing(cluster):
    """Yields what a subscriber has been given so far: each symbol's chains, as their ranks."""
    ranks = defaultdict(list)

    def note(chains):
        for each in chains:
            ranks[each.symbol].append((each.revision, each.settings_revision, not each.refreshed))

    with tw.subscribe(kafka=cluster.servers.kafka, run=cluster.run) as chains:
        threading.Thread(target=note, args=(chains,), daemon=True).start()
        yield ranks


def check_subscriber(ranks, revisions):
    """Its chains came once and in order, and end with a full pricing of each last revision."""

    def has_last(symbol):
        return any((at, full) == (revisions[symbol], True) for at, _, full in ranks[symbol][-1:])

    wait_for(lambda: all(map(has_last, revisions)))
    assert ranks.keys() == revisions.keys()
    for symbol, own in ranks.items():
        assert all(earlier < later for earlier, later in pairwise(own)), f"{symbol}: {own}"


def check_learners(cluster, file, store, flags, revisions):
    """They end as an embedded run on ``file`` and ``store`` does, and have kept every tick."""
    ensembles = cluster.ensembles()
    tickwise("run", file, "--json", "--store", store, *flags, *QUICK_PRICES, timeout=900)
    learned = {symbol: each.fingerprint() for symbol, each in ensembles.items()}
    assert learned == fingerprints(store, "embedded")
    assert {symbol: each.status().revision for symbol, each in ensembles.items()} == revisions

    def ticks(lines):
        rows = csv.DictReader(lines.splitlines())
        return sorted((row["time"], row["symbol"], float(row["price"])) for row in rows)

    assert ticks(cluster.tickwise("history", "prices").stdout) == ticks(file.read_text())


def survive(cluster, faults, count, seed):
    """Inflict ``count`` of the ``faults`` in quick succession. Returns what was verified."""
    symbols, method = list("ABCDEF"), ["--seed", 5]
    days = daily_rows(symbols, 100_000, seed)
    sent = list(islice(days, 300))
    flags = {"learner": [*method, "--checkpoint-seconds", 1], "pricer": QUICK_PRICES}
    chaos = Chaos(cluster, flags, seed)
    for role in 2 * list(flags):
        chaos.add(role)
    with subscribing(cluster) as ranks:
        with feeding(cluster, days, sent, 0.03):
            wait_for(lambda: ranks)
            for fault in islice(chaos.in_rounds(faults), count):
                time.sleep(chaos.random.uniform(0, 3))
                chaos.inflict(*fault)
        file = write_ticks(cluster.folder / "ticks.csv", sent)
        cluster.tickwise("streamer", file)
        cluster.tickwise("streamer", file)
        sent.append(next(days))
        cluster.tickwise("streamer", write_ticks(file, sent))
        revisions = dict.fromkeys(symbols, len(sent))
        check_subscriber(ranks, revisions)
    check_learners(cluster, file, cluster.folder / "embedded.db", method, revisions)
    chaos.check_roles()
    ticks, chains = sum(revisions.values()), sum(map(len, ranks.values()))
    return {"ticks": ticks, "chains": chains, "slowest exit": chaos.slowest_exit}
