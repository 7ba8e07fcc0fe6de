"""One symbol's ticks with the dirt set aside or adjusted, counted and reported."""

import math
from collections import Counter
from fractions import Fraction

import msgspec
import numpy as np
from numpy.typing import NDArray

from tickwise_streamer import screening
from tickwise_streamer.clock import LONG_GAP, iso
from tickwise_streamer.ticks import Ticks

KEPT_NOTICES = 12
KEPT_SPLITS = 64
NOTICED_PRINTS = 3
NEVER = np.iinfo(np.int64).min

SKIPPED = ("duplicate", "late", "bad_price")
_PLAUSIBLE_CLOSE = 0.35  # As a log return: a fall of 30%.
_COUNTED_AS = {
    screening.WILD_PRINT: "wild_print",
    screening.UNIT_CHANGE: "unit_change",
    screening.PRESUMED_SPLIT: "split",
    screening.KNOWN_SPLIT: "split",
}


class Split(msgspec.Struct, frozen=True):
    time: int
    ratio: float
    """New shares per old one."""


def _new_state() -> NDArray[np.uint8]:
    state = np.zeros(1, screening.STATE)
    state["seen_time"] = NEVER
    return state.view(np.uint8)


def _new_queue() -> NDArray[np.uint8]:
    return np.zeros(screening.OPENING, screening.HELD).view(np.uint8)


class Cleaner(msgspec.Struct, dict=True):
    """Results never depend on where a batch ends: a suspect tick is held over to the next."""

    arithmetic: bool = False
    memory: np.ndarray = msgspec.field(default_factory=_new_state)
    queue: np.ndarray = msgspec.field(default_factory=_new_queue)
    skipped: np.ndarray = msgspec.field(default_factory=lambda: np.zeros(len(SKIPPED), np.int64))
    found: dict[int, int] = {}
    """How often each verdict has been given."""
    splits: list[Split] = []
    notices: list[str] = []

    def __post_init__(self) -> None:
        self._states = self.memory.view(screening.STATE)
        self._held = self.queue.view(screening.HELD)
        self.state: screening.Record = self._states[0]

    @property
    def suspect(self) -> bool:
        """Whether a jump awaits a tick to confirm it, which the same price again does not."""
        held = self.state["held"] if self.state["started"] else 0
        return bool(held == 1 or (held > 1 and self._held[held - 1]["move"] == 0))

    @property
    def believes_held(self) -> bool:
        """Whether ticks are held that are more likely real than not.

        A close would wait a whole day for the next, so one that a crash could explain counts.
        """
        if not self.suspect:
            return bool(self.state["held"])
        unit = abs(self.state["price"]) if self.arithmetic else 1.0
        return self._holds_close and bool(abs(self._held[0]["move"]) < _PLAUSIBLE_CLOSE * unit)

    @property
    def all_notices(self) -> list[str]:
        """With one for a held close, since the wait for its verdict may be long."""
        if not (self.suspect and self._holds_close):
            return self.notices
        time, _, price, *_ = self._held[0].item()
        return [
            *self.notices,
            f"Holding the price {price:g} at {iso(time)} until another confirms it, and using "
            "the one before. If it follows a split, list that in --splits FILE.",
        ]

    @property
    def _holds_close(self) -> bool:
        return bool(self._held[0]["time"] - self.state["time"] >= LONG_GAP)

    @property
    def counts(self) -> dict[str, int]:
        counts = Counter(dict(zip(SKIPPED, self.skipped.tolist(), strict=True)))
        for verdict, reason in _COUNTED_AS.items():
            counts[reason] += self.found.get(verdict, 0)
        return dict(+counts)

    def clean(self, ticks: Ticks) -> Ticks:
        """The ticks that are kept, as traded, each with its clean move from the one before."""
        level = self._level
        return _as_ticks(ticks.symbol, self.screen(ticks), level)

    def finish(self, symbol: str) -> Ticks:
        """The ticks still held when a stream ends."""
        level = self._level
        return _as_ticks(symbol, self.release(), level)

    @property
    def _level(self) -> float:
        return float(self.state["level"]) if self.state["started"] else math.nan

    def screen(self, ticks: Ticks) -> NDArray[np.void]:
        """The ticks that are kept, as ``screening.TICK`` records."""
        log_return, split = (
            np.full(len(ticks), math.nan) if column is None else _column(column, np.float64)
            for column in (ticks.log_return, ticks.split)
        )
        time, rank = _column(ticks.time, np.int64), _column(ticks.rank, np.int64)
        price = _column(ticks.price, np.float64)
        if not len(time) == len(rank) == len(price) == len(log_return) == len(split):
            raise ValueError("Give columns of one length.")
        return self.screen_columns(time, rank, price, log_return, split)

    def screen_columns(self, *columns: np.ndarray) -> NDArray[np.void]:
        """``screen`` for columns that are known to be contiguous, typed and of one length."""
        out = np.empty(len(columns[0]) + screening.OPENING, screening.TICK)
        events, memory = self.state["events"], (self._states, self._held, self.skipped)
        count = screening.screen(*memory, self.arithmetic, out, *columns)
        return out[:count] if self.state["events"] == events else self._report(out[:count])

    def release(self) -> NDArray[np.void]:
        out = np.empty(self.state["held"], screening.TICK)
        if len(out):
            screening.decide(self._states, self._held, self.arithmetic, out, True)
        return self._report(out)

    def _report(self, rows: NDArray[np.void]) -> NDArray[np.void]:
        verdicts = rows["verdict"]
        for time, _, price, *_, ratio, verdict in rows[verdicts != screening.ORDINARY].tolist():
            count = self.found[verdict] = self.found.get(verdict, 0) + 1
            if ratio != 1:
                ratio = _round_ratio(ratio)
                self.splits = [*self.splits, Split(time, ratio)][-KEPT_SPLITS:]
            # Bad prints can be many, and must not drown out a split.
            if ratio != 1 or count <= NOTICED_PRINTS:
                notice = _notice(verdict, iso(time), price, ratio)
                self.notices = [*self.notices, notice][-KEPT_NOTICES:]
        is_set_aside = (verdicts == screening.WILD_PRINT) | (verdicts == screening.NEGATIVE_PRICE)
        return np.compress(~is_set_aside, rows)


