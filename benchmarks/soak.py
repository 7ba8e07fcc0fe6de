"""200 symbols on a real broker and database, with bad messages and a fault every minute.

Usage: python benchmarks/soak.py [MINUTES [SEED]]

It fails unless:

- Nothing is lost. The ensembles equal an embedded run's bit for bit, the store has every tick,
  every bad message has met its fate, and a subscriber's chains came once and in order.
- Lag returns to zero within two minutes of each fault, and at the end.
- Memory is flat in the streamer, a learner, a pricer and the server, which live throughout. Every
  symbol begins with full windows, and the first two fifths of the run are warm-up: in 30 minutes,
  one fault of each kind. From the first half of the rest to the second, each process's median
  resident memory, less mapped files, may rise by 3% at most, its threads by two and its open files
  by ten.
"""

import json
import logging
import re
import shutil
import sys
import tempfile
import threading
import time
from collections import Counter
from contextlib import suppress
from itertools import cycle, islice
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parents[1] / "tests"))

import httpx
import numpy as np
from kafka import KafkaProducer

from bad_messages import Bad, bad_messages
from chaos import FAULTS, Chaos, check_learners, check_subscriber, feeding, subscribing
from served import address_in, client, samples
from services import (
    FIRST_CLOSE,
    Cluster,
    Servers,
    balanced,
    footprint,
    parse_rows,
    store_copies,
    tickwise,
    wait_for,
    walk_rows,
    write_ticks,
)
from tickwise.service.decoding import waiting
from tickwise.service.topics import ANSWERS, DEAD_LETTERS, INBOX, TICKS
from tickwise_learner.ensemble import Ensemble

SYMBOLS, PARTITIONS = 200, 8
FEED_SECONDS, SYMBOLS_A_FEED, MINUTES_A_TURN = 1, 5, 20
TURN_SECONDS = FEED_SECONDS * SYMBOLS // SYMBOLS_A_FEED
FAULT_SECONDS, RECOVERY_SECONDS = 60, 120
WARM_DAYS, WARM_MINUTES = 4000, 2880
WARM_UP, MOST_GROWTH = 0.4, 0.03
# Threads, and open files. Some refused sockets of one outage stay open until the next.
MOST_NEW_HANDLES = 2, 10


class Market:
    """Symbols take turns. Half of them close a day in theirs, and the others trade some minutes."""

    def __init__(self, symbols, turns, seed):
        days = FIRST_CLOSE + np.arange(WARM_DAYS + turns).astype("m8[D]")
        minutes = days[WARM_DAYS] + np.arange(WARM_MINUTES + turns * MINUTES_A_TURN).astype("m8[m]")
        closes = _history(days[:WARM_DAYS], 0.01, seed)
        trades = _history(minutes[:WARM_MINUTES], 0.0003, seed)
        self._histories = [(symbols[::2], closes), (symbols[1::2], closes + trades)]
        self.revisions = Counter({s: len(past) for names, past in self._histories for s in names})
        """Each symbol's, once it has learned all the rows so far."""
        kinds = cycle(
            [(days[WARM_DAYS:], 0.01, 1), (minutes[WARM_MINUTES:], 0.0003, MINUTES_A_TURN)]
        )
        self._turns = cycle(
            (walk_rows([symbol], times, deviation, [seed, number]), rows)
            for (number, symbol), (times, deviation, rows) in zip(
                enumerate(symbols), kinds, strict=False
            )
        )

    def __next__(self):
        turns = islice(self._turns, SYMBOLS_A_FEED)
        rows = [row for walk, count in turns for row in islice(walk, count)]
        self.revisions = self.revisions + Counter(tick["symbol"] for tick in parse_rows(rows))
        return "".join(rows)

    def warm(self, *runs):
        """Give every symbol full windows in each of ``runs``: a store, and a run's name."""
        for symbols, history in self._histories:
            model = Ensemble()
            for at, price in history:
                model.learn(price, at)
            for store, run in runs:
                store_copies(store, run, model, symbols)


