"""How long a step is, inferred from the times at which steps have closed."""

import math
from itertools import pairwise
from statistics import median_low

import msgspec

from tickwise_streamer.clock import DAY, YEAR

SESSIONS_A_YEAR = 252.0
WEEKDAYS_A_YEAR = 261.0
DAYS_A_YEAR = 365.0

_USUAL_PACES = (DAYS_A_YEAR, SESSIONS_A_YEAR, 52.0, 26.0, 12.0, 4.0, 1.0)
_SETTLING_STEPS = 60  # After these the step keeps its length, for the networks have learned it.
_MEMORY = 1000
_KEPT_CLOSES = 300
_FIRST_WEEK = 6  # Gaps.


class Pace(msgspec.Struct):
    inferred: float = SESSIONS_A_YEAR
    """Steps per year."""
    closes: list[int] = []
    """When the latest steps closed."""
    usual_gap: int = DAY
    gaps: float = 0.0
    """With ``elapsed``, a fading count of the gaps that were one step long."""
    elapsed: float = 0.0

    @property
    def is_daily(self) -> bool:
        return 200 < self.inferred < 400

    @property
    def steps_per_session(self) -> float:
        return 1.0 if self.is_daily else self.inferred / SESSIONS_A_YEAR

    def close(self, time: int) -> float:
        """Note that a step closed, and return its length: 1 unless it spans a hole."""
        self.closes.append(time)
        del self.closes[:-_KEPT_CLOSES]
        if len(self.closes) == 1:
            return 1.0
        gap = time - self.closes[-2]
        if len(self.closes) <= _SETTLING_STEPS:
            self._settle()
        elif self._is_one_step(gap):
            self.gaps += 1 - self.gaps / _MEMORY
            self.elapsed += gap - self.elapsed / _MEMORY
        self._infer()
        if self._is_one_step(gap):
            return 1.0
        return gap / YEAR * self.inferred if gap > self.usual_gap else self.steps_per_session

    def _is_one_step(self, gap: int) -> bool:
        return 0.45 * self.usual_gap < gap <= max(2.5 * self.usual_gap, 5.5 * DAY)

    def _settle(self) -> None:
        gaps = [later - earlier for earlier, later in pairwise(self.closes)]
        self.usual_gap = median_low(gaps)
        if len(gaps) < _FIRST_WEEK and DAY < self.usual_gap < 4.5 * DAY:
            self.usual_gap = DAY  # A weekend came first.
        single = [gap for gap in gaps if self._is_one_step(gap)]
        self.gaps, self.elapsed = float(len(single)), float(sum(single))

    def _infer(self) -> None:
        if self.gaps < _FIRST_WEEK and 0.9 * DAY < self.usual_gap < 1.1 * DAY:
            return  # Until a week has passed, weekdays look like every day.
        measured = YEAR * self.gaps / self.elapsed
        # Only a long record tells a market with no holidays from one with some.
        paces = (*_USUAL_PACES, WEEKDAYS_A_YEAR) if self.gaps > 200 else _USUAL_PACES
        nearest = min(paces, key=lambda pace: abs(math.log(pace / measured)))
        # The fewer the gaps, the further a usual pace can seem to be.
        is_near = abs(math.log(nearest / measured)) < 0.02 + min(3 / self.gaps, 0.3)
        self.inferred = nearest if is_near else float(f"{measured:.2g}")
