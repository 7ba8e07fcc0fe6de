"""What it costs to watch the service, and how soon a browser shows an estimate.

Usage: python benchmarks/watching.py [metrics|scrape|subscribers|browser|kafka ...]
"""

import re
import selectors
import sys
import tempfile
import threading
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parents[1] / "tests"))

import msgspec
import numpy as np
from msgspec.structs import replace
from prometheus_client import generate_latest

import tickwise as tw
from served import address_in, chromium, client, raw_subscriber, served, total
from services import Cluster, Servers, wait_for
from tickwise.cli.listening import listening
from tickwise.service.archive import Archive
from tickwise.service.embedded import Embedded
from tickwise.service.feed import send_ticks
from tickwise.service.learner import Learner
from tickwise.service.metrics import Metrics
from tickwise.service.observer import Observer
from tickwise.service.settings import RunnerSettings, StoreSettings
from tickwise.service.topics import ESTIMATES, STATUSES, topics
from tickwise.web.hosts import EmbeddedHost
from tickwise_infra.memory_bus import MemoryBus
from tickwise_infra.no_store import NoStore
from tickwise_pricer.estimates import encode
from tickwise_pricer.service import SymbolPricer
from tickwise_pricer.settings import PricerSettings
from tickwise_streamer.sources import open_source

SHOWN_AT = """() => {
    window.shownAt = {};
    const table = document.getElementById("chain");
    // A timer that is set while a frame is being drawn fires once that frame is laid out.
    new MutationObserver(() => {
        const { revision } = table.dataset;
        setTimeout(() => (shownAt[revision] ??= Date.now() + 0.5));
    }).observe(table, { childList: true });
}"""


class Notices(Observer):
    text = ""

    def notice(self, text):
        self.text += text


def archive():
    return Archive(NoStore(), "bench", StoreSettings())


def one_chain():
    ensemble = tw.Ensemble("S")
    for ticks in tw.read_ticks("sim:gjr?ticks=1000"):
        ensemble.learn_ticks(ticks)
    return SymbolPricer(PricerSettings(rate=0.04)).price(ensemble.forecast())


def metrics():
    """Two learners take turns at the same messages. One is measured, and scraped every second."""
    for name, spec, size in [
        ("daily ticks, one a message", "sim:gbm?ticks=6000", 1),
        ("trades, one a message", "sim:gbm?every=trade&gap=0.1&ticks=30000", 1),
        ("trades, 500 a message", "sim:gbm?every=trade&gap=0.01&ticks=3000000", 500),
    ]:
        observers, spent = [Observer(), Metrics(["learner"])], [0.0, 0.0]
        buses = [MemoryBus(topics()) for _ in observers]
        pairs = zip(buses, observers, strict=True)
        learners = [Learner(bus, archive(), {}, RunnerSettings(), each) for bus, each in pairs]
        messages = [t[i : i + size] for t in tw.read_ticks(spec) for i in range(0, len(t), size)]
        scrapes, chance = 0, np.random.default_rng(0)
        for number, ticks in enumerate(messages):
            for side in chance.permutation(2):
                send_ticks(buses[side], ticks)
                began = time.thread_time()
                learners[side].step(0)
                if side and spent[1] > scrapes:
                    scrapes += bool(generate_latest(observers[1].registry))
                spent[side] += (time.thread_time() - began) * (number > 500)
        print(f"Metrics, {name}: {1 - spent[0] / spent[1]:.1%} of the learner's throughput")


def scrape():
    chain, notices = one_chain(), Notices()
    observer = Metrics(["learner", "pricer"], notices)
    for symbol in (f"SYMBOL{number}" for number in range(1000)):
        observer.status(replace(chain.status, symbol=symbol, counts={"late": 1}))
        observer.chain(replace(chain, symbol=symbol))
    with listening("run", {"port": 0}, observer), client(address_in(lambda: notices.text)) as api:
        replies = [api.get("/metrics") for _ in range(20)]
    times = [1000 * each.elapsed.total_seconds() for each in replies]
    series = len(re.findall(r"(?m)^\w", replies[0].text))
    print(
        f"A scrape of 1,000 symbols, learned and priced in one process ({series:,} series): "
        f"median {np.median(times):.0f} ms, slowest {max(times):.0f} ms"
    )


