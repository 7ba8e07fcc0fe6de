"""Damages valid messages at random, and gives them to a learner and a pricer in this process."""

import copy
import json
import random

import msgspec
import numpy as np

from quoting import make_quotes
from services import FIRST_CLOSE
from tickwise.service.archive import Archive
from tickwise.service.changes import Change
from tickwise.service.feed import send_ticks
from tickwise.service.learner import Learner
from tickwise.service.observer import Observer
from tickwise.service.pricer import Pricer
from tickwise.service.pricing_terms import send_pricing_change
from tickwise.service.settings import RunnerSettings, StoreSettings
from tickwise.service.topics import CHANGE, FORECASTS, PRICING, QUOTES, TICKS, topics
from tickwise_infra.memory_bus import MemoryBus
from tickwise_infra.stores import open_store
from tickwise_learner.packing import pack
from tickwise_learner.settings import LearnerSettings
from tickwise_pricer.contracts import Contract, Dividend, Event
from tickwise_pricer.premium import Premium
from tickwise_pricer.settings import PricerSettings
from tickwise_streamer.clock import DAY, iso
from tickwise_streamer.ticks import Ticks

SYMBOL = "A"
TERMS = PricerSettings(
    rate=0.04,
    tolerance=1,
    seconds=0.01,
    threads=1,
    period=0,
    contracts=(Contract("put", 100, 0.1),),
)
AWKWARD = [
    *(None, True, False, [], {}, [[]], {"": {}}, {"self": 1}),
    *(0, 1, -1, 2, 7, 99, 2**31, 2**63, -(2**63), 10**400),
    *(0.5, -0.5, 1e-9, 5e-324, 1e9, 1e308, -1e308),
    *("", " ", "\0", "é" * 300, "nan", "put", "24/7", "XLON", "ks", "dissertation"),
    *("0001-01-01", "1950-01-01", "1951-13-01", "2262-04-12", "9999-12-31T23:59:59-23:59"),
]


class Pipeline(Observer):
    """One symbol that has learned enough to be priced. It observes its own loops."""

    def __init__(self, store=None):
        super().__init__()
        self.bus, self.warnings, self.latest = MemoryBus(topics()), [], None
        self.archive = Archive(open_store(store), "run", StoreSettings())
        self.learner = Learner(self.bus, self.archive, {}, RunnerSettings(publish_seconds=0), self)
        self.pricer = Pricer(self.bus, self.archive, self)
        self._time, self._shocks = FIRST_CLOSE.astype("M8[ns]").item(), np.random.default_rng(0)
        self.restore_terms()
        assert self.prices_next_tick(days=100)

    def warning(self, text):
        self.warnings.append(text)

    def chain(self, chain):
        self.latest = chain

    def restore_terms(self):
        send_pricing_change(self.bus, Change(values=msgspec.to_builtins(TERMS)))

    def give(self, topic, value, kind=""):
        self.bus.send(topic, SYMBOL, value, kind)
        self.step()

    def step(self):
        self.learner.step(0)
        while self.learner.behind():
            self.learner.step(0)
        self.learner.finish()
        self.pricer.step(0)

    def prices_next_tick(self, days=1):
        times = self._time + DAY * np.arange(1, days + 1)
        prices = 100 + self._shocks.normal(0, 0.5, days)
        send_ticks(self.bus, Ticks(SYMBOL, times, np.zeros(days, np.int64), prices))
        self.step()
        self._time = times[-1]
        return bool(self.latest and self.latest.time == self._time)

    def damaged(self, topic, chance):
        """A message for the topic that is nearly right, and its kind."""
        if topic == FORECASTS:
            forecast = pack(self.learner.ensemble(SYMBOL).forecast())
            return _scrambled(forecast, chance), str(chance.choice(AWKWARD)) * 20
        today = iso(int(self._time))[:10]
        if topic == QUOTES:
            valid = make_quotes(today, 100.0, symbol=SYMBOL)
        else:
            settings = msgspec.to_builtins(LearnerSettings() if topic == TICKS else _terms(today))
            values = dict(chance.sample(sorted(settings.items()), 3))
            valid = Change(id=1, symbol=chance.choice([None, SYMBOL]), values=values)
        tree = json.loads(msgspec.json.encode(valid))
        for _ in range(chance.choice([1, 1, 2, 5])):
            _mutate(tree, chance)
        data = json.dumps(tree).encode()
        return _scrambled(data, chance) if chance.random() < 0.1 else data, CHANGE * (
            topic == TICKS
        )


def fuzz(topic, messages, seed):
    """No message may raise, or stop the symbol from being priced at its next tick."""
    chance, pipeline = random.Random(seed), Pipeline()
    for _ in range(messages):
        value, kind = pipeline.damaged(topic, chance)
        pipeline.give(topic, value, kind)
        if topic == PRICING:  # Valid terms may have no price, as with an as_of in the past.
            pipeline.restore_terms()
        assert pipeline.prices_next_tick(), (value[:2000], pipeline.warnings[-2:])
    return pipeline


def _terms(today):
    return msgspec.structs.replace(
        TERMS,
        dividend_yield={"0.5": 0.01, "1": 0.02},
        premium=Premium(),
        dividends=(Dividend("1955-01-03", 1),),
        events=(Event(today, 0.05),),
    )


def _mutate(tree, chance):
    """Replace, rename or remove one node, more often a deep one."""
    key = chance.choice(list(tree) if isinstance(tree, dict) else range(len(tree)))
    if isinstance(tree, dict) and chance.random() < 0.6:
        key = max(tree, key=lambda name: isinstance(tree[name], dict)) if len(tree) > 3 else key
    node, awkward = tree[key], copy.deepcopy(chance.choice(AWKWARD))
    if isinstance(node, dict | list) and node and chance.random() < 0.85:
        _mutate(node, chance)
    elif chance.random() < 0.8 or len(tree) == 1:
        tree[key] = awkward
    else:
        del tree[key]
        if isinstance(tree, dict):
            tree[str(awkward)] = node


def _scrambled(data, chance):
    at = chance.randrange(len(data))
    return (
        data[:at] + chance.randbytes(chance.randrange(3)) + data[at + chance.choice([1, 1, 999]) :]
    )
