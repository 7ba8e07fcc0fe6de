"""The observer that measures."""

import time
from collections import Counter as Tally
from collections.abc import Iterable, Iterator, Sequence

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector
from prometheus_client.core import CounterMetricFamily, Metric
from prometheus_client.registry import Collector

from tickwise.service.observer import Observer
from tickwise.service.symbol_metrics import SymbolMetrics
from tickwise_infra.health import Health
from tickwise_learner.status import Status
from tickwise_pricer.estimates import Chain
from tickwise_streamer.source import Source
from tickwise_streamer.ticks import Ticks

_SECONDS = [round(step * 10.0**power, 9) for power in range(-3, 2) for step in (1, 2.5, 5)]
_TICK_SECONDS = [round(step * 10.0**power, 9) for power in range(-8, -1) for step in (1, 3)]
_DEAD_LETTERS = ("future", "oversized", "refused", "unreadable")


class Metrics(Observer, Collector):
    """Measures a process that runs ``loops``, and passes on what ``shown`` should show.

    The process is as healthy as the first of its loops.
    """

    def __init__(
        self,
        loops: Sequence[str],
        shown: Observer | None = None,
        watch: Sequence[str] = (),
        sources: Sequence[Source] = (),
    ) -> None:
        super().__init__()
        self._main_loop, self._shown, self._sources = loops[0], shown or Observer(), sources
        self._symbols, self._checkpointed_at = SymbolMetrics(watch), time.monotonic()
        self.health, self.registry = Health(), CollectorRegistry()
        ProcessCollector(registry=self.registry)
        self.registry.register(self._symbols)
        self.registry.register(self)

        def registry(loop: str) -> CollectorRegistry | None:
            return self.registry if loop in loops else None

        self._lag = Gauge(
            "tickwise_lag_messages",
            "Messages that wait for a loop.",
            ["loop"],
            registry=self.registry,
        )
        self._outages = Counter(
            "tickwise_outages",
            "Failed attempts to reach Kafka or the store.",
            registry=self.registry,
        )
        self._sent = Counter(
            "tickwise_ticks_sent", "Ticks that Kafka has confirmed.", registry=registry("streamer")
        )
        self._learned = Counter(
            "tickwise_ticks_learned",
            "Ticks that have been through a learner, rejected ones too.",
            registry=registry("learner"),
        )
        self._tick_seconds = Histogram(
            "tickwise_tick_seconds",
            "The time to learn a tick, as the mean of each batch.",
            buckets=_TICK_SECONDS,
            registry=registry("learner"),
        )
        Gauge(
            "tickwise_checkpoint_age_seconds",
            "Time since the last checkpoint, or since the start.",
            registry=registry("learner"),
        ).set_function(lambda: time.monotonic() - self._checkpointed_at)
        self._chains = Counter(
            "tickwise_chains", "Chains published, refreshed ones too.", registry=registry("pricer")
        )
        self._pricing_seconds = Histogram(
            "tickwise_pricing_seconds",
            "The time to price a chain in full.",
            buckets=_SECONDS,
            registry=registry("pricer"),
        )
        self._latency = Histogram(
            "tickwise_tick_to_estimate_seconds",
            "From a tick's arrival on the bus to the first estimates that name it.",
            buckets=_SECONDS,
            registry=registry("pricer"),
        )

    def collect(self) -> Iterator[Metric]:
        letters = CounterMetricFamily(
            "tickwise_dead_letters", "Messages that a learner refused.", labels=["reason"]
        )
        for reason, count in (dict.fromkeys(_DEAD_LETTERS, 0) | dict(self.dead_letters)).items():
            letters.add_metric([reason], count)
        yield letters
        if self._sources:
            counts = sum((Tally(dict(each.counts)) for each in self._sources), Tally[str]())
            yield CounterMetricFamily(
                "tickwise_feed_reconnects", "Connections to feeds lost.", counts["reconnections"]
            )
            yield CounterMetricFamily(
                "tickwise_feed_missed_trades", "Trades that never came.", max(0, counts["missed"])
            )

    def notice(self, text: str) -> None:
        self._shown.notice(text)

    def warning(self, text: str) -> None:
        self._shown.warning(text)

    def assigned(self, role: str, partitions: frozenset[int]) -> None:
        self._shown.assigned(role, partitions)

    def released(self, symbols: Iterable[str]) -> None:
        self._symbols.release(symbols)

    def stepped(self, loop: str, lag: int) -> None:
        if loop == self._main_loop:
            self.health.tried(True)
        self._lag.labels(loop).set(lag)

    def outage(self) -> None:
        self.health.tried(False)
        self._outages.inc()
        # Its partitions go to others, or come back with the next assignment.
        self._symbols.release([*self._symbols.statuses, *self._symbols.chains])

    def sent(self, ticks: int) -> None:
        self._sent.inc(ticks)

    def learned(self, ticks: Ticks, seconds: float) -> None:
        self._learned.inc(len(ticks))
        self._tick_seconds.observe(seconds / len(ticks))
        self._shown.learned(ticks, seconds)

    def checkpointed(self) -> None:
        self._checkpointed_at = time.monotonic()

    def status(self, status: Status) -> None:
        self._symbols.statuses[status.symbol] = status
        self._shown.status(status)

    def priced(self, seconds: float) -> None:
        self._pricing_seconds.observe(seconds)

    def answered(self, seconds: float) -> None:
        self._latency.observe(seconds)

    def chain(self, chain: Chain) -> None:
        self._chains.inc()
        self._symbols.take(chain)
        self._shown.chain(chain)
