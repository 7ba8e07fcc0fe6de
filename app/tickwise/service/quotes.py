"""Each symbol's latest option quotes, which live on a compacted topic."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

import msgspec

from tickwise.service.decoding import readable, waiting
from tickwise.service.observer import Observer, describe
from tickwise.service.topics import QUOTES
from tickwise_infra.bus import Bus
from tickwise_learner.forecast import Forecast
from tickwise_pricer.quotes.chain import Quotes, decode
from tickwise_pricer.settings import PricerSettings
from tickwise_streamer.errors import InputError

if TYPE_CHECKING:
    from tickwise_pricer.quotes.tracking import Quoted


def send_quotes(bus: Bus, chains: Iterable[Quotes]) -> None:
    for quotes in chains:
        if not quotes.symbol:
            raise InputError("These quotes name no underlying. Give them a column named symbol.")
        bus.send(QUOTES, quotes.symbol.casefold(), msgspec.json.encode(quotes))
    bus.flush()


class LatestQuotes:
    """Quotes are fitted when their symbol is next priced, so a burst of them costs one fit."""

    def __init__(self, bus: Bus, observer: Observer) -> None:
        self._observer = observer
        self._reader = bus.reader(QUOTES)
        self._reader.seek(bus.layout(QUOTES).starts)
        self._latest: dict[str, tuple[int, bytes]] = {}
        self._fitted: dict[str, tuple[object, Quoted | None]] = {}

    def read(self) -> set[str]:
        """Catch up with the topic. Returns the symbols with new quotes, in lower case."""
        news = set()
        for message, quotes in readable(waiting(self._reader), decode, self._observer):
            self._latest[quotes.symbol.casefold()] = message.offset + 1, message.value
            news.add(quotes.symbol.casefold())
        return news

    def of(self, forecast: Forecast, settings: PricerSettings) -> tuple[int, "Quoted | None"]:
        """The revision of a symbol's quotes, and the last of them that could be used."""
        symbol = forecast.symbol
        if symbol.casefold() not in self._latest:
            return 0, None
        from tickwise_pricer.quotes.tracking import track  # Most runs never need SciPy.

        revision, data = self._latest[symbol.casefold()]
        fitted_to, quoted = self._fitted.get(symbol, (None, None))
        # Until the ticks have caught up with the quotes, each forecast is a better one to fit.
        is_behind = quoted is not None and quoted.seen < min(forecast.time, quoted.board.time)
        if fitted_to != (revision, settings) or is_behind:
            last = quoted
            try:
                quoted = track(decode(data), forecast, settings, last)
            except Exception as error:  # Whatever is wrong with its quotes, a symbol is priced.
                self._observer.warning(f"Ignoring the quotes of {symbol}: {describe(error)}")
            else:
                for notice in () if last else quoted.board.notices:
                    self._observer.notice(f"{symbol}: {notice}")
                if quoted.problem and not (last and last.problem):
                    self._observer.warning(f"{symbol} has no risk premium: {quoted.problem}")
            self._fitted[symbol] = (revision, settings), quoted
        return revision, quoted