def _column(values: np.ndarray, kind: type) -> np.ndarray:
    # A read-only or strided array would make numba compile the kernel again.
    column: np.ndarray = np.ascontiguousarray(values, kind)
    return column if column.flags.writeable else column.copy()


def _as_ticks(symbol: str, rows: NDArray[np.void], level: float) -> Ticks:
    moves = np.diff(rows["level"], prepend=level)
    return Ticks(symbol, rows["time"].copy(), rows["rank"].copy(), rows["price"].copy(), moves)


def _round_ratio(ratio: float) -> float:
    """Undo the rounding of the prices that a ratio was read from."""
    if ratio < 1:
        return 1 / _round_ratio(1 / ratio)
    simple = float(Fraction(ratio).limit_denominator(4))
    return simple if abs(simple / ratio - 1) < 0.01 else ratio


def _notice(verdict: int, moment: str, price: float, ratio: float) -> str:
    date = moment[:10]
    terms = f"{ratio:g}:1" if ratio >= 1 else f"1:{1 / ratio:g}"
    return {
        screening.WILD_PRINT: f"Set aside a wild print of {price:g} at {moment}.",
        screening.UNIT_CHANGE: f"Took a 100-fold jump at {moment} as a change of unit, not a move.",
        screening.PRESUMED_SPLIT: f"Took the jump on {date} as a {terms} split. If it was a real "
        f"move, pass --splits none, or list {date} with ratio 1 in --splits FILE.",
        screening.KNOWN_SPLIT: f"Adjusted for a {terms} split on {date}.",
        screening.NEGATIVE_PRICE: f"Set aside the negative price {price:g} at {moment}. If this "
        "asset does go below zero, pass --arithmetic to learn price differences.",
    }[verdict]
