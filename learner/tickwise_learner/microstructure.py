"""What the ticks inside a minute, and the wait for them, say about a fine step's return."""

import math

import msgspec

from tickwise_learner.day_profile import GAP

_MEMORY = 3000
_LEAST_SQUARE = 1e-18  # Or the first move of a price that began flat would have no density.
_LARGEST_VARIATION = 8.0  # Over the forecast and the squared return: more is a spike that reverted.
_SQUARE_SHARE, _VARIATION_SHARE = 0.3, 0.7  # Of a step's measured variance.
_FREEDOM = 4.0  # Steps are weighted as in a Student-t fit, so that jumps do not decide.


class Microstructure(msgspec.Struct):
    price_tick: float = 0.0
    """The smallest change of price from step to step so far."""
    rate: float = math.inf
    """The variance that was forecast for the last step, per unit of its length."""
    reversion: float = 0.0
    """The share of the way back to the last few ticks' mean that the next return goes."""
    reversion_evidence: float = 0.0
    patience: float = 0.3
    """A long wait for a tick means a quiet market: variance is lower by this power of it."""
    patience_evidence: float = 0.0
    usual_wait: float = 0.0
    squares: float = 0.0
    """With ``variations``, fading sums that put the second in the scale of the first."""
    variations: float = 0.0

    def discount(self, minutes: int) -> float:
        """The share of their usual variance that so many minutes with no tick have."""
        return float(minutes**-self.patience) if minutes < GAP else 1.0

    def square(self, surprise: float, variation: float, variance: float) -> float:
        """A steadier measure of a step's variance than its squared return alone."""
        if not self.variations:
            return max(surprise**2, _LEAST_SQUARE)
        variation = self._bounded(variation, surprise, variance)
        from_ticks = _VARIATION_SHARE * variation * self.squares / self.variations
        return _SQUARE_SHARE * surprise**2 + from_ticks

    def learn(
        self, minutes: int, move: float, pull: float, variation: float, variance: float
    ) -> None:
        kept = 1 - 1 / _MEMORY
        surprise = move - self.reversion * pull
        weight = (_FREEDOM + 1) / ((_FREEDOM - 2) * variance + surprise**2)
        self.reversion_evidence = kept * self.reversion_evidence + weight * pull**2
        self.reversion += weight * pull * surprise / (self.reversion_evidence + 30)
        variation = self._bounded(variation, surprise, variance)
        self.squares = kept * self.squares + weight * surprise**2
        self.variations = kept * self.variations + weight * variation
        if minutes < GAP:
            wait = math.log(minutes) - self.usual_wait
            self.usual_wait += 0.1 * wait
            self.patience_evidence = kept * self.patience_evidence + wait**2 / 2
            self.patience -= wait * (weight * surprise**2 - 1) / (self.patience_evidence + 3)
            self.patience = min(max(self.patience, 0.0), 1.0)

    def _bounded(self, variation: float, surprise: float, variance: float) -> float:
        if not (self.variations and self.squares):
            return variation
        usual = (variance + surprise**2) * self.variations / self.squares
        return min(variation, _LARGEST_VARIATION * usual)

    def note_change(self, before: float, after: float) -> None:
        if (change := abs(after - before)) > 1e-9 * abs(before):
            self.price_tick = min(self.price_tick or change, change)
