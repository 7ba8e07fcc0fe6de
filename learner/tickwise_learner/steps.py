"""Decides when a step closes, and gives it to the daily or the fine time scale."""

import math
from collections.abc import Callable
from typing import NamedTuple

import msgspec
import numpy as np

from tickwise_learner.day_profile import guess_hours
from tickwise_learner.intraday import LARGEST_SURPRISE, LEAST_SHARE, Day, Intraday
from tickwise_learner.microstructure import Microstructure
from tickwise_learner.pace import DAYS_A_YEAR, Pace
from tickwise_learner.rebuilding import check_size
from tickwise_learner.scale import Scale, ScaleState
from tickwise_learner.settings import MOST_COMPONENTS, LearnerSettings
from tickwise_streamer import clock
from tickwise_streamer.clock import DAY, HOUR, LONG_GAP, MINUTE

STEPS_NEEDED = 60

_DAYLIGHT_SAVING = 70 * MINUTE  # How far from a whole number of days two closes may be.
_NIGHT = 18 * HOUR  # From the last of a history with no times to the first tick that has one.
_EXTRA_COMPONENTS = 2


class Score(NamedTuple):
    """A return, and how it was forecast before it was learned."""

    time: int
    log_return: float
    spread: float
    """Half the price's tick. If positive, the densities and the PIT are those of that interval."""
    log_density: float
    pit: float
    variance: float
    ks: float
    complexity: float
    ewma_log_density: float


SCORE = np.dtype([(name, "i8" if name == "time" else "f8") for name in Score._fields])


class Mark(NamedTuple):
    """A clean tick at which a step may close."""

    time: int
    price: float
    level: float
    variation: float = 0.0
    pull: float = 0.0
    """With the two before it, as ``screening.TICK`` has them."""


class _Step(NamedTuple):
    """In the scales' unit."""

    time: int
    move: float
    length: float
    """Its expected variance, in usual steps."""
    spread: float
    mean: float = 0.0
    square: float = math.nan
    """Its realised variance."""


class StepsState(msgspec.Struct):
    pace: Pace = msgspec.field(default_factory=Pace)
    untimed: bool = False
    start: Mark | None = None
    """Where the next return starts."""
    waiting: Mark | None = None
    """A day's close or a day's open: the next tick will tell."""
    gap: int = LONG_GAP
    """Between the last two marks."""
    intraday: Intraday | None = None
    unit: float = 0.0
    """In the arithmetic mode, the change of price that the scales take as a return of 1."""
    microstructure: Microstructure = msgspec.field(default_factory=Microstructure)


class SavedSteps(msgspec.Struct):
    state: StepsState
    daily: ScaleState
    fine: ScaleState | None