def _history(times, deviation, seed):
    """Times and prices that end at 100, where the next walk begins."""
    ticks = parse_rows(walk_rows(["WARM"], times, deviation, seed + 1))
    scale = 100 / ticks[-1]["price"]
    return [(tick["time"], tick["price"] * scale) for tick in ticks]


class Outsider:
    """A producer that sends bad messages, and remembers what must become of them."""

    def __init__(self, cluster):
        self.cluster, self.fates, self.declined = cluster, {}, set()

    def send(self, symbol, repeats):
        """``repeats`` are ticks that the streamer has sent, which must be skipped."""
        stranger = {"symbol": f"NEW{len(self.fates)}", "time": "2001-01-01", "price": 1}
        with self.cluster.bus() as bus:
            home = bus.partition_of(TICKS, symbol)
            crowded = bus.partition_of(TICKS, stranger["symbol"])
        messages = [(each, home) for each in bad_messages(symbol, time.time_ns())]
        messages.append((Bad(TICKS, json.dumps(stranger).encode(), "refused"), crowded))
        with KafkaProducer(bootstrap_servers=self.cluster.servers.kafka) as producer:
            producer.send(f"{self.cluster.run}.{INBOX}", json.dumps(repeats).encode()).get(60)
            for bad, partition in messages:
                # Each has a key of its own, or compaction could take it before it is read.
                key, headers = b"bad %d" % len(self.fates), [("kind", bad.kind.encode())]
                partition = partition if bad.topic == TICKS else None
                name = f"{self.cluster.run}.{bad.topic}"
                sent = producer.send(name, bad.value, key, headers, partition).get(60)
                self.fates[f"{bad.topic}/{sent.partition}/{sent.offset}"] = bad.fate
                if bad.fate == "declined":
                    self.declined.add(json.loads(bad.value)["id"])

    def check(self, subscriber_log):
        with self.cluster.bus() as bus:
            letters, answers = (_contents(bus, topic) for topic in (DEAD_LETTERS, ANSWERS))
        logs = subscriber_log.read_text() + "".join(each.log() for each in self.cluster.processes)
        found = dict.fromkeys(re.findall(r"Ignoring the message (\S+):", logs), "ignored")
        found |= {"{topic}/{partition}/{offset}".format(**each): each["reason"] for each in letters}
        expected = {place: fate for place, fate in self.fates.items() if fate != "declined"}
        assert found == expected, found.items() ^ expected.items()
        assert {each["id"] for each in answers if each["refusal"]} == self.declined
        assert all(each["refusal"] for each in answers)


def _contents(bus, topic):
    reader = bus.reader(topic)
    reader.seek(bus.layout(topic).starts)
    return [json.loads(message.value) for message in waiting(reader)]


class Footprints:
    """Samples processes each second, until the ``with`` block ends."""

    def __init__(self, processes):
        self.processes, self.samples, self._ended = processes, [], threading.Event()

    def __enter__(self):
        threading.Thread(target=self._sample, daemon=True).start()
        return self

    def __exit__(self, *_):
        self._ended.set()

    def _sample(self):
        while not self._ended.wait(1):
            self.samples.append([footprint(each) for each in self.processes.values()])

    def check(self):
        warm = np.array(self.samples[int(WARM_UP * len(self.samples)) :])
        before, after = (np.median(half, axis=0) for half in np.array_split(warm, 2))
        for role, old, new in zip(self.processes, before, after, strict=True):
            print(
                f"The {role} went from {old[0]:.1f} to {new[0]:.1f} MB, {old[1]:.0f} to "
                f"{new[1]:.0f} threads and {old[2]:.0f} to {new[2]:.0f} open files."
            )
        assert (after[:, 0] <= (1 + MOST_GROWTH) * before[:, 0]).all(), "Memory has grown."
        assert (after[:, 1:] <= before[:, 1:] + MOST_NEW_HANDLES).all(), "Handles have leaked."


