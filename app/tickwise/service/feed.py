"""From sources to the bus."""

import queue
import threading
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from tickwise.service.topics import ANY_DATE, TICKS
from tickwise_infra.bus import Bus
from tickwise_streamer.errors import InputError
from tickwise_streamer.messages import encode_ticks
from tickwise_streamer.source import Source
from tickwise_streamer.ticks import Ticks

MESSAGE_TICKS = 4000
_WAITING_BATCHES = 64


def send_ticks(bus: Bus, ticks: Ticks, kind: str = "") -> None:
    for piece in pieces(ticks):
        bus.send(TICKS, ticks.symbol, encode_ticks(piece), kind)


def kind_of(source: Source) -> str:
    """Only a simulator, which has a rate of its own, may run ahead of the clock."""
    return "" if source.rate is None else ANY_DATE


def pieces(ticks: Ticks) -> Iterator[Ticks]:
    for start in range(0, len(ticks), MESSAGE_TICKS):
        yield ticks[start : start + MESSAGE_TICKS]


def with_history(sources: Sequence[Source], history: Source | None) -> list[Iterator[Ticks]]:
    """Each source's batches, with each symbol's earlier history before its first tick."""
    past: defaultdict[str, list[Ticks]] = defaultdict(list)
    if history:
        if history.live:
            raise InputError("--history takes a file, and not a live source.")
        symbols = {symbol for source in sources for symbol in source.symbols}
        rename = len(symbols) == 1 and not (history.named and all(s.named for s in sources))
        for ticks in history:
            symbol = min(symbols) if rename and len(history.symbols) <= 1 else ticks.symbol
            past[symbol].append(replace(ticks, symbol=symbol))
        if symbols and symbols.isdisjoint(past):
            raise InputError(
                f"The history is of {min(past)}, and the ticks are of {min(symbols)}. "
                "Give a history of the same symbols."
            )

    def batches(source: Source) -> Iterator[Ticks]:
        for ticks in filter(len, source):
            for earlier in past.pop(ticks.symbol, []):
                # History that overlapped the source would make its ticks late.
                yield earlier[earlier.time < ticks.time[0]]
            yield ticks

    return [batches(source) for source in sources]


def as_they_come(streams: Sequence[Iterable[Ticks]]) -> Iterator[list[tuple[int, Ticks]]]:
    """Read streams side by side. Yields what has come, with each batch's stream, or soon nothing.

    A stream waits while too many of its batches do, so that memory stays bounded.
    """
    waiting: queue.Queue[tuple[int, Ticks | Exception | None]] = queue.Queue(_WAITING_BATCHES)

    def read(number: int, stream: Iterable[Ticks]) -> None:
        try:
            for ticks in stream:
                waiting.put((number, ticks))
            waiting.put((number, None))
        except Exception as error:
            waiting.put((number, error))

    for numbered in enumerate(streams):
        threading.Thread(target=read, args=numbered, daemon=True).start()
    unfinished = len(streams)
    while unfinished:
        try:
            come = [waiting.get(timeout=0.05), *(waiting.get() for _ in range(waiting.qsize()))]
        except queue.Empty:
            come = []
        yield [(number, item) for number, item in come if isinstance(item, Ticks)]
        for _, item in come:
            if isinstance(item, Exception):
                raise item
            unfinished -= item is None