class Steps:
    """Rows a day or more apart are steps themselves.

    Closer ticks make a fine step of each minute in which there is one, and a daily step of each
    day. So evolution does bounded work per unit of event time, however fast the ticks come.
    """

    def __init__(
        self, symbol: str, settings: LearnerSettings, saved: SavedSteps | None = None
    ) -> None:
        self.symbol, self.settings = symbol, settings
        self.state = saved.state if saved else StepsState()
        # The symbol is no part of the seed, so that renaming a file changes no result.
        self.daily = (
            Scale.restore(settings, saved.daily) if saved else Scale(settings, [settings.seed, 0])
        )
        self.fine: Scale | None = None
        if saved and saved.fine:
            self.fine = Scale.restore(_for_minutes(settings), saved.fine)
        self.scores: list[Score] = []
        self.before_row: Callable[[], None] | None = None
        """Called before each daily or slower row is scored."""

    def save(self) -> SavedSteps:
        return SavedSteps(self.state, self.daily.state, self.fine.state if self.fine else None)

    def set(self, settings: LearnerSettings) -> None:
        check_size(settings, max(scale.used_width for scale in (self.daily, self.fine) if scale))
        self.daily.set(settings)
        if self.fine:
            self.fine.set(_for_minutes(settings))
        self.settings = settings
        self.daily.pace(self.steps_per_year)
        if self.state.intraday and self.state.start:
            self.state.intraday.follow(settings.calendar, self.state.start.time)

    @property
    def steps_per_year(self) -> float:
        return self.settings.steps_per_year or self.state.pace.inferred

    @property
    def unit(self) -> float:
        return self.state.unit or 1.0

    @property
    def day_under_way(self) -> Intraday | None:
        """The intraday state, if it has had a step since the last close."""
        intraday = self.state.intraday
        return intraday if intraday and intraday.today.share else None

    @property
    def ready(self) -> bool:
        if self.daily.steps >= STEPS_NEEDED:
            return True
        intraday = self.state.intraday
        if not intraday or intraday.steps < STEPS_NEEDED or not intraday.unit_variance:
            return False
        return self.daily.steps > 0 or intraday.today.share >= LEAST_SHARE

    @property
    def notices(self) -> list[str]:
        intraday = self.state.intraday
        if not intraday or intraday.always_open or intraday.calendar or self.daily.steps:
            return []
        return [
            "Taking the hours as a US stock's until a night has passed. If they are not, pass "
            "--calendar 24/7, 24/5 or an exchange's code, or give a --history."
        ]

    def take(self, mark: Mark) -> bool:
        """Close the steps that a tick closes. False if it is not the first of its minute."""
        state = self.state
        last = state.waiting or state.start
        if last is None:
            state.start, state.untimed = mark, clock.starts_untimed(mark.time)
            return True
        if state.untimed:
            if clock.could_be_untimed(mark.time):
                self._close_row(mark)
                return True
            state.untimed = False
            state.start = last = last._replace(time=mark.time - _NIGHT)
        if mark.time // MINUTE == last.time // MINUTE:
            return False
        gap, earlier_gap = mark.time - last.time, state.gap
        state.gap = gap
        if gap < LONG_GAP or earlier_gap < LONG_GAP:
            if state.waiting:
                self._close_minute(state.waiting)
            self._close_minute(mark)
            return True
        self.finish()
        is_whole_days = (gap + _DAYLIGHT_SAVING) % DAY <= 2 * _DAYLIGHT_SAVING
        if is_whole_days or abs(gap - earlier_gap) < MINUTE:
            self._close_row(mark)
        else:
            state.waiting = mark
        return True

    def finish(self) -> None:
        """Take a waiting tick as a day's close."""
        if self.state.waiting:
            self._close_row(self.state.waiting)

    def _advance(self, mark: Mark) -> tuple[Mark, float]:
        """The step's start, and its return in the scales' unit."""
        state = self.state
        start = state.start or mark
        state.start, state.waiting = mark, None
        move = mark.level - start.level
        if self.settings.arithmetic and move and not state.unit:
            # So that changes are about the size of log returns, even from a price near zero.
            state.unit = max(abs(start.price), 100 * abs(move))
        return start, move / self.unit

    def _close_row(self, mark: Mark) -> None:
        start, move = self._advance(mark)
        if intraday := self.day_under_way:
            self._close_day(intraday, start.time)
        if self.state.intraday:
            self.state.intraday.move_to(mark.time)
        length = self._close_step(start.time, mark.time)
        if self.before_row:
            self.before_row()
        self._learn(self.daily, _Step(mark.time, move, length, self._spread(start)))

    def _close_step(self, start: int, end: int) -> float:
        """Tell the pace of a daily or slower step, and return its length."""
        pace, length = self.state.pace, 1.0
        if not self.state.untimed:
            if not pace.closes:
                pace.close(start)
            length = pace.close(end)
        self.daily.pace(self.steps_per_year)
        return length

    def _close_day(self, intraday: Intraday, time: int) -> None:
        day, square, is_first = intraday.today, intraday.square, not self.state.pace.closes
        intraday.today = Day()
        if self.state.pace.closes and time - self.state.pace.closes[-1] < LONG_GAP:
            return  # Stray ticks after a row that has already closed this day.
        length = self._close_step(time - DAY, time)
        length = day.share if is_first else length
        self.daily.learn([day.move / math.sqrt(length)], square / length)

    def _close_minute(self, mark: Mark) -> None:
        start, move = self._advance(mark)
        state = self.state
        if not state.intraday or not self.fine:
            never_shuts = state.pace.inferred == DAYS_A_YEAR
            guess = clock.EVERY_DAY if never_shuts else guess_hours(self.symbol)
            hours = self.settings.calendar or guess
            state.intraday = Intraday.create(self.settings.calendar, hours, start.time)
            self.fine = Scale(_for_minutes(self.settings), [self.settings.seed, 1])
        intraday = state.intraday
        if intraday.ends_day(mark.time):
            self._close_day(intraday, intraday.close)
        mass = intraday.step(mark.time, move)
        if intraday.weekends and len(state.pace.closes) < 7:
            state.pace.inferred = DAYS_A_YEAR
        micro, unit = state.microstructure, self.unit
        minutes = mark.time // MINUTE - start.time // MINUTE
        pull, variation = start.pull / unit, (mark.variation - start.variation) / unit**2
        length, mean = mass * micro.discount(minutes), micro.reversion * pull
        # Unbounded, one jump would raise the fine scale's long run, and all after it look calm.
        usual = micro.rate * length
        square = min(micro.square(move - mean, variation, usual), LARGEST_SURPRISE * usual)
        step = _Step(mark.time, move, length, self._spread(start), mean, square)
        variance = self._learn(self.fine, step)
        micro.rate = variance / length
        micro.learn(minutes, move, pull, variation, variance)
        micro.note_change(start.price, mark.price)

    def _spread(self, start: Mark) -> float:
        """Half the price's tick, as a return."""
        tick = self.state.microstructure.price_tick
        return tick / 2 / (self.unit if self.settings.arithmetic else start.price)

    def _learn(self, scale: Scale, step: _Step) -> float:
        """Give the scale a step as if of length 1. Keep its score, and return its variance."""
        time, move, length, spread, mean, square = step
        size = math.sqrt(length)
        [scores] = scale.learn([(move - mean) / size], square / length, spread / size).tolist()
        density, pit, variance, ks, complexity, ewma = scores
        unit = self.unit
        shift = math.log(size * unit)
        forecast = density - shift, pit, variance * length * unit**2, ks, complexity, ewma - shift
        self.scores.append(Score(time, move * unit, spread * unit, *forecast))
        return float(variance * length)


def _for_minutes(settings: LearnerSettings) -> LearnerSettings:
    """Minutes have heavier tails than days, and are so many that one window has to do."""
    windows = sorted(settings.windows)
    extra = min(_EXTRA_COMPONENTS, MOST_COMPONENTS - settings.components)
    return msgspec.structs.replace(
        settings,
        windows=(windows[len(windows) // 2],),
        components=settings.components + extra,
        complexity=max(settings.complexity, settings.inputs + settings.outputs + 3 * extra),
    )
