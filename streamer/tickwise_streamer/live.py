"""A venue's WebSocket feed as a source that outlasts its connections."""

import logging
import random
import time
from collections import Counter, defaultdict
from collections.abc import Iterator
from importlib import import_module

import msgspec
import numpy as np
from websockets.exceptions import InvalidStatus, InvalidURI, WebSocketException
from websockets.sync.client import ClientConnection, connect

from tickwise_streamer.errors import InputError, one_line
from tickwise_streamer.feeds.dialect import BaseDialect, LastId, Send, Trade
from tickwise_streamer.source import Report, Source
from tickwise_streamer.ticks import Ranker, Ticks, check_symbol

FIRST_PAUSE, LONGEST_PAUSE = 1.0, 60.0
PING_SECONDS = 10.0
FIRST_TRADE_SECONDS = 15.0
_BATCH_SECONDS = 0.02
_REFUSED_FOR_GOOD = (400, 401, 403, 404, 451)
_UNREADABLE = (AttributeError, LookupError, RecursionError, TypeError, ValueError)

# At the debug level websockets logs every frame, and so the keys.
_FRAME_LOG = logging.Logger(__name__, logging.CRITICAL)


class _Ids:
    """One symbol's trade ids, and how many of them have not come."""

    def __init__(self) -> None:
        self.missing = 0
        self._newest: int | None = None
        self._last_id, self._last_time = -1, 0

    def announce(self, newest: int) -> None:
        if self._newest is None:
            self._newest = self._last_id = newest
        self.missing += max(newest - self._newest, 0)
        self._newest = max(newest, self._newest)

    def deliver(self, id: int, time: int) -> bool:
        """Whether this trade is new."""
        if id <= self._last_id:
            if time <= self._last_time:
                return False
            self._newest = None  # A later trade with a lower id: the numbering has restarted.
        self.announce(id - 1)  # In case this is the first.
        self.announce(id)
        self.missing -= 1
        self._last_id, self._last_time = id, max(time, self._last_time)
        return True


class Feed(Source):
    live = True

    def __init__(self, venue: str, symbols: list[str], url: str | None, report: Report) -> None:
        super().__init__()
        dialect = import_module(f"tickwise_streamer.feeds.{venue}").Dialect
        if not symbols:
            raise InputError(f"{venue}: name the symbols, as in {venue}:{dialect.example}.")
        self.symbols = list(dict.fromkeys(check_symbol(symbol.upper()) for symbol in symbols))
        self.counts: Counter[str] = Counter()
        self._dialect: BaseDialect = dialect(self.symbols)
        self._venue, self._url, self._report = venue, url or dialect.url, report
        self._rankers = {symbol: Ranker() for symbol in self.symbols}
        self._unheard = set(self.symbols)
        self._ids = {symbol: _Ids() for symbol in self.symbols}
        self._pending: dict[str, list[Trade]] = defaultdict(list)

    def __iter__(self) -> Iterator[Ticks]:
        pause = FIRST_PAUSE
        while not self.closed.is_set():
            started = time.monotonic()
            try:
                yield from self._connection()
            except InputError as error:
                yield from self._flush()
                raise InputError(self._line(error.args[0])) from None
            except (OSError, WebSocketException) as error:
                yield from self._flush()
                if time.monotonic() - started > LONGEST_PAUSE:
                    pause = FIRST_PAUSE
                self.counts["reconnections"] += 1
                self._report(self._line(f"no connection ({error}). Trying again in {pause:g} s."))
                self.closed.wait(pause * random.uniform(1, 1.2))
                pause = min(2 * pause, LONGEST_PAUSE)

    def _line(self, text: str) -> str:
        for secret in self._dialect.secrets:
            text = text.replace(secret, "***")
        return one_line(f"{self._venue}: {text}")

    def _connect(self) -> ClientConnection:
        try:
            return connect(
                self._url,
                open_timeout=5,
                close_timeout=1,
                ping_interval=PING_SECONDS,
                ping_timeout=PING_SECONDS,
                max_queue=4096,
                logger=_FRAME_LOG,
            )
        except (InvalidURI, ValueError):
            raise InputError("--feed-url needs an address such as wss://HOST/PATH.") from None
        except InvalidStatus as error:
            if error.response.status_code in _REFUSED_FOR_GOOD:
                raise InputError(f"{error}. Check --feed-url and your access.") from None
            raise

    def _connection(self) -> Iterator[Ticks]:
        with self._connect() as connection:
            for message in self._dialect.greeting():
                connection.send(msgspec.json.encode(message), text=True)
            opened = heard = flushed = time.monotonic()
            while not self.closed.is_set():
                try:
                    frame = connection.recv(_BATCH_SECONDS)
                except TimeoutError:
                    if time.monotonic() - heard > self._dialect.longest_silence:
                        raise ConnectionError("the heartbeats have stopped") from None
                else:
                    heard = time.monotonic()
                    self._handle(frame, connection)
                if time.monotonic() - flushed >= _BATCH_SECONDS:
                    yield from self._flush()
                    flushed = time.monotonic()
                if self._unheard and flushed - opened > FIRST_TRADE_SECONDS:
                    self._report_unheard()

    def _report_unheard(self) -> None:
        """Some venues accept any symbol, and then send nothing."""
        names = ", ".join(sorted(self._unheard))
        cure = f"If the market is open, check the spelling, as in {self._dialect.example}"
        self._report(self._line(f"no trade of {names} in {FIRST_TRADE_SECONDS:g} s. {cure}."))
        self._unheard.clear()

    def _handle(self, frame: str | bytes, connection: ClientConnection) -> None:
        try:
            for event in self._dialect.read(msgspec.json.decode(frame)):
                if isinstance(event, Send):
                    connection.send(msgspec.json.encode(event.message), text=True)
                elif event.symbol in self._rankers:
                    self._take(event)
        except InputError:
            raise
        except (*_UNREADABLE, msgspec.DecodeError):
            self.counts["unreadable"] += 1
            if self.counts["unreadable"].bit_count() == 1:
                self._report(self._line(f"unreadable messages: {self.counts['unreadable']:,}."))

    def _take(self, event: Trade | LastId) -> None:
        ids = self._ids[event.symbol]
        missing = ids.missing
        if isinstance(event, LastId):
            ids.announce(event.id)
        elif event.id is None or ids.deliver(event.id, event.time):
            self._pending[event.symbol].append(event)
        else:
            self.counts["repeated"] += 1
        self.counts["missed"] += ids.missing - missing
        if ids.missing > missing:
            self._report(self._line(f"{event.symbol} has missed trades: {ids.missing:,} so far."))

    def _flush(self) -> Iterator[Ticks]:
        while self._pending:
            symbol, trades = self._pending.popitem()
            self._unheard.discard(symbol)
            times = np.array([trade.time for trade in trades], np.int64)
            prices = np.array([trade.price for trade in trades])
            yield Ticks(symbol, times, self._rankers[symbol](times), prices)
