"""Volatility's clock: how much trading lies between now and a later moment."""

import msgspec
import numpy as np
from numpy.typing import ArrayLike, NDArray

from tickwise_learner import day_profile
from tickwise_learner.pace import DAYS_A_YEAR, WEEKDAYS_A_YEAR
from tickwise_streamer import clock
from tickwise_streamer.clock import DAY, YEAR

_PACES = {clock.EVERY_DAY: DAYS_A_YEAR, clock.WEEKDAYS: WEEKDAYS_A_YEAR}
_MORE_THAN_WEEKDAYS = 300  # Steps a year.


class TradingTime(msgspec.Struct, frozen=True):
    calendar: str | None
    steps_per_year: float
    closes: np.ndarray
    """When the latest daily steps closed. Empty if steps are not days: time then runs evenly."""
    weights: list[float] | None = None
    """The day's profile, if intraday ticks have shown it."""

    def years(self, now: int, times: ArrayLike) -> NDArray[np.float64]:
        moments = np.maximum(np.asarray(times, np.int64), now)
        if not len(self.closes) or not moments.size:
            return (moments.astype(np.float64) - now) / YEAR
        market = self.market()
        first = now // DAY - 2
        count = int(moments.max()) // DAY + 3 - first
        closes = clock.usual_closes(first, count, self.calendar)
        # Each day's last phase, as a share of it: 0 if the market is shut.
        ends = np.nan_to_num(1 - clock.sessions(first, count, market) / DAY)
        is_even = market == clock.EVERY_DAY or self.calendar == clock.WEEKDAYS
        weights = self.weights or ([1.0] if is_even else day_profile.exchange_weights())
        edges, shares = np.linspace(0, 1, len(weights) + 1), day_profile.shares(weights)
        before = np.cumsum([0, *np.interp(ends, edges, shares)])

        def position(time: NDArray[np.int64] | int) -> NDArray[np.float64]:
            day = np.searchsorted(closes, time)
            phase = np.minimum(1 - (closes[day] - time) / DAY, ends[day])
            return np.asarray(before[day] + np.interp(phase, edges, shares))

        sessions = position(moments) - position(now)
        return sessions / _PACES.get(market, self.steps_per_year)

    def market(self) -> str:
        """The calendar given; or else New York's, unless the stream has traded on its holidays."""
        if self.calendar:
            return self.calendar
        if self.steps_per_year > _MORE_THAN_WEEKDAYS:
            return clock.EVERY_DAY
        first = int(self.closes[0]) // DAY - 2
        count = int(self.closes[-1]) // DAY + 3 - first
        days = np.searchsorted(clock.usual_closes(first, count, None), self.closes)
        shut = np.isnan(clock.sessions(first, count, clock.NEW_YORK)[days])
        # The first close may only mark where a first, partial day began.
        return clock.WEEKDAYS if shut[1:].any() or shut[-1] else clock.NEW_YORK
