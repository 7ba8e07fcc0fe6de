"""The learner's loop: ticks in, forecasts and checkpoints out."""

import math
import time
from collections import deque
from collections.abc import Callable
from functools import partial
from typing import Any

import msgspec

from tickwise.service.archive import Archive
from tickwise.service.changes import Answer, Change, decode_change
from tickwise.service.intake import Intake, unexpired
from tickwise.service.observer import Observer, describe
from tickwise.service.pace import Pace
from tickwise.service.partition import Partition
from tickwise.service.pricing_terms import MEASURES, PricingTerms
from tickwise.service.publisher import Publisher
from tickwise.service.settings import RunnerSettings
from tickwise.service.topics import ANSWERS, CHANGE, TICKS
from tickwise_infra.bus import Bus, Message
from tickwise_learner.ensemble import Ensemble, workable
from tickwise_learner.settings import LearnerSettings
from tickwise_streamer.errors import InputError
from tickwise_streamer.messages import decode_ticks
from tickwise_streamer.ticks import Ticks

_STEP_SECONDS = 0.1
_MOST_UNSAVED_TICKS = 500_000
_BUSY_SHARE = 0.2
_SHORTEST_WAIT = 0.001


class Learner:
    """``flags`` are the settings of a new run. A stored run keeps its own."""

    def __init__(
        self,
        bus: Bus,
        archive: Archive,
        flags: dict[str, Any],
        settings: RunnerSettings,
        observer: Observer,
        decode: Callable[[bytes], list[Ticks]] = decode_ticks,
    ) -> None:
        self._bus, self._archive, self._observer = bus, archive, observer
        partitions = len(bus.layout(TICKS).ends)
        self._room = math.ceil(settings.max_symbols / partitions)
        self._begin(workable(LearnerSettings(), flags), flags, partitions)
        self._intake = Intake(bus, observer, decode)
        self._publisher = Publisher(bus, settings.publish_seconds, observer)
        self._reader = bus.reader(TICKS)
        self._member = bus.join(TICKS, "learners")
        self._partitions: dict[int, Partition] = {}
        self._backlog: deque[Message] = deque()
        self._unsaved_ticks, self._unsaved_seconds = 0, 0.0
        self._checkpointing = Pace(settings.checkpoint_seconds)
        self._most_replay = _BUSY_SHARE * settings.checkpoint_seconds
        self._checkpointing_early = Pace(self._most_replay)
        self._publishing, self._asking, self._expiring = Pace(1), Pace(1), Pace(600)
        self._reporting = Pace(_STEP_SECONDS)
        self.paused = False

    def step(self, timeout: float) -> None:
        until_due = max(_SHORTEST_WAIT, self._publisher.next_due() - time.monotonic())
        self._work(min(timeout, until_due))
        # A learner that is behind spends its time on catching up.
        if self.paused or not self.behind() or self._publishing.due():
            with self._publishing:
                self._publisher.publish_due(time.monotonic())
        self._checkpoint_if_due()

    def learn(self, timeout: float) -> None:
        """Work through waiting messages for a moment, and checkpoint if it is time."""
        self._work(timeout)
        self._checkpoint_if_due()

    def behind(self) -> bool:
        return bool(self._backlog or self._reader.lag())

    def ensemble(self, symbol: str) -> Ensemble | None:
        partition = self._partitions.get(self._bus.partition_of(TICKS, symbol))
        return partition.ensembles.get(symbol) if partition else None

    def publish(self, symbol: str) -> None:
        """At once, if it has moved on."""
        self._publisher.publish(symbol)

    def checkpoint(self) -> None:
        """Confirm outputs, save, then commit: a crash in between repeats work but loses none."""
        with self._checkpointing, self._checkpointing_early:
            self._bus.flush()
            self._archive.save(self._partitions.values())
            self._member.commit(self._offsets())
            self._unsaved_ticks, self._unsaved_seconds = 0, 0.0
        self._observer.checkpointed()
        if self._expiring.due():
            with self._expiring:
                self._archive.expire()

    def finish(self) -> None:
        self.checkpoint()
        self._publisher.publish_due(math.inf)
        self._bus.flush()

    def _work(self, timeout: float) -> None:
        self._follow_group()
        self._follow_pause()
        if self._reporting.due():
            with self._reporting:
                self._observer.stepped("learner", len(self._backlog) + self._reader.lag())
        if self.paused:
            time.sleep(_STEP_SECONDS)
            return
        if not self._backlog:
            self._backlog.extend(self._reader.poll(timeout))
        began = time.monotonic()
        while self._backlog and time.monotonic() < began + _STEP_SECONDS:
            self._handle(self._backlog.popleft())
        self._unsaved_seconds += time.monotonic() - began

    def _checkpoint_if_due(self) -> None:
        # A successor must repeat all unsaved work before it learns anything new.
        busy = self._unsaved_seconds > self._most_replay and self._checkpointing_early.due()
        if busy or self._checkpointing.due() or self._unsaved_ticks > _MOST_UNSAVED_TICKS:
            self.checkpoint()

    def _handle(self, message: Message) -> None:
        partition = self._partitions[message.partition]
        partition.checkpoint.offset = message.offset + 1
        if message.kind == CHANGE:
            self._change(partition, message)
            return
        for ticks in self._intake.admit(message):
            began = time.perf_counter()
            try:
                partition.check_room(ticks.symbol, self._room)
                partition.learn(ticks)
            except Exception as error:  # Whatever one symbol's ticks do, the others go on.
                self._intake.reject(message, "refused", describe(error), ticks)
            else:
                self._publisher.add(partition.ensembles[ticks.symbol], message.arrival)
                self._unsaved_ticks += len(ticks)
                self._observer.learned(ticks, time.perf_counter() - began)

    def _change(self, partition: Partition, message: Message) -> None:
        if not (change := self._intake.decode(message, decode_change)):
            return
        refusal = None
        try:
            # Or two partitions would keep snapshots of one symbol, and remove each other's.
            if change.symbol and not self._intake.is_home(message, change.symbol):
                raise InputError(f"{change.symbol} is not in partition {message.partition}.")
            partition.check_room(change.symbol, self._room)
            partition.change(change.symbol, change.values)
        except Exception as error:
            refusal = describe(error)
        else:
            self._archive.keep_change("learner", change)
        for symbol, ensemble in partition.ensembles.items():
            if change.symbol in (None, symbol):
                self._publisher.add(ensemble)
        answer = Answer(id=change.id, partition=partition.number, refusal=refusal)
        self._bus.send(ANSWERS, "", msgspec.json.encode(answer))

    def _begin(self, wanted: LearnerSettings, flags: dict[str, Any], partitions: int) -> None:
        resumed = self._archive.run() is not None
        self._run = self._archive.begin(wanted, partitions)
        stored = self._run.settings
        if stored.preset != "default":
            measure = Change(origin="source", values={"measure": MEASURES[stored.preset]})
            PricingTerms(self._bus, self._observer).offer(measure)
        ignored = [name for name in flags if getattr(wanted, name) != getattr(stored, name)]
        if resumed or ignored:
            overruled = f", which overrule the given {', '.join(ignored)}" if ignored else ""
            name = self._archive.name
            self._observer.notice(f"Resuming the run {name} with its stored settings{overruled}.")

    def _follow_group(self) -> None:
        numbers = self._member.partitions()
        if numbers == self._partitions.keys():
            return
        self.checkpoint()
        for number in self._partitions.keys() - numbers:
            self._observer.released(self._partitions.pop(number).ensembles)
        starts = self._bus.layout(TICKS).starts
        for number in numbers - self._partitions.keys():
            self._partitions[number] = self._load(number, starts[number])
        self._backlog.clear()
        self._reader.seek(self._offsets())
        # The last owner may have died before it published, or published late and out of date.
        partitions = self._partitions.values()
        self._publisher.reset(one for each in partitions for one in each.ensembles.values())
        self._observer.assigned("learner", numbers)

    def _load(self, number: int, oldest: int) -> Partition:
        def holds(symbol: str) -> bool:
            return self._bus.partition_of(TICKS, symbol) == number

        partition = self._archive.load(number, self._run, partial(self._bus.layout, TICKS), holds)
        at, place = partition.checkpoint, f"{TICKS} partition {number}"
        at.offset = unexpired(at.offset, oldest, place, self._observer)
        return partition

    def _follow_pause(self) -> None:
        if not self._asking.due():
            return
        with self._asking:
            run = self._archive.run() or self._run
        if run.paused != self.paused:
            self.paused = run.paused
            self.checkpoint()
            state = "is paused until: tickwise history resume" if run.paused else "goes on."
            self._observer.notice(f"The run {self._archive.name} {state}")

    def _offsets(self) -> dict[int, int]:
        return {number: each.checkpoint.offset for number, each in self._partitions.items()}
