"""Reads what a run has stored, and forks it."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date
from typing import Any

import msgspec
import polars as pl
from msgspec.structs import asdict, replace

from tickwise.service.archive import FORKED, RUNS, Archive, Run
from tickwise.service.changes import Change, decode_change
from tickwise.service.newest import Newest
from tickwise.service.records import content_of, ensemble_in, snapshot_record
from tickwise.service.settings import CLUSTER_RUN, StoreSettings, check_run_name
from tickwise_infra.store import EARLIEST, LATEST, Record, Store
from tickwise_learner.packing import unpack
from tickwise_learner.settings import changed
from tickwise_pricer.estimates import Chain
from tickwise_streamer.clock import to_time
from tickwise_streamer.errors import InputError
from tickwise_streamer.ticks import Ticks

_TIME = pl.Datetime("ns", "UTC")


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
    for record in store.read(RUNS):
        run = unpack(record.data, Run)
        row = {"run": record.key, "time": record.time, "paused": run.paused, "parent": run.parent}
        yield timed_frame([row])


def find_run(store: Store, settings: StoreSettings) -> Archive:
    """The run that is named, or else the only one, or else the cluster's."""
    names = [name for name, _ in store.times(RUNS)]
    name = settings.run or (names[0] if len(names) == 1 else CLUSTER_RUN)
    if name not in names:
        cure = f"Choose with --run from {', '.join(names)}." if names else "It is empty."
        raise InputError(f"The store has no run named {name}. {cure}")
    return Archive(store, name, settings)


def prices(archive: Archive, wanted: Selection) -> Iterator[pl.DataFrame]:
    """Ticks as they were received, without repeats and late ones."""
    newest = Newest()
    for record in archive.store.read(archive.prices, wanted.symbol, wanted.since):
        ticks = newest.advance(content_of(record, Ticks))
        ticks = ticks[(wanted.since <= ticks.time) & (ticks.time <= wanted.until)]
        if len(ticks):
            yield timed_frame({"time": ticks.time, "symbol": record.key, "price": ticks.price})


def snapshots(archive: Archive, wanted: Selection) -> Iterator[pl.DataFrame]:
    for record in _select(archive, archive.snapshots, wanted):
        ensemble = ensemble_in(record)
        row = asdict(ensemble.status())
        del row["counts"], row["notices"], row["window_weights"], row["pit_histogram"]
        yield timed_frame([row | {"fingerprint": ensemble.fingerprint()}])


def estimates(archive: Archive, wanted: Selection) -> Iterator[pl.DataFrame]:
    for record in _select(archive, archive.estimates, wanted):
        yield from chain_frames(content_of(record, Chain))


def chain_frames(chain: Chain) -> Iterator[pl.DataFrame]:
    if rows := chain.rows():
        yield timed_frame([row | {"time": chain.time} for row in rows]).drop("boundary")


def settings(archive: Archive, wanted: Selection) -> Iterator[pl.DataFrame]:
    """The settings that the run began with, and each change since."""
    records = archive.store.read(archive.changes)
    logged = sorted((each.time, each.key, each.data) for each in records)
    entries = [
        ("learner", Change(id=at, origin="flags", values=asdict(unpack(data, Run).settings)))
        for _, _, at, data in archive.store.read(RUNS, archive.name)
    ]
    entries += [(role, decode_change(data)) for _, role, data in logged]
    for role, change in entries:
        in_time = wanted.since <= change.id <= wanted.until
        if in_time and (None in (change.symbol, wanted.symbol) or change.symbol == wanted.symbol):
            head = {"time": change.id, "role": role, "origin": change.origin}
            for name, value in change.values.items():
                text = msgspec.json.encode(value).decode()
                yield timed_frame(
                    [head | {"symbol": change.symbol, "setting": name, "value": text}]
                )


def set_paused(archive: Archive, paused: bool) -> None:
    stored = _stored(archive)
    archive.update_run(lambda run: replace(run or stored, paused=paused))


def fork(archive: Archive, name: str, wanted: Selection, seed: int | None) -> dict[str, int]:
    """Begin a run from each symbol's last kept snapshot up to ``wanted.until``; return its time."""
    check_run_name(name)
    child = Archive(archive.store, name, archive.settings)
    if child.run():
        raise InputError(f"There is already a run named {name}. Choose another name.")
    kept = archive.store.times(archive.snapshots, [wanted.symbol] if wanted.symbol else None)
    newest = {symbol: version for (symbol, version), at in kept.items() if at <= wanted.until}
    if not newest:
        raise InputError("No kept snapshot matches. List them with: tickwise history snapshots")
    reseed = {} if seed is None else {"seed": seed}
    checkpoint = archive.checkpoint(0)
    defaults = changed(checkpoint.defaults if checkpoint else _stored(archive).settings, reseed)
    # An earlier fork to this name may have been cut short.
    archive.store.remove(child.snapshots, archive.store.times(child.snapshots))
    for record in archive.store.get(archive.snapshots, list(newest.items())):
        ensemble = ensemble_in(record)
        if reseed:
            ensemble.set(**reseed)
        archive.store.append(child.snapshots, [snapshot_record(ensemble, FORKED)])
    child.update_run(lambda _: Run(settings=defaults, parent=archive.name))
    return {symbol: kept[symbol, version] for symbol, version in newest.items()}


def _stored(archive: Archive) -> Run:
    return unpack(next(archive.store.read(RUNS, archive.name)).data, Run)


def _select(archive: Archive, table: str, wanted: Selection) -> Iterator[Record]:
    return archive.store.read(table, wanted.symbol, wanted.since, wanted.until)


def timed_frame(data: Any) -> pl.DataFrame:
    return pl.DataFrame(data, infer_schema_length=None).with_columns(pl.col("time").cast(_TIME))
