"""The observer that measures.

The loops only add to plain numbers. Those become metrics when they are scraped.
"""

import time
from collections.abc import Iterable, Iterator, Sequence

from prometheus_client import CollectorRegistry, ProcessCollector
from prometheus_client.core import Metric
from prometheus_client.registry import Collector

from tickwise.service.observer import Observer
from tickwise.service.symbol_metrics import SymbolMetrics, family
from tickwise_infra.health import Health
from tickwise_infra.spread import Spread
from tickwise_learner.status import Status
from tickwise_pricer.estimates import Chain
from tickwise_streamer.source import Source
from tickwise_streamer.ticks import Ticks

_SECONDS = [round(step * 10.0**power, 9) for power in range(-3, 2) for step in (1, 2.5, 5)]
_TICK_SECONDS = [round(step * 10.0**power, 9) for power in range(-8, -1) for step in (1, 3)]
_COUNTS = ("chains", "outages", "ticks_learned", "ticks_sent")
_DEAD_LETTERS = ("future", "oversized", "refused", "unreadable")
_FEED_COUNTS = [
    ("feed_reconnects_total", "reconnections", "Connections to feeds that were lost."),
    ("feed_missed_trades", "missed", "Trades that a feed has numbered, and not delivered."),
]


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
        self._shown, self._sources = shown or Observer(), sources
        self._loops, self._symbols = loops, SymbolMetrics(watch)
        self._counts, self._lags = dict.fromkeys(_COUNTS, 0), dict[str, int]()
        self._checkpointed_at = time.monotonic()
        self._tick_seconds = Spread(_TICK_SECONDS)
        self._pricing_seconds, self._latency = Spread(_SECONDS), Spread(_SECONDS)
        self.health, self.registry = Health(), CollectorRegistry()
        ProcessCollector(registry=self.registry)
        self.registry.register(self._symbols)
        self.registry.register(self)

    def collect(self) -> Iterator[Metric]:
        def counter(name: str, text: str) -> Metric:
            return family(f"{name}_total", text, [({}, self._counts[name])])

        lags = (({"loop": loop}, lag) for loop, lag in self._lags.copy().items())
        yield family("lag_messages", "Messages that wait for a loop.", lags)
        yield counter("outages", "Failed attempts to reach Kafka or the store.")
        if "streamer" in self._loops:
            yield counter("ticks_sent", "Ticks that Kafka has confirmed.")
        if "learner" in self._loops:
            yield counter("ticks_learned", "Ticks that a learner has taken, rejected ones too.")
            yield self._tick_seconds.family("tickwise_tick_seconds", "A batch's mean time a tick.")
            age = time.monotonic() - self._checkpointed_at
            yield family("checkpoint_age_seconds", "Time since the last checkpoint.", [({}, age)])
            letters = (({"reason": why}, self.dead_letters[why]) for why in _DEAD_LETTERS)
            yield family("dead_letters_total", "Messages that a learner refused.", letters)
        if "pricer" in self._loops:
            yield counter("chains", "Chains published, refreshed ones too.")
            yield self._pricing_seconds.family("tickwise_pricing_seconds", "Time of full pricings.")
            yield self._latency.family(
                "tickwise_tick_to_estimate_seconds",
                "From a tick's arrival on the bus to the first estimates that name it.",
            )
        for name, key, text in _FEED_COUNTS if self._sources else []:
            count = sum(source.counts.get(key, 0) for source in self._sources)
            yield family(name, text, [({}, count)])

    def notice(self, text: str) -> None:
        self._shown.notice(text)

    def warning(self, text: str) -> None:
        self._shown.warning(text)

    def assigned(self, role: str, partitions: frozenset[int]) -> None:
        self._shown.assigned(role, partitions)

    def released(self, symbols: Iterable[str]) -> None:
        self._symbols.release(symbols)

    def stepped(self, loop: str, lag: int) -> None:
        if loop == self._loops[0]:
            self.health.tried(True)
        self._lags[loop] = lag

    def outage(self) -> None:
        self.health.tried(False)
        self._counts["outages"] += 1
        # Its partitions go to others, or come back with the next assignment.
        self._symbols.release([*self._symbols.statuses, *self._symbols.chains])

    def sent(self, ticks: int) -> None:
        self._counts["ticks_sent"] += ticks

    def learned(self, ticks: Ticks, seconds: float) -> None:
        count = len(ticks.time)
        self._counts["ticks_learned"] += count
        self._tick_seconds.observe(seconds / count)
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
        self._counts["chains"] += 1
        self._symbols.chains[chain.symbol] = time.monotonic(), chain
        self._shown.chain(chain)
