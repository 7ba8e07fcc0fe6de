"""How a day's variance is spread over its minutes, open and closed hours alike.

A day runs from one close to the next, and a phase is the minutes since it began.
"""

import re
from collections.abc import Iterable

import msgspec
import numpy as np
from numpy.typing import NDArray

from tickwise_streamer.clock import EVERY_DAY, WEEKDAYS

MINUTES = 1440
SLOT = 15
SLOTS = MINUTES // SLOT
NIGHT = range(5 * 60, 12 * 60)
"""21:00 to 04:00 in New York, when its stocks do not trade even in extended hours."""
GAP = 4 * 60
"""A silence this long is taken as the market being shut."""

_SESSION_SLOTS = 26
_OVERNIGHT_RATIO = 0.25  # A night's variance over a session's.
_SLOT_MEMORY = 600.0  # Steps.
_CURRENCIES = "USD|EUR|GBP|JPY|CHF|CAD|AUD|NZD"
_PAIR = re.compile(rf"\b(?P<base>\w{{3,}}?)[-/]?({_CURRENCIES}|USD[TC]|BTC|ETH)\b")


def exchange_weights() -> list[float]:
    """Variance per minute at a stock exchange: low overnight, and high at the open and close."""
    hours = (np.arange(_SESSION_SLOTS) + 0.5) * SLOT / 60
    session = 0.7 + 1.6 * np.exp(-hours / 0.8) + 0.5 * np.exp((hours - 6.5) / 0.6)
    closed = SLOTS - _SESSION_SLOTS
    return [_OVERNIGHT_RATIO * float(session.sum()) / closed] * closed + list(map(float, session))


def guess_hours(symbol: str) -> str | None:
    """A currency pair such as EURUSD trades 24/5, and any other pair 24/7."""
    pair = _PAIR.search(symbol.upper().replace("_", " "))  # A file's name has other words too.
    if not pair:
        return None
    return WEEKDAYS if re.fullmatch(_CURRENCIES, pair["base"]) else EVERY_DAY


def shares(weights: list[float]) -> NDArray[np.float64]:
    """The share of the day's variance that has passed at each slot's edge."""
    passed: NDArray[np.float64] = np.cumsum([0.0, *weights]) / sum(weights)
    return passed


class DayProfile(msgspec.Struct):
    weights: list[float] = msgspec.field(default_factory=exchange_weights)
    """Variance per minute in each slot, on no particular scale."""
    seen: list[float] = msgspec.field(default_factory=lambda: [0.0] * SLOTS)
    """How many steps' evidence each weight rests on."""

    @property
    def total(self) -> float:
        return SLOT * sum(self.weights)

    def mass(self, start: int, minutes: int) -> float:
        return sum([self.weights[slot] * covered for slot, covered in _cover(start, minutes)])

    def learn(self, start: int, minutes: int, surprise: float) -> None:
        """Take a step whose squared return was ``surprise`` times what its mass led to expect."""
        # Single minutes come in runs that are alike, so each says less than a night.
        trust = 30 if minutes < GAP else 6
        for slot, covered in _cover(start, minutes):
            evidence = covered / min(minutes, SLOT)
            self.seen[slot] = min(self.seen[slot] + evidence, _SLOT_MEMORY)
            self.weights[slot] *= 1 + evidence * (surprise - 1) / (self.seen[slot] + trust)

    def assume_always_open(self) -> None:
        known = [weight for weight, seen in zip(self.weights, self.seen, strict=True) if seen]
        self._fill(range(SLOTS), sum(known) / len(known) if known else 1.0)

    def assume_shut(self, start: int, minutes: int) -> None:
        shut = [slot for slot, covered in _cover(start, minutes) if covered == SLOT]
        session = sum(self.weights) - sum(self.weights[slot] for slot in shut)
        self._fill(shut, _OVERNIGHT_RATIO * session / (SLOTS - _SESSION_SLOTS))

    def _fill(self, slots: Iterable[int], weight: float) -> None:
        for slot in slots:
            if not self.seen[slot]:
                self.weights[slot] = weight


def _cover(start: int, minutes: int) -> list[tuple[int, int]]:
    """The slots that a step crosses, each with the minutes that it spends there."""
    crossed = []
    while minutes > 0:
        covered = min(SLOT - start % SLOT, minutes)
        crossed.append((start // SLOT % SLOTS, covered))
        start, minutes = start + covered, minutes - covered
    return crossed
