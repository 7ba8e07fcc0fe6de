"""The whole pipeline in one process: the cluster's own loops, on the in-memory bus."""

import sys
import threading
from collections import Counter, deque
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any

from msgspec.structs import replace

from tickwise.service.archive import Archive
from tickwise.service.changes import Change
from tickwise.service.feed import as_they_come, kind_of, pieces, with_history
from tickwise.service.learner import Learner
from tickwise.service.observer import Observer, set_aside
from tickwise.service.pace import Pace
from tickwise.service.pricer import Pricer
from tickwise.service.pricing_terms import PricingTerms, market_of
from tickwise.service.quotes import send_quotes
from tickwise.service.settings import RunnerSettings
from tickwise.service.topics import ANY_DATE, TICKS, topics
from tickwise_infra.memory_bus import MemoryBus
from tickwise_learner.status import Status
from tickwise_pricer.quotes.chain import Quotes
from tickwise_streamer.errors import InputError
from tickwise_streamer.source import Source
from tickwise_streamer.ticks import Ticks

_FIRST_GAP = 2000


class Embedded:
    """Replays go first, in order and on one thread, so that their output can be repeated.

    They price a symbol every ``price_every`` of its ticks. By default the gap doubles with each
    pricing, so that a long replay spends its time on learning.
    """

    def __init__(
        self,
        archive: Archive,
        learner_flags: dict[str, Any],
        pricer_flags: dict[str, Any],
        settings: RunnerSettings,
        observer: Observer,
        stop: threading.Event,
        *,
        price_every: int | None = None,
        quotes: Sequence[Quotes] = (),
    ) -> None:
        self._quotes = quotes
        self.bus, self._observer, self._stop = MemoryBus(topics()), observer, stop
        # Encoding ticks would cost more than learning them, so an empty message stands for each
        # batch, and keeps its place among the changes of settings.
        self._batches: deque[Ticks] = deque()
        self._learner = Learner(
            self.bus,
            archive,
            learner_flags,
            settings,
            observer,
            lambda _: [self._batches.popleft()],
        )
        self._pricer = Pricer(self.bus, archive, observer)
        self._terms = PricingTerms(self.bus, observer)
        self._terms.offer(Change(origin="flags", values=pricer_flags))
        self._growth = 1 if price_every else 2
        # These are stated for the end of a replay, and mean nothing along the way.
        only_at_end = quotes or pricer_flags.keys() & {"contracts", "as_of", "spot"}
        self._gap = price_every or (sys.maxsize if only_at_end else _FIRST_GAP)
        self._since_pricing: Counter[str] = Counter()
        self._reporting = Pace(0.2)

    def run(self, sources: Sequence[Source], history: Source | None = None) -> None:
        self._terms.offer(*market_of(sources))
        streams = list(zip(sources, with_history(sources, history), strict=True))
        try:
            for source, batches in streams:
                if not source.live:
                    self._replay(batches)
            self._send_quotes(sources)
            if live := [(source, batches) for source, batches in streams if source.live]:
                self._follow(live)
        finally:
            for source in sources:
                source.close()
        self._learner.checkpoint()
        if not self._stop.is_set():
            self._price_last_ticks()

    def _send_quotes(self, sources: Sequence[Source]) -> None:
        """A lone chain belongs to a lone series, which may be named only after its file."""
        symbols = {*self._since_pricing, *(name for each in sources for name in each.symbols)}
        quotes = self._quotes
        if len(symbols) == len(quotes) == 1:
            quotes = [replace(quotes[0], symbol=min(symbols))]
        for chain in quotes:
            if symbols and chain.symbol.casefold() not in map(str.casefold, symbols):
                self._observer.warning(f"There are quotes of {chain.symbol}, but no prices yet.")
        send_quotes(self.bus, quotes)

    def _replay(self, batches: Iterator[Ticks]) -> None:
        for ticks in (piece for batch in batches for piece in pieces(batch)):
            symbol = ticks.symbol
            while len(ticks) and not self._stop.is_set():
                if self._since_pricing[symbol] >= self._gap:
                    self._since_pricing[symbol] = 0
                    self._gap *= self._growth
                    self._learner.checkpoint()
                    with suppress(InputError):  # The last pricing will report what still holds.
                        self._price(symbol)
                count = self._gap - self._since_pricing[symbol]
                self._learn(ticks[:count], ANY_DATE)
                ticks = ticks[count:]
            if self._stop.is_set():
                return
            if self._reporting.due() and (ensemble := self._learner.ensemble(symbol)):
                with self._reporting:
                    self._observer.status(ensemble.status())

    def _follow(self, live: list[tuple[Source, Iterator[Ticks]]]) -> None:
        ended = threading.Event()

        def keep_pricing() -> None:
            while not ended.is_set():
                self._pricer.step(0.1)

        with ThreadPoolExecutor(1) as pool:
            pricing = pool.submit(keep_pricing)
            try:
                for come in as_they_come([batches for _, batches in live]):
                    for number, batch in come:
                        for ticks in pieces(batch):
                            self._learn(ticks, kind_of(live[number][0]))
                        if self._reporting.due():  # A backlog must not hold up the estimates.
                            with self._reporting:
                                self._learner.step(0)
                    self._learner.step(0)
                    if self._stop.is_set() or pricing.done():
                        break
            finally:
                ended.set()
            pricing.result()

    def _learn(self, ticks: Ticks, kind: str) -> None:
        self._batches.append(ticks)
        self.bus.send(TICKS, ticks.symbol, b"", kind)
        self._learner.learn(0)
        while (self._learner.paused or self._learner.behind()) and not self._stop.is_set():
            self._learner.learn(0)
        self._since_pricing[ticks.symbol] += len(ticks)

    def _price(self, symbol: str) -> None:
        self._learner.publish(symbol)
        self._pricer.read(0)
        if self._pricer.is_waiting(symbol):
            self._pricer.price(symbol)

    def _price_last_ticks(self) -> None:
        unready = []
        for symbol in self._since_pricing:
            if self._stop.is_set():
                return
            self._price(symbol)
            ensemble = self._learner.ensemble(symbol)
            if ensemble and not (status := ensemble.status()).ready:
                unready.append(status)
        if len(unready) == len(self._since_pricing):
            if not unready:
                raise InputError("The source ended without a tick.")
            raise InputError(f"{_too_few(unready[0])} {set_aside(unready[0])}".rstrip())
        for status in unready:
            self._observer.warning(_too_few(status))


def _too_few(status: Status) -> str:
    return (
        f"{status.symbol} has too few returns to price: {status.steps:,}, and "
        f"{status.steps_needed:,} are needed. Give a longer source, or --history."
    )
