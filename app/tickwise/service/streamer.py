"""The streamer on Kafka."""

import threading
from collections.abc import Sequence
from contextlib import closing

from tickwise.service.feed import as_they_come, kind_of, pieces, send_ticks, with_history
from tickwise.service.observer import Observer
from tickwise.service.outages import Outages
from tickwise.service.pricing_terms import PricingTerms, market_of
from tickwise.service.settings import BusSettings
from tickwise.service.topics import connect
from tickwise_streamer.source import Source
from tickwise_streamer.ticks import Ticks


def stream(
    sources: Sequence[Source],
    history: Source | None,
    settings: BusSettings,
    observer: Observer,
    stop: threading.Event,
) -> int:
    """Send every tick, and return how many Kafka has confirmed.

    After an outage all that was unconfirmed is sent again, in order. Learners skip the repeats.
    """
    streams = [
        (piece for batch in batches for piece in pieces(batch))
        for batches in with_history(sources, history)
    ]
    arrivals, outages = as_they_come(streams), Outages(observer)
    unconfirmed: list[tuple[int, Ticks]] | None = []
    confirmed = 0

    def work() -> None:
        nonlocal unconfirmed, confirmed
        with closing(connect(settings)) as bus:
            PricingTerms(bus, observer).offer(*market_of(sources))
            outages.over()
            while unconfirmed is not None:
                for number, ticks in unconfirmed:
                    send_ticks(bus, ticks, kind_of(sources[number]))
                bus.flush()
                confirmed += (count := sum(len(ticks) for _, ticks in unconfirmed))
                observer.sent(count)
                observer.stepped("streamer", 0)
                unconfirmed = None if stop.is_set() else next(arrivals, None)

    try:
        outages.outlast(work, stop)
    finally:
        for source in sources:
            source.close()
    return confirmed
