"""Open any source of ticks by its name: a file, ``-``, a simulator or a feed."""

import logging
import os
import re
from collections.abc import Iterator
from pkgutil import iter_modules
from typing import Any

import msgspec

from tickwise_streamer import feeds
from tickwise_streamer.errors import InputError
from tickwise_streamer.settings import SourceSettings
from tickwise_streamer.source import Report, Source
from tickwise_streamer.ticks import Ticks

__all__ = ["DEMO", "Source", "open_source", "read_ticks"]

DEMO = "sim:gjr?symbols=DEMO&vol=0.25&seed=1&warm=2000&pace=3&ticks=14000"

_log = logging.getLogger(__name__).info


def open_source(spec: Any, settings: SourceSettings | None = None, report: Report = _log) -> Source:
    """Open a path, ``-``, ``sim:MODEL?...``, ``FEED:SYMBOLS``, a DataFrame or an array.

    A file is read and checked to its end here, so that none of a bad file is ever used.
    """
    settings = settings or SourceSettings()
    source = _open(spec, settings, report)
    if settings.splits is None:
        return source
    from tickwise_streamer.splits import WithSplits

    return WithSplits(source, settings)


def read_ticks(source: Any, **settings: Any) -> Iterator[Ticks]:
    """Iterate over a source's batches. The keywords are the fields of ``SourceSettings``."""
    try:
        chosen = msgspec.convert(settings, SourceSettings)
    except msgspec.ValidationError as error:
        raise InputError(f"Bad setting for a source: {error}.") from error
    return iter(open_source(source, chosen))


def _open(spec: Any, settings: SourceSettings, report: Report) -> Source:
    # Each kind of source needs a library that takes a while to import.
    scheme, _, rest = spec.partition(":") if isinstance(spec, str) and ":" in spec else ("",) * 3
    if scheme == "sim":
        from tickwise_streamer.simulation import Simulation

        return Simulation(spec, settings.symbols)
    venues = [module.name for module in iter_modules(feeds.__path__) if module.name != "dialect"]
    if scheme in venues:
        from tickwise_streamer.live import Feed

        return Feed(scheme, re.findall(r"[^,\s]+", rest), settings.feed_url, report)
    if len(scheme) > 1 and scheme.isalpha() and not os.path.exists(spec):
        raise InputError(
            f"There is no such file, and no feed named {scheme!r}. "
            f"Give a file, sim:MODEL, or a feed from {', '.join(venues)}."
        )
    from tickwise_streamer.replay import Replay

    return Replay(spec, settings, report)