def recover(chaos, ranks, revisions):
    """Wait until a subscriber has these revisions, and then until every role reports no lag."""

    def is_idle(process):
        with suppress(httpx.TransportError), client(address_in(process.log)) as api:
            lags = [each.value for each in samples(api, "tickwise_lag_messages")]
            return lags == [0] and api.get("/readyz").is_success

    def has_recovered():
        chaos.check_roles()
        priced = all(ranks[name] and ranks[name][-1][0] >= at for name, at in revisions.items())
        return priced and all(is_idle(p) for each in chaos.running.values() for p in each)

    began = time.monotonic()
    wait_for(has_recovered, RECOVERY_SECONDS, every=0.5)
    return time.monotonic() - began


def soak(cluster, minutes, seed):
    contracts, reference = cluster.folder / "contracts.csv", cluster.folder / "embedded.db"
    contracts.write_text("right,strike,years\nput,100,0.05\ncall,100,0.05\n")
    pricing = ["--rate", 0.04, "--tolerance", 1, "--threads", 1, "--contracts", contracts]
    tickwise("run", "sim:gbm?ticks=100", *pricing, timeout=900)  # Compiles for the roles.
    flags = {
        "learner": ["--port", 0, "--max-symbols", SYMBOLS],
        "pricer": ["--port", 0, "--period", 10, *pricing],
    }
    subscriber_log = cluster.folder / "subscriber.log"
    logging.getLogger("tickwise").addHandler(logging.FileHandler(subscriber_log))
    with cluster.bus() as bus:
        symbols = balanced(bus, SYMBOLS // PARTITIONS)
    market = Market(symbols, (minutes + 2) * 2 * RECOVERY_SECONDS // TURN_SECONDS, seed)
    market.warm((cluster.store, cluster.run), (reference, "embedded"))
    chaos, outsider, sent = Chaos(cluster, flags, seed), Outsider(cluster), [next(market)]
    veterans = {role: chaos.add(role) for role in flags}
    chaos.spared += veterans.values()
    veterans["server"] = cluster.start("serve", "--port", 0)
    recoveries = []

    with subscribing(cluster) as ranks:
        with feeding(cluster, market, sent, FEED_SECONDS) as veterans["streamer"]:
            recover(chaos, ranks, market.revisions)
            for role in flags:
                chaos.add(role)
            with Footprints(veterans) as footprints:
                began = time.monotonic()
                for minute, fault in enumerate(islice(chaos.in_rounds(FAULTS), minutes), 1):
                    outsider.send(chaos.random.choice(symbols), parse_rows(sent[:1]))
                    chaos.inflict(*fault)
                    recoveries.append(recover(chaos, ranks, market.revisions))
                    sizes = (f"{role} {footprint(p)[0]:.0f} MB" for role, p in veterans.items())
                    print(
                        f"{minute:3} {' '.join(fault):16} no lag after {recoveries[-1]:3.0f} s;",
                        ", ".join(sizes),
                        flush=True,
                    )
                    time.sleep(max(0, began + minute * FAULT_SECONDS - time.monotonic()))
                seconds = time.monotonic() - began
        revisions = market.revisions
        recover(chaos, ranks, revisions)
        check_subscriber(ranks, revisions)
    ticks = write_ticks(cluster.folder / "ticks.csv", sent)
    check_learners(cluster, ticks, reference, [], revisions)
    outsider.check(subscriber_log)
    fates = ", ".join(f"{n:,} {fate}" for fate, n in Counter(outsider.fates.values()).items())
    print(
        f"{minutes} faults in {seconds / 60:.1f} minutes. After {len(parse_rows(sent)):,} ticks, "
        f"all {SYMBOLS} ensembles equal the embedded run's. The subscriber's "
        f"{sum(map(len, ranks.values())):,} chains came once and in order.\n"
        f"All {len(outsider.fates):,} bad messages are accounted for: {fates}.\n"
        f"Lag was back at zero {np.median(recoveries):.0f} s after a fault at the median, and "
        f"{max(recoveries):.0f} s at worst."
    )
    footprints.check()


def main(minutes=30, seed=1):
    folder = Path(tempfile.mkdtemp(prefix="soak"))
    print(f"The logs are in {folder}, which stays if the soak fails.", flush=True)
    with Servers(folder / "servers") as servers, Cluster(servers, folder, PARTITIONS) as cluster:
        servers.stack("stop", "prometheus")
        soak(cluster, minutes, seed)
    shutil.rmtree(folder)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
