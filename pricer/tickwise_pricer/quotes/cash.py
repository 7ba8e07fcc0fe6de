"""What known cash dividends do to one expiry's forward and American calls."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from tickwise_pricer.arrays import Doubles
from tickwise_pricer.quotes.implied import value_at

Dividends = Sequence[Sequence[float]]
"""Years to each ex-date, and the amount."""

_NODES = np.linspace(-5, 5, 201)[:, None]
_WEIGHTS = np.exp(-(_NODES[:, 0] ** 2) / 2) / np.exp(-(_NODES**2) / 2).sum()


@dataclass(frozen=True)
class Cash:
    years: float
    """To the expiry."""
    dividends: Dividends = ()

    @property
    def paid(self) -> list[tuple[float, float]]:
        return sorted((each[0], each[1]) for each in self.dividends if each[0] <= self.years)

    def taken(self, rate: float) -> float:
        """From the forward."""
        return float(sum(amount * np.exp(rate * (self.years - at)) for at, amount in self.paid))

    def capture(self, vols: Doubles, strikes: Doubles, rate: float, forward: float) -> Doubles:
        """What calls gain by exercise just before the last ex-date, as in Roll's model."""
        if not self.paid:
            return np.zeros(len(strikes))
        at, amount = self.paid[-1]
        left, deviations = self.years - at, vols * np.sqrt(at)
        spots = forward * np.exp(deviations * (_NODES - deviations / 2) - rate * left)
        held = value_at(vols, 1, strikes, left, spots, rate, 0.0)
        gains = np.fmax(spots + amount - strikes - held, 0)
        return np.asarray(np.exp(-rate * at) * _WEIGHTS @ gains)
