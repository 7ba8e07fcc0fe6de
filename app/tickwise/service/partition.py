"""The symbols of one partition: all that a learner must checkpoint."""

from typing import Any

from msgspec import Struct
from msgspec.structs import asdict

from tickwise.service.newest import Newest
from tickwise_learner.ensemble import Ensemble, workable
from tickwise_learner.settings import LearnerSettings
from tickwise_streamer.errors import InputError
from tickwise_streamer.ticks import Ticks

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
        """Each batch with its position."""
        statuses = (ensemble.status() for ensemble in ensembles.values())
        self.saved_ticks = Newest({s.symbol: (s.time, s.rank) for s in statuses if s.time})

    def learn(self, ticks: Ticks) -> None:
        ensemble = self._ensemble(ticks.symbol)
        self._keep(ensemble)
        ensemble.learn_ticks(ticks)
        self.unsaved_ticks.append((self.checkpoint.position, ticks))

    def change(self, symbol: str | None, values: dict[str, Any]) -> None:
        """Change one symbol, or all and the defaults. A refusal by one does not stop the rest."""
        if symbol is None:
            self.checkpoint.defaults = workable(self.checkpoint.defaults, values)
        refusal = None
        for name in sorted(self.ensembles) if symbol is None else [symbol]:
            ensemble = self._ensemble(name)
            try:
                ensemble.set(**values)
            except InputError as error:
                refusal = refusal or InputError(f"{name} is unchanged: {error}")
            else:
                self._keep(ensemble)
        if refusal:
            raise refusal

    def check_room(self, symbol: str | None, room: int) -> None:
        if symbol and symbol not in self.ensembles and len(self.ensembles) >= room:
            raise InputError(
                f"No room for {symbol}: its partition has its {room:,} symbols. "
                "Raise --max-symbols."
            )

    def _ensemble(self, symbol: str) -> Ensemble:
        return self.ensembles.get(symbol) or Ensemble(symbol, **asdict(self.checkpoint.defaults))

    def _keep(self, ensemble: Ensemble) -> None:
        self.ensembles[ensemble.symbol] = ensemble
        self.unsaved.add(ensemble.symbol)
        self.checkpoint.versions[ensemble.symbol] = self.checkpoint.position
