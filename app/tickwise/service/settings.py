"""Where the services meet, and how much they keep."""

import re
from typing import Annotated, Any

from msgspec import Meta, Struct

from tickwise_streamer.errors import InputError

CLUSTER_RUN, EMBEDDED_RUN = "tickwise", "embedded"
MOST_WATCHED = 20

RunName = Annotated[
    str | None,
    Meta(
        description="Names the run's topics and history. By default "
        f"{CLUSTER_RUN}, or {EMBEDDED_RUN} for tickwise run."
    ),
]


class BusSettings(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    run: RunName = None
    kafka: Annotated[str, Meta(description="Brokers, as HOST:PORT,HOST:PORT.")] = "127.0.0.1:9092"
    kafka_options: Annotated[
        dict[str, Any],
        Meta(description="kafka-python's security_protocol, ssl_* and sasl_*, as NAME=VALUE,..."),
    ] = {}
    partitions: Annotated[
        int, Meta(ge=1, le=1000, description="Partitions of the topics of a new run.")
    ] = 12

    def __post_init__(self) -> None:
        check_run_name(self.run)


class StoreAddress(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    run: RunName = None
    store: Annotated[
        str | None,
        Meta(description="An SQLite file or a mongodb:// address, for checkpoints and history."),
    ] = None

    def __post_init__(self) -> None:
        check_run_name(self.run)


class StoreSettings(StoreAddress, frozen=True, kw_only=True):
    keep_days: Annotated[
        float, Meta(gt=0, description="Days for which stored prices and estimates are kept.")
    ] = 30
    keep_snapshots: Annotated[
        int, Meta(ge=1, description="Snapshots kept of each symbol: the last of each day's ticks.")
    ] = 20


class RunnerSettings(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    checkpoint_seconds: Annotated[
        float, Meta(gt=0, description="Time between checkpoints, or a fifth of it when busy.")
    ] = 5
    publish_seconds: Annotated[
        float, Meta(ge=0, description="The least time between one symbol's forecasts.")
    ] = 0.25
    max_symbols: Annotated[
        int, Meta(ge=1, description="The most symbols in a run. Each partition has an equal share.")
    ] = 2400


class WatchSettings(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    watch: Annotated[
        tuple[str, ...],
        Meta(
            max_length=MOST_WATCHED,
            description=f"Symbols whose prices are metrics. By default the first {MOST_WATCHED}.",
        ),
    ] = ()


def check_run_name(name: str | None) -> None:
    if name is not None and not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_-]{0,63}", name):
        raise InputError(f"A run cannot be named {name!r}. Use up to 64 letters, digits, - and _.")
