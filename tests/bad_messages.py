"""Bad messages of many kinds, for every topic that is read, and what must become of each."""

import json
from typing import NamedTuple

from tickwise.service.topics import (
    CHANGE,
    ESTIMATES,
    FORECASTS,
    INBOX,
    PRICING,
    QUOTES,
    STATUSES,
    TICKS,
)

JUNK = [
    b"",
    b"\xff\x00{",
    b'{"symbol": "\xff"}',
    b'{"symbol": "A", "time": 17',
    b'{"version": 99, "format": 99}',
    b'{"x": ' + b"[" * 20_000,
]


class Bad(NamedTuple):
    topic: str
    value: bytes
    fate: str
    """A dead letter's reason; or a change is "declined"; or its reader logs it as "ignored"."""
    kind: str = ""


def bad_messages(symbol, change_id):
    """Those that name a symbol aim at ``symbol``, and must leave it as it was."""

    def tick(**fields):
        return _json(**{"symbol": symbol, "time": "2001-01-01", "price": 1} | fields)

    def change(number=0, **fields):
        return _json(**{"id": change_id + number, "symbol": symbol, "values": {}} | fields)

    def quotes(**fields):
        return _json(**{"symbol": symbol, "time": "2001-01-01", "quotes": {}} | fields)

    ticks = [tick(price="nan"), tick(time="noon"), tick(symbol="\0"), tick(time=[1, 2], price=[1])]
    changes = [change(format=2), change(id=-1), change(symbol=""), change(sybmol="A")]
    learner_values = [
        {"complexity": -1},
        {"arithmetic": True},
        {"objective": "ks +"},
        {"population": 200, "complexity": 600, "layers": 4},
        {"no": 1},
    ]
    pricer_values = [{"rate": "high"}, {"tolerance": 0}, {"as_of": "noon"}, {"contracts": [{}]}]

    for topic in (INBOX, TICKS):
        yield from (Bad(topic, value, "unreadable") for value in JUNK + ticks)
        yield Bad(topic, b" " * 1_000_001, "oversized")
        yield Bad(topic, tick(time="2150-01-01"), "future")
    yield from (Bad(TICKS, value, "unreadable", CHANGE) for value in JUNK + changes)
    for number, values in enumerate(learner_values):
        yield Bad(TICKS, change(number, values=values), "declined", CHANGE)
    ignored = {
        PRICING: changes + [change(values=values) for values in pricer_values],
        QUOTES: [quotes(spot=-1), quotes(quotes={"2002-01-01": [["both", 1, 1, 1]]})],
        FORECASTS: [b"\x92\x01\x80"],
        ESTIMATES: [],
        STATUSES: [],
    }
    for topic, values in ignored.items():
        yield from (Bad(topic, value, "ignored") for value in JUNK + values)


def _json(**fields):
    return json.dumps(fields).encode()
