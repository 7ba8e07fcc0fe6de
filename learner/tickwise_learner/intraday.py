"""Turns minute-by-minute returns into steps of even size, and into each day's variance."""

import math

import msgspec

from tickwise_learner.day_profile import GAP, MINUTES, NIGHT, SLOTS, DayProfile
from tickwise_streamer import clock
from tickwise_streamer.clock import MINUTE

LEAST_SHARE = 0.08
"""Of a day's variance: about two hours. Less says too little about the whole day."""
LARGEST_SURPRISE = 30.0
"""The most that one step counts for, in usual steps, toward a slow mean."""

_SHUT_DAY = 0.05  # What a day without trading adds to a gap, in days of variance.
_LONGEST_WEEKEND = 4  # Days. A longer gap is a hole in the data, whose weekdays count in full.
_BOUNCE_MEMORY, _LEVEL_MEMORY = 5000, 1500
_SETTLING_STEPS = 15  # Until then the level is too rough to teach the profile.
# By day of the week, counted from a Thursday: phases at which no weekday market trades.
_WEEKEND = {2: range(12 * 60, MINUTES), 3: range(17 * 60, 22 * 60)}


class Day(msgspec.Struct):
    """What has happened since the last daily step closed."""

    move: float = 0.0
    share: float = 0.0
    """Of a whole day's variance, as the profile has it."""
    open_squares: float = 0.0
    gap_squares: float = 0.0


class Intraday(msgspec.Struct):
    calendar: str | None
    always_open: bool = False
    weekends: bool = False
    day: int = 0
    close: int = 0
    """The usual close of ``day``."""
    phase: int = 0
    today: Day = msgspec.field(default_factory=Day)
    profile: DayProfile = msgspec.field(default_factory=DayProfile)
    steps: int = 0
    unit_variance: float = 0.0
    """A slow mean of squared return per unit of the profile's mass."""
    previous: float = 0.0
    products: float = 0.0
    """With ``squares``, fading sums that measure how each return undoes the last."""
    squares: float = 1.0

    @classmethod
    def create(cls, calendar: str | None, hours: str | None, start: int) -> "Intraday":
        intraday = cls(calendar)
        intraday._assume(hours)
        intraday.move_to(start)
        return intraday

    def follow(self, calendar: str | None, now: int) -> None:
        """Change calendar. If its days end at another time, the profile has to be learned anew."""
        if clock.usual_close(self.day, calendar) != self.close:
            self.profile, self.unit_variance, self.steps, self.close = DayProfile(), 0.0, 0, 0
        self.calendar = calendar
        self._assume(calendar)
        self.move_to(now)

    @property
    def signal(self) -> float:
        """The share of squared returns that is not bid-ask bounce, by their autocorrelation."""
        correlation = self.products / self.squares
        evidence = correlation**2 * min(self.steps, 2 * _BOUNCE_MEMORY)  # About 1 by chance.
        return min(max(1 + 2 * correlation * evidence / (evidence + 3), 0.05), 1.5)

    @property
    def square(self) -> float:
        """Today's realised variance so far."""
        return self.signal * self.today.open_squares + self.today.gap_squares

    def move_to(self, time: int) -> None:
        minute = time // MINUTE
        if not self.close // MINUTE - MINUTES < minute <= self.close // MINUTE:
            self.day = clock.day_of(minute * MINUTE, self.calendar)
            self.close = clock.usual_close(self.day, self.calendar)
        self.phase = max(MINUTES - (self.close // MINUTE - minute), 0)

    def ends_day(self, time: int) -> bool:
        """Whether a tick comes after the close of a day that traded.

        An evening's trading that nothing follows, as on a Friday, belongs to the next session.
        """
        traded = self.phase > NIGHT.start and self.today.share >= LEAST_SHARE
        return traded and time // MINUTE > self.close // MINUTE

    def step(self, time: int, move: float) -> float:
        """Take the move up to ``time``, and return its variance relative to a typical minute's."""
        start, day = self.phase % MINUTES, self.day + self.phase // MINUTES
        self.move_to(time)
        days: float
        days, minutes = divmod(max((self.day - day) * MINUTES + self.phase - start, 1), MINUTES)
        is_gap = days > 0 or minutes >= GAP
        if not is_gap:
            self._notice_hours()
        elif not self.weekends:
            days, minutes = self._skip_shut_days(days, start, minutes)
        total = self.profile.total
        mass = self.profile.mass(start, minutes) + days * total
        surprise = self._measure(move, mass, is_gap)
        if surprise is not None and days < 1 and minutes and self.steps > _SETTLING_STEPS:
            self.profile.learn(start, minutes, surprise)
        self.today.move += move
        self.today.share += mass / total
        return mass

    def _notice_hours(self) -> None:
        if self.calendar:
            return
        if self.phase in _WEEKEND.get(self.day % 7, ()) and not self.weekends:
            # The profile has taken lulls for nights, so it starts again.
            self.profile = DayProfile([self.profile.total / MINUTES] * SLOTS)
            self._assume(clock.EVERY_DAY)
        elif self.phase in NIGHT and not self.always_open:
            self._assume(clock.WEEKDAYS)

    def _assume(self, hours: str | None) -> None:
        if hours in (clock.EVERY_DAY, clock.WEEKDAYS):
            self.always_open, self.weekends = True, hours == clock.EVERY_DAY
            self.profile.assume_always_open()

    def _skip_shut_days(self, days: float, start: int, minutes: int) -> tuple[float, int]:
        if days and minutes > 22 * 60:  # A currency's weekend, give or take.
            days, minutes = days + 1, 0
        if minutes >= GAP:
            self.profile.assume_shut(start, minutes)
        return days * (_SHUT_DAY if days <= _LONGEST_WEEKEND else 5 / 7), minutes

    def _measure(self, move: float, mass: float, is_gap: bool) -> float | None:
        """Add a move to the sums, and return its square over the expected one, if there is one."""
        square = move * move
        if is_gap:
            self.today.gap_squares += square
        else:
            self.today.open_squares += square
        self.steps += 1
        if self.unit_variance < 1e-100:  # The price has not moved yet, or not for ages.
            self.unit_variance = square / mass / self.steps
            return None
        surprise = min(square / (mass * self.unit_variance), LARGEST_SURPRISE)
        size = 0.0 if is_gap else math.copysign(math.sqrt(surprise * mass), move)
        self.products += size * self.previous - self.products / _BOUNCE_MEMORY
        self.squares += size * size - self.squares / _BOUNCE_MEMORY
        self.previous = size
        self.unit_variance *= 1 + (surprise - 1) / min(self.steps, _LEVEL_MEMORY)
        return surprise
