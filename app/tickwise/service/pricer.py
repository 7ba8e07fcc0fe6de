"""The pricer's loop: forecasts in, estimates out. It keeps no checkpoint."""

import math
import re
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import msgspec

from tickwise.service.archive import Archive
from tickwise.service.changes import Answer
from tickwise.service.decoding import readable
from tickwise.service.observer import Observer, describe
from tickwise.service.pricing_terms import PricingTerms
from tickwise.service.quotes import LatestQuotes
from tickwise.service.topics import ANSWERS, ESTIMATES, FORECASTS
from tickwise_infra.bus import Bus, Message
from tickwise_infra.errors import Unavailable
from tickwise_learner.forecast import Forecast
from tickwise_learner.packing import unpack
from tickwise_pricer.estimates import Chain, encode
from tickwise_pricer.service import SymbolPricer


@dataclass
class _Book:
    """One symbol's newest forecast, and how its last full pricing went."""

    forecast: Forecast
    pricer: SymbolPricer | None = None
    settings_revision: int = 0
    due: float = -math.inf
    problem: str = ""
    arrival: int | None = None
    """When the forecast's tick reached the bus, until it has estimates."""


class Pricer:
    def __init__(self, bus: Bus, archive: Archive, observer: Observer) -> None:
        self._bus, self._archive, self._observer = bus, archive, observer
        self._terms = PricingTerms(bus, observer)
        self._quotes = LatestQuotes(bus, observer)
        self._reader = bus.reader(FORECASTS)
        self._member = bus.join(FORECASTS, "pricers")
        self._offsets: dict[int, int] = {}
        self._books: dict[str, _Book] = {}
        self._waiting: dict[str, _Book] = {}
        """The symbols that lack a full pricing, those that have waited longest first."""

    def step(self, timeout: float) -> None:
        """Price in full the symbol that has waited longest, and refresh the others that moved."""
        soonest = min((book.due for book in self._waiting.values()), default=math.inf)
        moved = self.read(max(0, min(timeout, soonest - time.monotonic())))
        if self._reader.lag():
            return
        now = time.monotonic()
        chosen = next((name for name, book in self._waiting.items() if book.due <= now), None)
        for symbol in moved - {chosen}:
            self._attempt(self._refresh, symbol)
        if chosen:
            self._attempt(self.price, chosen)
        self._bus.flush()

    def read(self, timeout: float) -> set[str]:
        """Take in new settings and forecasts. Returns the symbols that have moved."""
        self._follow_group()
        messages = self._reader.poll(timeout)
        if not timeout:
            # The first poll gave what was fetched before the last pricing began.
            messages += self._reader.poll(0.002)
        self._follow_terms()
        self._observer.stepped("pricer", self._reader.lag())
        self._offsets.update({message.partition: message.offset + 1 for message in messages})
        self._member.commit(self._offsets)
        forecasts = readable(messages, partial(unpack, kind=Forecast), self._observer)
        return {forecast.symbol for message, forecast in forecasts if self._take(forecast, message)}

    def is_waiting(self, symbol: str) -> bool:
        return symbol in self._waiting

    def price(self, symbol: str) -> None:
        book = self._waiting.pop(symbol)
        revision, settings = self._terms.of(symbol)
        quotes_revision, quoted = self._quotes.of(book.forecast, settings)
        book.settings_revision = revision + quotes_revision
        book.due, book.pricer = time.monotonic() + settings.period, None
        # A new pricer each time, so that the chain depends on nothing but what it names.
        pricer, began = SymbolPricer(settings, quoted), time.perf_counter()
        chain = self._publish(book, pricer.price(book.forecast))
        self._observer.priced(time.perf_counter() - began)
        book.pricer, book.problem = pricer, ""
        self._archive.keep_chain(chain, settings)

    def finish(self) -> None:
        self._bus.flush()

    def _refresh(self, symbol: str) -> None:
        book = self._books[symbol]
        if book.pricer and (chain := book.pricer.refresh(book.forecast)):
            self._publish(book, chain)

    def _publish(self, book: _Book, chain: Chain) -> Chain:
        chain = msgspec.structs.replace(chain, settings_revision=book.settings_revision)
        self._bus.send(ESTIMATES, chain.symbol, encode(chain))
        if book.arrival:
            self._observer.answered(max(0, time.time_ns() - book.arrival) / 1e9)
            book.arrival = None
        self._observer.chain(chain)
        return chain

    def _attempt(self, action: Callable[[str], None], symbol: str) -> None:
        try:
            action(symbol)
        except (Unavailable, OSError):
            raise
        except Exception as error:  # Whatever stops one symbol's pricing, the others go on.
            book = self._books[symbol]
            problem = describe(error)
            if problem != book.problem:
                self._observer.warning(f"{symbol} has no price: {problem}")
            book.problem = problem

    def _take(self, forecast: Forecast, message: Message) -> bool:
        """False if it is from a learner that is repeating another's work."""
        book = self._books.get(forecast.symbol)
        if book and (book.forecast.time, book.forecast.revision) >= (
            forecast.time,
            forecast.revision,
        ):
            return False
        book = self._books.setdefault(forecast.symbol, _Book(forecast))
        book.forecast = forecast
        book.arrival = int(message.kind) if re.fullmatch("[0-9]{19}", message.kind) else None
        self._waiting.setdefault(forecast.symbol, book)
        return True

    def _follow_terms(self) -> None:
        if quoted := self._quotes.read():
            for symbol, book in self._books.items():
                if symbol.casefold() in quoted:
                    self._waiting.setdefault(symbol, book)
        for change in self._terms.read():
            for symbol, book in self._books.items():
                if change.symbol in (None, symbol):
                    book.due, book.pricer = -math.inf, None
                    self._waiting.setdefault(symbol, book)
            if change.origin != "source":
                self._archive.keep_change("pricer", change)
            if change.origin == "set":
                self._bus.send(ANSWERS, "", msgspec.json.encode(Answer(id=change.id)))

    def _follow_group(self) -> None:
        numbers = self._member.partitions()
        if numbers == self._offsets.keys():
            return
        starts = self._bus.layout(FORECASTS).starts
        self._offsets = {number: self._offsets.get(number, starts[number]) for number in numbers}
        self._reader.seek(self._offsets)
        for symbol in list(self._books):
            if self._bus.partition_of(FORECASTS, symbol) not in numbers:
                del self._books[symbol]
                self._waiting.pop(symbol, None)
                self._observer.released([symbol])
        self._observer.assigned("pricer", numbers)
