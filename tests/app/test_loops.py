"""The service's loops, on the in-memory bus."""

import gc
import threading
import time
import weakref
from datetime import date

import msgspec
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tickwise.service.newest import Newest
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
from tickwise_streamer.ticks import Ticks


@given(st.lists(st.lists(st.tuples(st.integers(0, 4), st.integers(0, 3)), min_size=1)))
def test_a_tick_is_new_if_it_is_after_all_before_it(batches):
    newest, seen = Newest(), []
    for batch in batches:
        time, rank = np.array(batch).T
        new = newest.advance(Ticks("A", time, rank, np.arange(len(batch))))
        earlier = [[*seen, *batch[:row]] for row in range(len(batch))]
        expected = [row for row, tick in enumerate(batch) if all(tick > x for x in earlier[row])]
        assert new.price.tolist() == expected
        seen += batch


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
