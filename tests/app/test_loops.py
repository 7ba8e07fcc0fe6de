"""The service's loops, on the in-memory bus."""

import gc
import threading
import time
import weakref
from datetime import date

import msgspec
import pytest

from tickwise.service.observer import Observer
from tickwise.service.outages import Outages
from tickwise.service.pricing_terms import PricingTerms
from tickwise.service.steering import steer
from tickwise.service.topics import STATUSES, topics
from tickwise_infra.errors import InfraError, Unavailable
from tickwise_infra.memory_bus import MemoryBus
from tickwise_learner.ensemble import Ensemble
from tickwise_pricer.contracts import Contract
from tickwise_streamer.clock import DAY


def test_a_failed_attempt_is_freed_without_the_collector():
    attempts = []

    class Loop:
        def step(self):
            self.failure = Unavailable("Down.")  # As a group's member keeps its own.
            raise self.failure

    def work():
        if not attempts:
            attempts.append(weakref.ref(loop := Loop()))
            loop.step()

    gc.disable()
    try:
        Outages(Observer()).outlast(work, threading.Event())
        assert attempts[0]() is None
    finally:
        gc.enable()


@pytest.mark.parametrize(("days_ago", "dated"), [(1, True), (30, False), (None, False)])
def test_contracts_set_on_a_live_run_are_listed_today(days_ago, dated):
    bus = MemoryBus(topics())
    if days_ago:
        status = msgspec.structs.replace(Ensemble().status(), time=time.time_ns() - days_ago * DAY)
        bus.send(STATUSES, "A", msgspec.json.encode(status))
    contracts = Contract("put", 90, 1), Contract("put", 90, 1, listed="2020-01-02")
    with pytest.raises(InfraError, match="No answer"):
        steer(bus, None, {}, {"contracts": contracts}, timeout=0)
    terms = PricingTerms(bus, Observer())
    terms.read()
    new, old = terms.of("A")[1].contracts
    assert old.listed == "2020-01-02"
    assert bool(new.listed) == dated
    assert not dated or abs((date.fromisoformat(new.listed) - date.today()).days) <= 1
