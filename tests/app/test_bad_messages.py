"""No message may end a loop, block a partition or spoil a symbol."""

import json

import msgspec
import pytest

from bad_messages import bad_messages
from fuzzing import SYMBOL, Pipeline, fuzz
from tickwise.service.changes import Change
from tickwise.service.decoding import waiting
from tickwise.service.router import Router
from tickwise.service.settings import BusSettings
from tickwise.service.subscription import Subscription
from tickwise.service.topics import (
    ANSWERS,
    ANY_DATE,
    CHANGE,
    DEAD_LETTERS,
    FORECASTS,
    INBOX,
    PRICING,
    QUOTES,
    TICKS,
)
from tickwise_learner.packing import pack


def reader_of(pipeline, topic):
    reader = pipeline.bus.reader(topic)
    reader.seek(pipeline.bus.layout(topic).ends)
    return lambda: [json.loads(message.value) for message in waiting(reader)]


def change(**fields):
    return msgspec.json.encode(Change(**fields))


@pytest.mark.parametrize(
    ("topic", "count"), [(TICKS, 40), (PRICING, 40), (FORECASTS, 20), (QUOTES, 3)]
)
def test_damaged_messages_leave_a_symbol_priced(topic, count):
    fuzz(topic, count, seed=0)


def test_each_bad_message_meets_its_fate_and_changes_nothing(monkeypatch):
    pipeline = Pipeline()
    monkeypatch.setattr("tickwise.service.subscription.connect", lambda *_, **__: pipeline.bus)
    router, chains = Router(pipeline.bus, pipeline), Subscription(BusSettings(), (), True, pipeline)
    letters, answers = reader_of(pipeline, DEAD_LETTERS), reader_of(pipeline, ANSWERS)
    before = pipeline.learner.ensemble(SYMBOL).snapshot()
    assert chains.get(0)
    for bad in bad_messages(SYMBOL, change_id=1):
        pipeline.warnings.clear()
        pipeline.give(bad.topic, bad.value, bad.kind)
        router.step(0)
        assert chains.get(0) is None
        fates = [letter["reason"] for letter in letters()]
        fates += ["declined" for answer in answers() if answer["refusal"]]
        fates += ["ignored" for text in pipeline.warnings if f"the message {bad.topic}/0/" in text]
        assert fates == [bad.fate], bad
    assert pipeline.learner.ensemble(SYMBOL).snapshot() == before
    assert pipeline.prices_next_tick()


def test_what_is_said_of_a_huge_message_fits_in_one():
    pipeline = Pipeline()
    letters, answers = reader_of(pipeline, DEAD_LETTERS), reader_of(pipeline, ANSWERS)
    for size in (900_000, 8_000_000):
        pipeline.give(TICKS, change(values={"x" * size: 1}), CHANGE)
        pipeline.give(TICKS, change(origin="x" * size, values={}), CHANGE)
    said = [each["detail"] for each in letters()] + [each["refusal"] for each in answers()]
    assert len(said) == 4
    assert max(map(len, said)) < 1000


def test_a_declined_change_makes_no_symbol(monkeypatch):
    pipeline = Pipeline()
    answers = reader_of(pipeline, ANSWERS)
    pipeline.give(TICKS, change(symbol="NEW", values={"complexity": -1}), CHANGE)
    with monkeypatch.context() as patch:
        patch.setattr(pipeline.bus, "partition_of", lambda *_: 1)
        pipeline.give(TICKS, change(symbol="NEW", values={"complexity": 70}), CHANGE)
    bad_value, wrong_partition = (answer["refusal"] for answer in answers())
    assert "complexity" in bad_value
    assert "not in partition 0" in wrong_partition
    assert pipeline.learner.ensemble("NEW") is None


def test_a_tick_from_the_inbox_cannot_pass_for_a_simulators():
    pipeline = Pipeline()
    pipeline.give(INBOX, b'{"symbol": "A", "time": "2150-01-01", "price": 100}', ANY_DATE)
    Router(pipeline.bus, pipeline).step(0)
    assert pipeline.prices_next_tick()
    assert pipeline.dead_letters == {"future": 1}


def test_a_forecast_with_an_endless_header_is_priced():
    pipeline = Pipeline()
    forecast = pipeline.learner.ensemble(SYMBOL).forecast()
    later = msgspec.structs.replace(forecast.status, revision=999)
    pipeline.give(FORECASTS, pack(msgspec.structs.replace(forecast, status=later)), "9" * 5000)
    assert pipeline.latest.revision == 999
