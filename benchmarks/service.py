"""The cost of the service on a real broker and database, beside Quix Streams.

Usage: python benchmarks/service.py [transport|quix|latency|scaling|recovery|memory ...]
"""

import re
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path
from unittest.mock import patch

sys.path.append(str(Path(__file__).resolve().parents[1] / "tests"))

import msgspec
import numpy as np

import tickwise as tw
from services import QUICK_PRICES, Cluster, Servers, balanced, store_copies, terminate, wait_for
from tickwise.service.archive import Archive
from tickwise.service.feed import send_ticks
from tickwise.service.learner import Learner
from tickwise.service.observer import Observer
from tickwise.service.settings import RunnerSettings, StoreSettings
from tickwise.service.topics import STATUSES, TICKS, topics
from tickwise_infra.memory_bus import MemoryBus
from tickwise_infra.stores import open_store
from tickwise_learner.ensemble import Ensemble
from tickwise_learner.packing import pack
from tickwise_learner.status import Status
from tickwise_streamer.clock import DAY
from tickwise_streamer.ticks import Ticks


def walk(symbol, days):
    prices = 100 * np.exp(
        np.random.default_rng(list(symbol.encode())).normal(0, 0.01, days).cumsum()
    )
    return Ticks(symbol, np.arange(1, days + 1) * DAY, np.zeros(days, np.int64), prices)


def send(bus, batches):
    for ticks in batches:
        send_ticks(bus, ticks)
    bus.flush()


class Progress:
    """The revisions that learners have published."""

    def __init__(self, bus):
        self.reader, self.revisions = bus.reader(STATUSES), {}
        self.reader.seek({0: 0})

    def reach(self, symbols, revision):
        while any(self.revisions.get(symbol, 0) < revision for symbol in symbols):
            for message in self.reader.poll(0.1):
                self.revisions[message.key] = msgspec.json.decode(
                    message.value, type=Status
                ).revision


def learn_all(bus, address, run, batches):
    """Seconds on the clock, and of CPU outside the ensembles, to send, learn and checkpoint."""
    inside, learn_ticks = [], Ensemble.learn_ticks

    def timed(ensemble, ticks):
        began = time.thread_time()
        learn_ticks(ensemble, ticks)
        inside.append(time.thread_time() - began)

    with closing(open_store(address)) as store, patch.object(Ensemble, "learn_ticks", timed):
        learner = Learner(
            bus, Archive(store, run, StoreSettings()), {}, RunnerSettings(), Observer()
        )
        send(bus, [walk("FIRST", 1)])
        wait_for(lambda: learner.step(0.1) or learner.ensemble("FIRST"), every=0)
        inside.clear()
        wall, cpu = time.perf_counter(), time.process_time()
        send(bus, batches)
        while len(inside) < len(batches):
            learner.step(0.1)
        learner.finish()
        return time.perf_counter() - wall, time.process_time() - cpu - sum(inside)


def transport(cluster):
    Ensemble().learn_ticks(walk("WARM", 500))
    batches = [walk(f"S{number}", 2500) for number in range(24)]
    count = sum(map(len, batches))
    embedded, _ = learn_all(MemoryBus(topics()), None, "embedded", batches)
    with cluster.bus() as bus:
        wall, outside = learn_all(bus, cluster.store, cluster.run, batches)
    print(
        f"One learner: {count / wall:,.0f} ticks/s through Kafka and MongoDB, "
        f"{embedded / wall:.0%} of embedded. Sending, reading, publishing and checkpoints: "
        f"{outside / count * 1e6:.1f} µs of CPU a tick, in batches of 2,500."
    )


def quix(cluster, count=100_000):
    from quixstreams import Application

    app = Application(
        cluster.servers.kafka,
        consumer_group=cluster.run,
        auto_offset_reset="earliest",
        state_dir=cluster.folder / "quix",
        loglevel="ERROR",
    )
    topic, stamps = app.topic(cluster.run), []

    def remember(tick, state):
        state.set("price", tick["price"])
        if tick["time"] in (0, count - 1):
            stamps.append(time.process_time())

    with app.get_producer() as producer:
        for number in range(count):
            tick = {"symbol": f"S{number % 24}", "time": number, "price": 100 + number / 7}
            producer.produce(topic.name, msgspec.json.encode(tick), tick["symbol"])
    app.dataframe(topic).update(remember, stateful=True).filter(
        lambda tick: tick["time"] == count - 1
    )
    app.run(count=1, collect=False)
    cost = (stamps[1] - stamps[0]) / count * 1e6
    print(f"Quix Streams, reading only: {cost:.1f} µs of CPU a stateful message of one tick.")