def subscribers():
    """A learner works flat out, in turns with no subscribers and with 500, 100 of them deaf."""
    source = "sim:gbm?every=trade&gap=0.5&calendar=24/7&pace=1e9&ticks=1000000000"

    def meters():
        names = "tickwise_ticks_learned_total", "process_cpu_seconds_total"
        return np.array([*(total(api, name) for name in names), time.monotonic()])

    def turn(connections):
        with selectors.DefaultSelector() as selector:
            for each in connections:
                selector.register(each, selectors.EVENT_READ)
            before, chains = meters(), 0
            while time.monotonic() < before[-1] + 4:
                for key, _ in selector.select(0.1):
                    chains += key.fileobj.recv(2**20).count(b"event: chain")
        learned, cpu, seconds = meters() - before
        memory.append(round(total(api, "process_resident_memory_bytes") / 1e6))
        return learned / seconds, learned / cpu, chains / seconds / 400

    with served(source, "--publish-seconds", 0.9, "--period", 0, "--threads", 1) as api:
        wait_for(lambda: total(api, "tickwise_chains_total") > 2, every=1)
        alone, crowded, memory = [], [], []
        for _ in range(3):
            alone.append(turn([]))
            with ExitStack() as stack:
                crowd = [stack.enter_context(raw_subscriber(api.base_url.port)) for _ in range(500)]
                wait_for(lambda: total(api, "tickwise_subscribers") == 500)
                crowded.append(turn(crowd[:400]))
    before, after = np.mean(alone, axis=0), np.mean(crowded, axis=0)
    slower, dearer = 1 - after[:2] / before[:2]
    print(
        f"500 subscribers, at {after[2]:.1f} chains a second each, slow learning by {slower:.1%} "
        f"({before[0]:,.0f} to {after[0]:,.0f} ticks a second), and by {dearer:.1%} in ticks a "
        f"CPU second. Megabytes after each turn: {memory}"
    )


@contextmanager
def timed_page(name, address, published_at):
    with chromium() as browser:
        page = browser.new_page(viewport={"width": 1440, "height": 900})
        page.goto(address)
        page.wait_for_selector("td.price", timeout=120_000)
        page.wait_for_timeout(1500)
        page.evaluate(SHOWN_AT)
        published_at.clear()
        yield
        sent = published_at.copy()
        wait_for(lambda: max(map(int, page.evaluate("shownAt")), default=0) >= max(sent))
        shown = page.evaluate("shownAt")
    # An estimate that was overtaken counts until its successor is shown.
    moments = sorted((int(revision), at) for revision, at in shown.items())
    delays = [
        next(at for later, at in moments if later >= revision) - published / 1e6
        for revision, published in sent.items()
    ]
    median, tail = np.quantile(delays, [0.5, 0.99])
    print(
        f"Estimate to browser, {name}: median {median:.0f} ms, p99 {tail:.0f} ms of {len(delays)}"
    )


def browser():
    """The learner, the pricer, the server and the browser all share the machine."""
    source = open_source("sim:gjr?every=minute&warm=30000&pace=15&ticks=99000")
    notices, stop, published_at = Notices(), threading.Event(), {}
    host, settings = EmbeddedHost(notices, [source]), RunnerSettings(publish_seconds=0)
    run = Embedded(archive(), {}, {}, settings, host, stop)
    send = run.bus.send

    def timed_send(topic, key, value, *others):
        if topic == ESTIMATES:
            published_at.setdefault(int(re.search(rb'"revision":(\d+)', value)[1]), time.time_ns())
        send(topic, key, value, *others)

    run.bus.send = timed_send
    with host.api(run.bus, StoreSettings()) as api, listening("run", {"port": 0}, host, api):
        running = threading.Thread(target=run.run, args=[[source]], daemon=True)
        running.start()
        with timed_page("embedded", address_in(lambda: notices.text), published_at):
            time.sleep(12)
        stop.set()
        running.join()


def kafka():
    """From before a chain is sent to Kafka, through ``tickwise serve``."""
    chain, published_at = one_chain(), {}
    with (
        tempfile.TemporaryDirectory() as folder,
        Servers(folder) as servers,
        Cluster(servers, folder) as cluster,
        cluster.bus() as bus,
    ):
        bus.send(STATUSES, "S", msgspec.json.encode(chain.status))
        bus.send(ESTIMATES, "S", encode(chain))
        with timed_page(
            "by Kafka", address_in(cluster.start("serve", "--port", 0).log), published_at
        ):
            for revision in range(chain.revision + 1, chain.revision + 201):
                published_at[revision] = time.time_ns()
                bus.send(ESTIMATES, "S", encode(replace(chain, revision=revision)))
                time.sleep(0.06)


def main():
    parts = {each.__name__: each for each in (metrics, scrape, subscribers, browser, kafka)}
    for name in [name for name in sys.argv[1:] if name in parts] or parts:
        parts[name]()


if __name__ == "__main__":
    main()
