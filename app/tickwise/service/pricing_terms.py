"""The pricers' settings, which live on a compacted topic so that every pricer has the same."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any

import msgspec

from tickwise.service.changes import Change, decode_change
from tickwise.service.decoding import readable, waiting
from tickwise.service.observer import Observer
from tickwise.service.topics import PRICING
from tickwise_infra.bus import Bus
from tickwise_pricer.settings import PricerSettings
from tickwise_streamer.errors import InputError
from tickwise_streamer.source import Source

MEASURES = {"default": "risk-neutral", "dissertation": "physical"}
"""The measure that each of the learner's presets prices under."""

_PRIORITY = {"source": 0, "flags": 1, "set": 2}


class PricingTerms:
    """What was set overrules a pricer's flags, which overrule a simulator's own rate."""

    def __init__(self, bus: Bus, observer: Observer) -> None:
        self._bus, self._observer = bus, observer
        self._changes: defaultdict[str | None, dict[str, tuple[int, Change]]] = defaultdict(dict)
        self._reader = bus.reader(PRICING)
        self._reader.seek(bus.layout(PRICING).starts)

    def read(self) -> list[Change]:
        """Catch up with the topic, and return what is new."""
        news = []
        for message, change in readable(waiting(self._reader), _decode, self._observer):
            self._changes[change.symbol][_key(change)] = message.offset + 1, change
            news.append(change)
        return news

    def of(self, symbol: str) -> tuple[int, PricerSettings]:
        """A symbol's settings, and their revision."""
        entries = [*self._changes[None].values(), *self._changes[symbol].values()]
        entries.sort(key=lambda entry: (_PRIORITY[entry[1].origin], entry[0]))
        values = {name: value for _, change in entries for name, value in change.values.items()}
        return max((revision for revision, _ in entries), default=0), pricer_settings(values)

    def offer(self, *offered: Change) -> None:
        """Send the changes that are not in force, so that a restart does not price all again."""
        self.read()
        for change in offered:
            _, standing = self._changes[change.symbol].get(_key(change), (0, None))
            values = msgspec.json.decode(msgspec.json.encode(change.values))
            if values and not (standing and standing.values == values):
                send_pricing_change(self._bus, change)
        self._bus.flush()


def market_of(sources: Iterable[Source]) -> Iterator[Change]:
    """The rates and yields that simulators supply."""
    for source in sources:
        market = {"rate": source.rate, "dividend_yield": source.dividend_yield}
        values = {name: value for name, value in market.items() if value is not None}
        for symbol in source.symbols:
            yield Change(symbol=symbol, origin="source", values=values)


def send_pricing_change(bus: Bus, change: Change) -> None:
    bus.send(PRICING, _key(change), msgspec.json.encode(change))


def pricer_settings(values: dict[str, Any]) -> PricerSettings:
    try:
        return msgspec.convert(values, PricerSettings)
    except msgspec.ValidationError as error:
        raise InputError(f"Bad pricer setting: {str(error).rstrip('.')}.") from error


def _decode(data: bytes) -> Change:
    change = decode_change(data)
    pricer_settings(change.values)
    return change


def _key(change: Change) -> str:
    """Compaction drops a change only for a later one that overrules all of it."""
    names = sorted(change.values) if change.origin == "set" else []
    return " ".join([change.origin, ",".join(names), change.symbol or ""])
