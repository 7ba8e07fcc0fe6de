"""What the API knows: each symbol's latest status, forecast and chain, as read from the bus."""

import threading
import time
from collections import deque
from dataclasses import dataclass, field
from typing import Any

import msgspec

from tickwise.service.decoding import decode_status, readable
from tickwise.service.observer import Observer
from tickwise.service.pricing_terms import PricingTerms
from tickwise.service.quotes import LatestQuotes
from tickwise.service.subscription import rank_of
from tickwise.service.topics import ESTIMATES, FORECASTS, STATUSES
from tickwise.web.fan import Fan
from tickwise_infra.bus import Bus
from tickwise_infra.http.broadcast import Broadcast
from tickwise_infra.http.endpoints import Refusal
from tickwise_learner.forecast import Forecast
from tickwise_learner.packing import unpack
from tickwise_learner.status import Status
from tickwise_pricer.estimates import Chain, decode, encode
from tickwise_pricer.service import SymbolPricer
from tickwise_streamer.clock import MINUTE
from tickwise_streamer.ticks import Ticks

TRAIL_POINTS = 240
_REMEMBERED_CHANGES = 1000

Points = deque[tuple[int, float]]
"""Times and prices."""


@dataclass
class Listing:
    symbol: str
    status: Status | None = None
    chain: Chain | None = None
    priced_at: int = 0
    """When the chain reached the bus, in nanoseconds since 1970."""
    packed: bytes = b""
    """The forecast, which is unpacked only for those who ask."""
    trail: Points = field(default_factory=lambda: deque(maxlen=TRAIL_POINTS))
    unpublished: Points = field(default_factory=lambda: deque(maxlen=TRAIL_POINTS))
    """Ticks since the status, where the learner is in this process."""
    fan: tuple[float, Fan] | None = None
    """When it was last drawn, and as what."""

    @property
    def estimate_age(self) -> float | None:
        return max(0, time.time_ns() - self.priced_at) / 1e9 if self.chain else None

    def extend_trail(self, status: Status) -> None:
        """A replay races ahead between two statuses, so its own ticks fill the gap."""
        points = []
        while self.unpublished and self.unpublished[0][0] <= status.time:
            points.append(self.unpublished.popleft())
        racing = not self.trail or status.time - self.trail[-1][0] > MINUTE
        for point in [*(points[:-1] if racing else []), (status.time, status.spot)]:
            if status.time and (not self.trail or point[0] > self.trail[-1][0]):
                self.trail.append(point)

    def forecast(self) -> Forecast:
        if not self.packed:
            raise Refusal(409, f"{self.symbol} is warming up. Try again once it is ready.")
        return unpack(self.packed, Forecast)


class Board:
    def __init__(self) -> None:
        self.events = Broadcast()
        self.listings: dict[str, Listing] = {}
        self.terms: PricingTerms
        self.quotes: LatestQuotes
        """These two come with a reader, and so before any forecast."""
        self.lock = threading.Condition()
        """For the terms and the trails."""
        self._changes_read: deque[int] = deque(maxlen=_REMEMBERED_CHANGES)

    def find(self, symbol: str | None) -> Listing:
        """The symbol's listing. It need not be named if it is the only one."""
        if symbol is None and len(self.listings) == 1:
            [symbol] = self.listings
        if symbol not in self.listings:
            problem = "Name a symbol" if symbol is None else "There is no such symbol"
            raise Refusal(404, f"{problem}. /symbols lists the {len(self.listings):,} there are.")
        return self.listings[symbol]

    def chosen(self, symbol: str | None) -> list[Listing]:
        return [self.find(symbol)] if symbol else [e for _, e in sorted(self.listings.items())]

    def pricer(self, forecast: Forecast, changes: dict[str, Any]) -> SymbolPricer:
        """One like the symbol's own, with its settings and its quotes, but for ``changes``."""
        with self.lock:
            _, settings = self.terms.of(forecast.symbol)
        _, quoted = self.quotes.of(forecast, settings)
        return SymbolPricer(msgspec.structs.replace(settings, **changes), quoted)

    def read_terms(self) -> None:
        with self.lock:
            self._changes_read.extend(change.id for change in self.terms.read())
            self.lock.notify_all()

    def await_terms(self, change: int, seconds: float) -> None:
        """The pricers may have a change before the board does, whose own pricings must have it."""
        with self.lock:
            if not self.lock.wait_for(lambda: change in self._changes_read, seconds):
                raise Refusal(503, "The pricers have the change, but this server is behind them.")

    def take_ticks(self, ticks: Ticks) -> None:
        times, prices = ticks.time[-TRAIL_POINTS:].tolist(), ticks.price[-TRAIL_POINTS:].tolist()
        with self.lock:
            self._listing(ticks.symbol).unpublished.extend(zip(times, prices, strict=True))

    def take_forecast(self, symbol: str, packed: bytes) -> None:
        self._listing(symbol).packed = packed

    def take_status(self, status: Status) -> None:
        listing = self._listing(status.symbol)
        if not listing.status or listing.status.revision < status.revision:
            listing.status = status
            with self.lock:
                listing.extend_trail(status)
            self.events.publish("status", status.symbol, msgspec.json.encode(status))

    def take_chain(self, chain: Chain, arrival: int) -> None:
        listing = self._listing(chain.symbol)
        if not listing.chain or rank_of(listing.chain) < rank_of(chain):
            listing.chain, listing.priced_at = chain, arrival
            self.events.publish("chain", chain.symbol, encode(chain))

    def _listing(self, symbol: str) -> Listing:
        return self.listings.get(symbol) or self.listings.setdefault(symbol, Listing(symbol))


class BoardReader:
    """The loop that keeps a board current."""

    def __init__(self, board: Board, bus: Bus, observer: Observer) -> None:
        self._board, self._observer = board, observer
        board.terms, board.quotes = PricingTerms(bus, observer), LatestQuotes(bus, observer)
        self._readers = {topic: bus.reader(topic) for topic in (ESTIMATES, FORECASTS, STATUSES)}
        for topic, reader in self._readers.items():
            reader.seek(bus.layout(topic).starts)

    def step(self, timeout: float) -> None:
        board, readers, observer = self._board, self._readers, self._observer
        for message, chain in readable(readers[ESTIMATES].poll(timeout), decode, observer):
            board.take_chain(chain, message.arrival)
        for message in readers[FORECASTS].poll(0):
            board.take_forecast(message.key, message.value)
        for _, status in readable(readers[STATUSES].poll(0), decode_status, observer):
            board.take_status(status)
        board.read_terms()
        board.quotes.read()
        observer.stepped("server", sum(each.lag() for each in readers.values()))

    def finish(self) -> None:
        """It has sent nothing."""
