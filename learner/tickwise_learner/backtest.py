"""Scores the learner's forecasts on a stream, each one made before its return was seen."""

import math
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tickwise_learner.ensemble import Ensemble, workable
from tickwise_learner.mixture import Doubles
from tickwise_learner.settings import LearnerSettings
from tickwise_learner.status import Status
from tickwise_streamer.errors import InputError
from tickwise_streamer.ticks import Ticks

HORIZON_PERIOD = 21
"""Variances to the horizons need simulated paths, so only one row in so many has them."""
LONGEST_HORIZON = 25_200
_SLICE = 8192  # Ticks. A whole file can be one batch, whose scores would pile up.


class Scored(NamedTuple):
    symbol: str
    ticks: int
    scores: NDArray[np.void]
    """``steps.SCORE`` records."""
    variances: Doubles
    """By row and horizon: the expected sum of squared returns, that row's first. Or NaN."""


class Backtest:
    def __init__(self, horizons: Sequence[int] = (), **settings: Any) -> None:
        if not all(1 <= horizon <= LONGEST_HORIZON for horizon in horizons):
            raise InputError(f"Give horizons of 1 to {LONGEST_HORIZON:,} steps, as in 21,63.")
        workable(LearnerSettings(), settings)  # Before any file is read or written.
        self._horizons, self._settings = list(horizons), settings
        self._symbols: dict[str, _SymbolTest] = {}

    def run(self, batches: Iterable[Ticks]) -> Iterator[Scored]:
        for ticks in batches:
            if ticks.symbol not in self._symbols:
                ensemble = Ensemble(ticks.symbol, **self._settings)
                self._symbols[ticks.symbol] = _SymbolTest(ensemble, self._horizons)
            test = self._symbols[ticks.symbol]
            for start in range(0, len(ticks), _SLICE):
                part = ticks[start : start + _SLICE]
                yield test.scored(test.ensemble.learn_ticks(part), len(part))
        for test in self._symbols.values():
            yield test.scored(test.ensemble.finish(), 0)

    def statuses(self) -> list[Status]:
        return [test.ensemble.status() for test in self._symbols.values()]


class _SymbolTest:
    def __init__(self, ensemble: Ensemble, horizons: list[int]) -> None:
        self.ensemble, self._horizons = ensemble, horizons
        self._variances: dict[int, Doubles] = {}
        if horizons:
            ensemble.steps.before_row = self._look_ahead

    def scored(self, scores: NDArray[np.void], ticks: int) -> Scored:
        variances = np.full((len(scores), len(self._horizons)), math.nan)
        while self._variances:
            row, values = self._variances.popitem()
            variances[row] = values
        return Scored(self.ensemble.symbol, ticks, scores, variances)

    def _look_ahead(self) -> None:
        steps = self.ensemble.steps
        if steps.daily.steps % HORIZON_PERIOD == 0 and steps.ready:
            summed = steps.daily.model().summed_variance(self._horizons)
            self._variances[len(steps.scores)] = summed * steps.unit**2
