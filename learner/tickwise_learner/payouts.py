"""The dividend yield that adjusted and traded prices imply."""

import math

import msgspec

from tickwise_streamer.clock import DAY, YEAR

_SMALLEST = 2e-4  # Smaller differences wait until they add up.
_WINDOW = 350 * DAY  # Four quarterly dividends and never five, though their dates wander.
_STOPPED = 400 * DAY  # Even a yearly dividend would have come by then.


class Payouts(msgspec.Struct):
    """Tracks how far clean returns have run ahead of the traded price.

    Rounding makes that lead jitter but never build up, so only its rise over a year is read.
    """

    start: int | None = None
    lead: float = 0.0
    rises: list[tuple[int, float]] = []

    def observe(self, time: int, lead: float) -> None:
        if self.start is None:
            self.start, self.lead = time, lead
        elif abs(lead - self.lead) > _SMALLEST:
            recent = [rise for rise in self.rises if rise[0] > time - _WINDOW]
            self.rises, self.lead = [*recent, (time, lead - self.lead)], lead

    def implied_yield(self, now: int) -> float:
        """The year of payouts up to the latest one, unless they have stopped."""
        if self.start is None or not self.rises or now - self.rises[-1][0] > _STOPPED:
            return 0.0
        paid = math.fsum(rise for _, rise in self.rises)
        years = min(max((now - self.start) / YEAR, 0.25), 1.0)
        return round(max(paid, 0.0) / years, 5)
