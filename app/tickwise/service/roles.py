"""The learner and the pricer on Kafka.

After any outage a role drops what it holds and starts as a new process would. So there is one
way to recover, and every start exercises it.
"""

import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from typing import Any, Protocol

from tickwise.service.archive import Archive
from tickwise.service.changes import Change
from tickwise.service.learner import Learner
from tickwise.service.observer import Observer
from tickwise.service.outages import Outages
from tickwise.service.pricer import Pricer
from tickwise.service.pricing_terms import PricingTerms
from tickwise.service.quotes import send_quotes
from tickwise.service.router import Router
from tickwise.service.settings import CLUSTER_RUN, BusSettings, RunnerSettings, StoreSettings
from tickwise.service.topics import connect
from tickwise_infra.bus import Bus
from tickwise_infra.errors import Unavailable
from tickwise_infra.kafka_config import client_config
from tickwise_infra.stores import open_store
from tickwise_pricer.quotes.chain import Quotes

_POLL_SECONDS = 0.1


class Loop(Protocol):
    def step(self, timeout: float) -> None: ...

    def finish(self) -> None: ...


class Roles:
    def __init__(
        self, bus: BusSettings, store: StoreSettings, observer: Observer, stop: threading.Event
    ) -> None:
        self._bus, self._store, self._observer, self._stop = bus, store, observer, stop
        # Bad settings are refused before the role says that it has begun. An outage can wait.
        client_config(bus.kafka, bus.kafka_options)
        with suppress(Unavailable):
            open_store(store.store).close()

    def learner(self, flags: dict[str, Any], settings: RunnerSettings) -> None:
        def learner(bus: Bus, archive: Archive) -> Loop:
            return Learner(bus, archive, flags, settings, self._observer)

        def router(bus: Bus, _: Archive) -> Loop:
            return Router(bus, self._observer)

        with ThreadPoolExecutor(1) as pool:
            routing = pool.submit(self.serve, router, None)
            self.serve(learner, self._store.store)
            routing.result()

    def pricer(self, flags: dict[str, Any], quotes: Sequence[Quotes] = ()) -> None:
        unsent = [Change(origin="flags", values=flags)]

        def pricer(bus: Bus, archive: Archive) -> Loop:
            # Only once: an outage must not undo the flags of a pricer that started later.
            if unsent:
                PricingTerms(bus, self._observer).offer(*unsent)
                send_quotes(bus, quotes)
                unsent.clear()
            return Pricer(bus, archive, self._observer)

        self.serve(pricer, self._store.store)

    def serve(self, start: Callable[[Bus, Archive], Loop], address: str | None) -> None:
        outages = Outages(self._observer)

        def work() -> None:
            with closing(open_store(address)) as store, closing(connect(self._bus)) as bus:
                loop = start(bus, Archive(store, self._bus.run or CLUSTER_RUN, self._store))
                outages.over()
                while not self._stop.is_set():
                    loop.step(_POLL_SECONDS)
                loop.finish()

        try:
            outages.outlast(work, self._stop)
        finally:
            self._stop.set()
