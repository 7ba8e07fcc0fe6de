"""Streams ticks through a cluster while its parts fail, and compares it with an embedded run."""

import csv
import random
import signal
import subprocess
import threading
import time
from itertools import pairwise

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

SYMBOLS = ["A", "B", "C", "D", "E", "F"]
MOST_DAYS = 25_000
FAULTS = [
    "kill_learner",
    "kill_pricer",
    "add_learner",
    "remove_learner",
    "freeze_learner",
    "restart_kafka",
    "kill_kafka",
    "kill_mongodb",
]


class Chaos:
    def __init__(self, cluster, seed):
        self.cluster, self.stack, self.random = cluster, cluster.servers.stack, random.Random(seed)
        self.days = daily_rows(SYMBOLS, MOST_DAYS, seed)
        self.sent = [next(self.days) for _ in range(300)]
        self.learners, self.pricers, self.slowest_exit = [], [], 0
        self.add_learner()
        self.add_learner()
        self.add_pricer()
        self.add_pricer()

    def run(self, faults):
        """Inflict each kind of fault in turn, in random order. Returns what was verified."""
        cluster, chains, enough = self.cluster, [], threading.Event()
        streamer = cluster.start("streamer", "-", stdin=subprocess.PIPE, text=True)
        feeder = threading.Thread(target=self.feed, args=(streamer.stdin, enough), daemon=True)
        with tw.subscribe(kafka=cluster.servers.kafka, run=cluster.run) as subscription:
            feeder.start()
            threading.Thread(target=chains.extend, args=(subscription,), daemon=True).start()
            wait_for(lambda: chains)
            rounds = [self.random.sample(FAULTS, len(FAULTS)) for _ in range(faults)]
            for fault in [fault for each in rounds for fault in each][:faults]:
                time.sleep(self.random.uniform(0, 3))
                getattr(self, fault)()
            enough.set()
            feeder.join(120)
            assert streamer.wait(120) == 0, streamer.log()

            file = write_ticks(cluster.folder / "ticks.csv", self.sent)
            cluster.tickwise("streamer", file)
            cluster.tickwise("streamer", file)
            self.sent.append(next(self.days))
            cluster.tickwise("streamer", write_ticks(file, self.sent))
            ensembles = cluster.ensembles()
            wait_for(
                lambda: sum(each.revision == len(self.sent) for each in chains) >= len(SYMBOLS)
            )

        self.check_ensembles(ensembles, file)
        self.check_subscriber(chains)
        for process in cluster.processes:
            assert "Traceback" not in process.log(), process.log()
        assert all(process.poll() is None for process in self.learners + self.pricers)
        assert self.slowest_exit < 10
        ticks = len(self.sent) * len(SYMBOLS)
        return {"ticks": ticks, "chains": len(chains), "slowest exit": self.slowest_exit}

    def feed(self, pipe, enough):
        with pipe:
            pipe.write(HEADER + "".join(self.sent))
            while not enough.wait(0.03) and len(self.sent) < MOST_DAYS - 1:
                self.sent.append(next(self.days))
                pipe.write(self.sent[-1])
                pipe.flush()

    def check_ensembles(self, ensembles, file):
        store = self.cluster.folder / "embedded.db"
        tickwise("run", file, "--seed", 5, "--store", store, *QUICK_PRICES)
        learned = {symbol: each.fingerprint() for symbol, each in ensembles.items()}
        assert learned == fingerprints(store, "embedded")
        assert {each.status().revision for each in ensembles.values()} == {len(self.sent)}

        def ticks(lines):
            rows = csv.DictReader(lines.splitlines())
            return sorted((row["time"], row["symbol"], float(row["price"])) for row in rows)

        assert ticks(self.cluster.tickwise("history", "prices").stdout) == ticks(file.read_text())

    def check_subscriber(self, chains):
        for symbol in SYMBOLS:
            revisions = [chain.revision for chain in chains if chain.symbol == symbol]
            assert all(earlier < later for earlier, later in pairwise(revisions))
            assert revisions[-1] == len(self.sent)

    def add_learner(self):
        if len(self.learners) == 3:
            self.remove_learner()
        self.learners.append(self.cluster.start("learner", "--seed", 5, "--checkpoint-seconds", 1))

    def add_pricer(self):
        self.pricers.append(self.cluster.start("pricer", *QUICK_PRICES))

    def remove_learner(self):
        if len(self.learners) == 1:
            self.add_learner()
        self.slowest_exit = max(self.slowest_exit, terminate(self.take(self.learners))[1])

    def kill_learner(self):
        self.take(self.learners).kill()
        self.add_learner()

    def kill_pricer(self):
        self.take(self.pricers).kill()
        self.add_pricer()

    def freeze_learner(self):
        learner = self.random.choice(self.learners)
        learner.send_signal(signal.SIGSTOP)
        time.sleep(SESSION_SECONDS + self.random.uniform(1, 4))
        learner.send_signal(signal.SIGCONT)

    def restart_kafka(self):
        self.interrupt("stop", "kafka")

    def kill_kafka(self):
        self.interrupt("kill", "kafka")

    def kill_mongodb(self):
        self.interrupt("kill", "mongodb")

    def interrupt(self, how, server):
        self.stack(how, server)
        time.sleep(self.random.uniform(0, 5))
        self.stack("start", server)

    def take(self, processes):
        return processes.pop(self.random.randrange(len(processes)))
