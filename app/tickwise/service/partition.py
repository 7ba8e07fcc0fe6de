"""The symbols of one partition: all that a learner must checkpoint."""

from typing import Any

from msgspec import Struct
from msgspec.structs import asdict

from tickwise_learner.ensemble import Ensemble
from tickwise_learner.settings import LearnerSettings, changed
from tickwise_streamer.errors import InputError
from tickwise_streamer.ticks import Ticks, check_symbol

MAX_NETWORK_BYTES = 4_000_000
_OFFSET_BITS = 40


class Checkpoint(Struct, kw_only=True):
    topic: str
    """The identity of the topic that ``offset`` counts in."""
    epoch: int
    """Rises with each new topic, and so with each embedded run."""
    offset: int
    """Of the next message."""
    defaults: LearnerSettings
    versions: dict[str, int]
    """Each symbol's snapshot, named by the position of the last message that changed it."""

    @property
    def position(self) -> int:
        return self.epoch << _OFFSET_BITS | self.offset


class Partition:
    """What it holds depends on its checkpoint and the messages since, and on nothing else."""

    def __init__(self, number: int, checkpoint: Checkpoint, ensembles: dict[str, Ensemble]) -> None:
        self.number, self.checkpoint, self.ensembles = number, checkpoint, ensembles
        self.saved_position = checkpoint.position
        self.unsaved: set[str] = set()
        self.unsaved_ticks: list[tuple[int, Ticks]] = []
        statuses = (ensemble.status() for ensemble in ensembles.values())
        self._newest = {
            status.symbol: (status.time, status.rank) for status in statuses if status.time
        }

    def learn(self, ticks: Ticks) -> None:
        self._touch(ticks.symbol).learn_ticks(ticks)
        time, rank = self._newest.get(ticks.symbol, (-(2**63), 0))
        new = ticks[(ticks.time > time) | ((ticks.time == time) & (ticks.rank > rank))]
        if len(new):
            self._newest[ticks.symbol] = int(new.time[-1]), int(new.rank[-1])
            self.unsaved_ticks.append((self.checkpoint.position, new))

    def change(self, symbol: str | None, values: dict[str, Any]) -> None:
        """Change one symbol, or all and the defaults. A refusal by one does not stop the rest."""
        if symbol is None:
            self.checkpoint.defaults = workable(self.checkpoint.defaults, values)
        refusal = None
        for name in sorted(self.ensembles) if symbol is None else [check_symbol(symbol)]:
            try:
                ensemble = self._touch(name)
                workable(ensemble.settings, values)
                # Networks that have grown keep their room, so a new ensemble understates the size.
                trial = Ensemble.restore(ensemble.snapshot())
                trial.set(**values)
                _check_size(trial, 2 * MAX_NETWORK_BYTES)
                ensemble.set(**values)
            except InputError as error:
                refusal = refusal or InputError(f"{name} is unchanged: {error}")
        if refusal:
            raise refusal

    def check_room(self, symbol: str | None, room: int) -> None:
        if symbol and symbol not in self.ensembles and len(self.ensembles) >= room:
            raise InputError(
                f"No room for {symbol}: its partition has its {room:,} symbols. "
                "Raise --max-symbols."
            )

    def _touch(self, symbol: str) -> Ensemble:
        if symbol not in self.ensembles:
            self.ensembles[symbol] = Ensemble(symbol, **asdict(self.checkpoint.defaults))
        self.unsaved.add(symbol)
        self.checkpoint.versions[symbol] = self.checkpoint.position
        return self.ensembles[symbol]


def workable(settings: LearnerSettings, changes: dict[str, Any]) -> LearnerSettings:
    """The changed settings, unless an ensemble refuses them or would not fit in a message."""
    trial = Ensemble(**asdict(changed(settings, changes)))
    _check_size(trial, MAX_NETWORK_BYTES)
    return trial.settings


def _check_size(ensemble: Ensemble, limit: int) -> None:
    if (size := len(ensemble.snapshot())) > limit:
        raise InputError(
            f"These networks would take {size:,} bytes a symbol, over {limit:,}. "
            "Lower population, complexity or layers, or give fewer windows."
        )
