"""Opens the sources that a command names."""

from collections.abc import Sequence

from tickwise.cli.options import Given
from tickwise_streamer.settings import SourceSettings
from tickwise_streamer.source import Report, Source
from tickwise_streamer.sources import open_source


def open_sources(
    specs: Sequence[str], history: str | None, flags: Given, report: Report
) -> tuple[list[Source], Source | None]:
    """The sources, and their history.

    A history is seldom laid out as the ticks are, so flags about columns and dates pass it by.
    """
    sources = [open_source(spec, SourceSettings(**flags), report) for spec in specs]
    shared = {name: flags[name] for name in flags.keys() & {"symbol", "calendar", "splits"}}
    return sources, open_source(history, SourceSettings(**shared), report) if history else None
