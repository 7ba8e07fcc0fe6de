"""What a run has stored, as frames. Those of one query all have the same columns and types."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import date
from itertools import groupby
from typing import Any

import msgspec
import numpy as np
import polars as pl
from msgspec.structs import asdict

from tickwise.service.archive import RUNS, Archive, Run
from tickwise.service.changes import Change, decode_change
from tickwise.service.newest import Newest
from tickwise.service.records import content_of, ensemble_in
from tickwise_infra.store import EARLIEST, LATEST, Record, Store
from tickwise_learner.packing import unpack
from tickwise_pricer.estimates import Chain
from tickwise_streamer.clock import to_time
from tickwise_streamer.ticks import Ticks

_TIME = pl.Datetime("ns", "UTC")
_FRAME_BYTES = 300_000


@dataclass(frozen=True)
class Selection:
    symbol: str | None = None
    since: int = EARLIEST
    until: int = LATEST

    @classmethod
    def between(cls, symbol: str | None, since: str | None, until: str | None) -> "Selection":
        """A date alone takes in that whole day."""

        def moment(text: str | None, time_of_day: str, unbounded: int) -> int:
            if text and len(text) == len(date.min.isoformat()):
                text += time_of_day
            return to_time(text) if text else unbounded

        start = moment(since, "T00:00:00Z", EARLIEST)
        return cls(symbol, start, moment(until, "T23:59:59.999999Z", LATEST))


def runs(store: Store) -> Iterator[pl.DataFrame]:
    found = ((record, unpack(record.data, Run)) for record in store.read(RUNS))
    yield from _frames(
        [
            {"run": at.key, "time": at.time, "paused": run.paused, "parent": run.parent}
            for at, run in found
        ]
    )


def prices(archive: Archive, wanted: Selection) -> Iterator[pl.DataFrame]:
    """Ticks as they were received, without repeats and late ones."""
    newest, records = Newest(), archive.store.read(archive.prices, wanted.symbol, wanted.since)
    for symbol, own in groupby(records, lambda record: record.key):
        for group in _grouped(own):
            batches = [content_of(record, Ticks) for record in group]
            columns = zip(*((each.time, each.rank, each.price) for each in batches), strict=True)
            ticks = newest.advance(Ticks(symbol, *map(np.concatenate, columns)))
            ticks = ticks[(wanted.since <= ticks.time) & (ticks.time <= wanted.until)]
            if len(ticks):
                yield timed_frame({"time": ticks.time, "symbol": symbol, "price": ticks.price})


def snapshots(archive: Archive, wanted: Selection) -> Iterator[pl.DataFrame]:
    for record in _select(archive, archive.snapshots, wanted):
        ensemble = ensemble_in(record)
        row = asdict(ensemble.status())
        del row["counts"], row["notices"], row["window_weights"], row["pit_histogram"]
        yield timed_frame([row | {"fingerprint": ensemble.fingerprint()}])


def estimates(archive: Archive, wanted: Selection) -> Iterator[pl.DataFrame]:
    for group in _grouped(_select(archive, archive.estimates, wanted)):
        yield from chain_frames(*(content_of(record, Chain) for record in group))


def chain_frames(*chains: Chain) -> Iterator[pl.DataFrame]:
    """One frame, unless they have no estimates. Its types do not depend on what is missing."""
    if rows := [row for chain in chains for row in chain.rows()]:
        columns: dict[str, Any] = dict(
            zip(rows[0], zip(*map(dict.values, rows), strict=True), strict=True)
        )
        columns["time"] = [chain.time for chain in chains for _ in chain.estimates]
        del columns["boundary"]
        yield timed_frame(columns).cast({"expiry": pl.String}).cast({pl.Null: pl.Float64})


def settings(archive: Archive, wanted: Selection) -> Iterator[pl.DataFrame]:
    """The settings that the run began with, and each change since."""
    entries = [
        ("learner", Change(id=at, origin="flags", values=asdict(unpack(data, Run).settings)))
        for _, _, at, data in archive.store.read(RUNS, archive.name)
    ]
    changes = sorted(archive.store.read(archive.changes), key=lambda record: record.time)
    entries += [(record.key, decode_change(record.data)) for record in changes]
    yield from _frames(
        [
            {"time": change.id, "role": role, "origin": change.origin, "symbol": change.symbol}
            | {"setting": name, "value": msgspec.json.encode(value).decode()}
            for role, change in entries
            if wanted.since <= change.id <= wanted.until
            and (None in (change.symbol, wanted.symbol) or change.symbol == wanted.symbol)
            for name, value in change.values.items()
        ]
    )


def _grouped(records: Iterable[Record]) -> Iterator[list[Record]]:
    """Enough to be worth a frame, and few enough to keep memory small."""
    group, size = [], 0
    for record in records:
        group.append(record)
        size += len(record.data)
        if size > _FRAME_BYTES:
            yield group
            group, size = [], 0
    if group:
        yield group


def _frames(rows: list[dict[str, Any]]) -> list[pl.DataFrame]:
    return [timed_frame(rows)] if rows else []


def _select(archive: Archive, table: str, wanted: Selection) -> Iterator[Record]:
    return archive.store.read(table, wanted.symbol, wanted.since, wanted.until)


def timed_frame(data: Any) -> pl.DataFrame:
    return pl.DataFrame(data, infer_schema_length=None).with_columns(pl.col("time").cast(_TIME))
