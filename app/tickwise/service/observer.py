"""The one place where the loops tell the outside what they do."""

import logging
from collections import Counter
from collections.abc import Iterable

from tickwise_learner.status import Status
from tickwise_pricer.estimates import Chain
from tickwise_streamer.errors import InputError
from tickwise_streamer.ticks import Ticks

log = logging.getLogger("tickwise")

_LONGEST_ERROR = 500


class Observer:
    """Logs. Subclass it to display or to measure; it is called from the loops' own threads."""

    def __init__(self) -> None:
        self.dead_letters: Counter[str] = Counter()

    def notice(self, text: str) -> None:
        log.info(text)

    def warning(self, text: str) -> None:
        log.warning(text)

    def assigned(self, role: str, partitions: frozenset[int]) -> None:
        self.notice(f"This {role} now has partitions {sorted(partitions)}.")

    def released(self, symbols: Iterable[str]) -> None:
        """These symbols have moved to another process."""

    def stepped(self, loop: str, lag: int) -> None:
        """A loop has turned, and so many messages wait for it."""

    def outage(self) -> None:
        """Kafka or the store did not answer."""

    def sent(self, ticks: int) -> None:
        """Kafka has confirmed so many more ticks."""

    def learned(self, ticks: Ticks, seconds: float) -> None:
        """These ticks have been through a learner."""

    def checkpointed(self) -> None:
        """All that was learned is saved."""

    def priced(self, seconds: float) -> None:
        """A full pricing took so long."""

    def answered(self, seconds: float) -> None:
        """A tick has its first estimates, so long after it reached the bus."""

    def status(self, status: Status) -> None:
        """A symbol's learner has moved on."""

    def chain(self, chain: Chain) -> None:
        """A symbol has new estimates."""

    def dead_letter(self, reason: str, detail: str) -> None:
        self.dead_letters[reason] += 1
        count = self.dead_letters[reason]
        # A flood is logged ever more rarely.
        if count <= 10 or count.bit_count() == 1:
            self.warning(f"Dead letter ({reason}, {count:,} so far): {detail}")


def set_aside(status: Status) -> str:
    counts = ", ".join(f"{count:,} {why}" for why, count in status.counts.items())
    return counts and f"{status.symbol}: ticks set aside or adjusted: {counts}."


def describe(error: Exception) -> str:
    """In short, since an error may quote all of a huge message."""
    text = str(error) if isinstance(error, InputError) else repr(error)
    return text if len(text) <= _LONGEST_ERROR else f"{text[:_LONGEST_ERROR]}..."
