"""A run's checkpoints and history, as tables of a store."""

import time
from collections.abc import Callable, Collection, Iterator
from itertools import groupby

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from tickwise.service.changes import Change
from tickwise.service.partition import Checkpoint, Partition
from tickwise.service.records import chain_record, ensemble_in, snapshot_record, ticks_record
from tickwise.service.settings import StoreSettings
from tickwise_infra.bus import Layout
from tickwise_infra.errors import InfraError, Unavailable
from tickwise_infra.store import Address, Record, Store
from tickwise_learner.packing import pack, unpack
from tickwise_learner.settings import LearnerSettings
from tickwise_pricer.estimates import Chain
from tickwise_pricer.settings import PricerSettings
from tickwise_streamer.clock import DAY
from tickwise_streamer.errors import InputError

RUNS = "runs"
FORKED = 0
"""The version of a snapshot that came from another run."""


class Run(Struct, kw_only=True):
    settings: LearnerSettings
    """As it began."""
    partitions: int | None = None
    paused: bool = False
    parent: str | None = None


class Archive:
    def __init__(self, store: Store, name: str, settings: StoreSettings) -> None:
        self.store, self.name, self.settings = store, name, settings
        self.checkpoints, self.snapshots = f"{name}.checkpoints", f"{name}.snapshots"
        self.prices, self.estimates = f"{name}.prices", f"{name}.estimates"
        self.changes = f"{name}.changes"

    def run(self) -> Run | None:
        record = next(self.store.read(RUNS, self.name), None)
        return unpack(record.data, Run) if record else None

    def update_run(self, update: Callable[[Run | None], Run]) -> Run:
        """Of two updates at once, the second is made again on top of the first."""
        while True:
            record = next(self.store.read(RUNS, self.name), None)
            old = unpack(record.data, Run) if record else None
            run, version = update(old), record.version + 1 if record else 0
            new = Record(self.name, version, record.time if record else time.time_ns(), pack(run))
            if run == old or self.store.advance(RUNS, new):
                return run

    def begin(self, settings: LearnerSettings, partitions: int) -> Run:
        def begun(run: Run | None) -> Run:
            run = run or Run(settings=settings)
            return replace(run, partitions=run.partitions or partitions)

        run = self.update_run(begun)
        if run.partitions != partitions:
            raise InputError(
                f"The run {self.name} was spread over {run.partitions} partitions, and would now "
                f"have {partitions}. Fork it: tickwise history fork NEW --run {self.name}"
            )
        return run

    def checkpoint(self, number: int) -> Checkpoint | None:
        record = next(self.store.read(self.checkpoints, str(number)), None)
        return unpack(record.data, Checkpoint) if record else None

    def load(
        self, number: int, run: Run, layout: Callable[[], Layout], holds: Callable[[str], bool]
    ) -> Partition:
        """The partition as last saved, set to read the topic that ``layout`` describes."""
        stored, topic = self.checkpoint(number), layout()
        checkpoint = stored or self._first_checkpoint(run, holds)
        records = self.store.get(self.snapshots, list(checkpoint.versions.items()))
        ensembles = {record.key: ensemble_in(record) for record in records}
        if missing := checkpoint.versions.keys() - ensembles.keys():
            if self.checkpoint(number) == stored:
                raise InfraError(f"The store has lost the current snapshot of {min(missing)}.")
            return self.load(number, run, layout, holds)
        if checkpoint.topic != topic.identity or checkpoint.offset > topic.ends[number]:
            # Claimed at once, so that no two topics ever share a position.
            epoch = checkpoint.epoch + 1
            checkpoint = replace(checkpoint, topic=topic.identity, epoch=epoch, offset=0)
            if not self._advance(number, checkpoint):
                return self.load(number, run, layout, holds)
        return Partition(number, checkpoint, dict(sorted(ensembles.items())))

    def save(self, partitions: Collection[Partition]) -> None:
        """Snapshots first, then the checkpoints that name them: a crash between loses nothing."""
        partitions = [each for each in partitions if each.checkpoint.position > each.saved_position]
        self.store.append(self.snapshots, _snapshots(partitions))
        self.store.append(self.prices, _prices(partitions))
        current: dict[str, int] = {}
        for partition in partitions:
            checkpoint = partition.checkpoint
            if self._advance(partition.number, checkpoint):
                current |= {symbol: checkpoint.versions[symbol] for symbol in partition.unsaved}
            elif (ahead := self.checkpoint(partition.number)) and ahead.epoch > checkpoint.epoch:
                raise Unavailable(f"Another process has taken over the run {self.name}.")
            partition.saved_position = checkpoint.position
            partition.unsaved, partition.unsaved_ticks = set(), []
        if current:
            self.store.remove(self.snapshots, list(self._superseded(current)))

    def keep_chain(self, chain: Chain, settings: PricerSettings) -> None:
        self.store.append(self.estimates, [chain_record(chain, settings)])

    def keep_change(self, role: str, change: Change) -> None:
        record = Record(role, change.id, change.id, msgspec.json.encode(change))
        self.store.append(self.changes, [record])

    def expire(self) -> None:
        for table in (self.prices, self.estimates, self.changes):
            self.store.expire(table, self.settings.keep_days * 86_400)

    def _first_checkpoint(self, run: Run, holds: Callable[[str], bool]) -> Checkpoint:
        kept = self.store.times(self.snapshots)
        versions = {symbol: at for symbol, at in kept if at == FORKED and holds(symbol)}
        return Checkpoint(topic="", epoch=0, offset=0, defaults=run.settings, versions=versions)

    def _advance(self, number: int, checkpoint: Checkpoint) -> bool:
        record = Record(str(number), checkpoint.position, time.time_ns(), pack(checkpoint))
        return self.store.advance(self.checkpoints, record)

    def _superseded(self, current: dict[str, int]) -> Iterator[Address]:
        """Snapshots before the current ones, but for the last of each recent day."""
        times = self.store.times(self.snapshots, current)
        for symbol, addresses in groupby(times, lambda address: address[0]):
            past = [address for address in addresses if address[1] <= current[symbol]]
            last_of_day = {times[address] // DAY: address for address in past}
            kept = sorted(last_of_day.values())[-self.settings.keep_snapshots :]
            yield from (address for address in past if address not in kept)


def _snapshots(partitions: list[Partition]) -> Iterator[Record]:
    for partition in partitions:
        for symbol in partition.unsaved:
            version = partition.checkpoint.versions[symbol]
            yield snapshot_record(partition.ensembles[symbol], version)


def _prices(partitions: list[Partition]) -> Iterator[Record]:
    for partition in partitions:
        for position, ticks in partition.unsaved_ticks:
            if len(new := partition.saved_ticks.advance(ticks)):
                yield ticks_record(new, position)