def latency(cluster, rounds=50):
    contracts = cluster.folder / "contracts.csv"
    contracts.write_text("right,strike,years\nput,100,0.02\n")
    with cluster.bus() as bus, tw.subscribe(kafka=cluster.servers.kafka, run=cluster.run) as chains:
        cluster.start("learner")
        cluster.start("pricer", *QUICK_PRICES, "--period", 0, "--contracts", contracts)
        walks, delays = [walk(f"S{number}", 500 + rounds) for number in range(5)], []
        send(bus, [ticks[:500] for ticks in walks])
        for _ in walks:
            assert chains.get(120)
        for day in range(500, 500 + rounds):
            for ticks in walks:
                time.sleep(0.055)
                began = time.perf_counter()
                send(bus, [ticks[day : day + 1]])
                assert chains.get(30).revision == day + 1
                delays.append(time.perf_counter() - began)
    median, worst = np.percentile(delays, [50, 99]) * 1000
    print(f"Tick to subscriber, with a small pricing: median {median:.0f} ms, p99 {worst:.0f} ms.")


def running_learners(cluster, bus, count, symbols):
    learners, progress = [cluster.start("learner") for _ in range(count)], Progress(bus)
    share = len(bus.layout(TICKS).ends) // count

    def has_share(learner):
        lists = re.findall(r"partitions (\[.*\])", learner.log())
        return lists and len(msgspec.json.decode(lists[-1])) == share

    wait_for(lambda: all(map(has_share, learners)))
    send(bus, [walk(symbol, 300) for symbol in symbols])
    progress.reach(symbols, 300)
    return learners, progress


def scaling(cluster, days=12_000):
    rates = []
    for count in (1, 2):
        with Cluster(cluster.servers, cluster.folder) as run, run.bus() as bus:
            symbols = balanced(bus, 4)
            _, progress = running_learners(run, bus, count, symbols)
            began = time.perf_counter()
            send(bus, [walk(symbol, days)[300:] for symbol in symbols])
            progress.reach(symbols, days)
            rates.append(len(symbols) * (days - 300) / (time.perf_counter() - began))
    print(f"Two learners: {rates[1]:,.0f} ticks/s, {rates[1] / rates[0]:.2f} times one.")


def recovery(cluster):
    with cluster.bus() as bus:
        symbols = balanced(bus, 10)
        learners, progress = running_learners(cluster, bus, 2, symbols)
        learners[0].kill()
        began = time.perf_counter()
        send(bus, [walk(symbol, 301)[300:] for symbol in symbols])
        progress.reach(symbols, 301)
    print(f"A killed learner's symbols have caught up in {time.perf_counter() - began:.1f} s.")


def memory(cluster, count=1000, days=5000):
    """Each symbol begins as a copy of one ensemble whose windows are full."""
    model, ticks = Ensemble(), walk("FULL", days + 1)
    model.learn_ticks(ticks[:days])
    symbols = [f"S{number}" for number in range(count)]
    store_copies(cluster.store, cluster.run, model, symbols)
    with cluster.bus() as bus:
        learner, last = cluster.start("learner", "--checkpoint-seconds", 1000), ticks[days:]
        send(bus, [Ticks(symbol, last.time, last.rank, last.price) for symbol in symbols])
        Progress(bus).reach(symbols, days + 1)
    peak = int(re.findall(r"VmHWM:\s*(\d+)", Path(f"/proc/{learner.pid}/status").read_text())[0])
    status, seconds = terminate(learner)
    assert status == 0
    assert cluster.caught_up()
    print(
        f"{count:,} symbols: {peak / 1024:.0f} MB at the peak, "
        f"{len(model.snapshot()) / 1000:.0f} kB a snapshot, "
        f"{len(pack(model.forecast())) / 1000:.0f} kB a forecast; "
        f"SIGTERM checkpoints and exits in {seconds:.1f} s."
    )


def main(*names):
    parts = [transport, latency, scaling, recovery, memory, quix]
    with tempfile.TemporaryDirectory() as folder, Servers(Path(folder) / "servers") as servers:
        for part in parts:
            if not names or part.__name__ in names:
                with Cluster(servers, folder) as cluster:
                    part(cluster)


if __name__ == "__main__":
    main(*sys.argv[1:])
