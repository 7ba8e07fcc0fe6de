"""One time scale: populations of networks on sliding windows of equal steps."""

import copy
from collections.abc import Sequence
from typing import NamedTuple

import msgspec
import numpy as np
from numpy.typing import ArrayLike

from tickwise_learner import learning
from tickwise_learner.chance import seeded
from tickwise_learner.complexity import mean_complexity
from tickwise_learner.feedback import PITS, RECENT, WINDOW, ks_statistic, ks_threshold
from tickwise_learner.learning import PROGRESS, SCORE_COLUMNS, Learning
from tickwise_learner.mixture import Doubles
from tickwise_learner.network import Shape
from tickwise_learner.pace import SESSIONS_A_YEAR
from tickwise_learner.rebuilding import first_state, rebuilt, used_width, with_room
from tickwise_learner.search import search_for
from tickwise_learner.settings import LearnerSettings
from tickwise_learner.step_model import StepModel
from tickwise_learner.volatility import DAILY_RATES, FILTER, LONG_RUN

_RECORDS = {"filter": FILTER, "progress": PROGRESS, "windows": WINDOW, "pits": PITS}
_PIT_BINS = 10
_NEAR_STEPS = 30


class Health(NamedTuple):
    ks: float
    """Kolmogorov's D of the recent forecasts, each made before its outcome was seen."""
    ks_threshold: float
    complexity: float
    log_score: float
    growths: int
    prunings: int
    window_weights: dict[int, float]
    pit_histogram: list[int]


class ScaleState(msgspec.Struct):
    shape: Shape
    step_days: float
    arrays: dict[str, np.ndarray]


class Scale:
    """Learns from returns, whatever their unit and the length of their step."""

    _liveliness: float | None

    def __init__(self, settings: LearnerSettings, seed_words: Sequence[int]) -> None:
        self._step_days = 1.0
        self._adopt(settings, *first_state(settings, seeded(seed_words)))

    def learn(
        self,
        returns: Sequence[float] | Doubles,
        squares: ArrayLike = np.nan,
        spreads: ArrayLike = 0.0,
    ) -> Doubles:
        """Score each return and then learn it. ``learning`` names the columns of the result.

        ``squares`` are realised variances. ``spreads`` are half the price's tick: where positive,
        the probability of the tick's interval is scored, as a density.
        """
        steps = np.empty((len(returns), 3))
        steps[:, 0], steps[:, 1], steps[:, 2] = returns, squares, spreads
        scores, self._liveliness = np.empty((len(steps), SCORE_COLUMNS)), None
        learning.learn(self._state, self._search, self._settings.stabilise, steps, scores)
        return scores

    def set(self, settings: LearnerSettings) -> None:
        """Change the settings and keep what has been learned."""
        state = self._state
        if settings.seed != self._settings.seed:
            state = state._replace(chance=seeded([settings.seed, int(state.chance[0])]))
        self._adopt(settings, *rebuilt(state, self._search.shape, self._settings, settings))

    def pace(self, steps_per_year: float) -> None:
        """Say how long a step is. Those shorter than a day keep the daily constants per step."""
        step_days = max(1.0, SESSIONS_A_YEAR / steps_per_year)
        if step_days != self._step_days:
            self._step_days, self._liveliness = step_days, None
            # The best rate of a noisy average grows with the root of its step.
            self._state.filter["rates"] = 1 - (1 - DAILY_RATES) ** step_days**0.5

    @property
    def steps(self) -> int:
        return int(self._state.filter["steps"][0])

    @property
    def used_width(self) -> int:
        return used_width(self._state.networks, self._search.shape)

    def health(self) -> Health:
        state = self._state
        pits, progress = state.pits[0], state.progress[0]
        recent = pits["ring"][: min(pits["count"], RECENT)]
        bins = np.minimum(recent * _PIT_BINS, _PIT_BINS - 1).astype(int)
        networks = state.networks.reshape(-1, *state.networks.shape[2:])
        return Health(
            ks_statistic(pits),
            ks_threshold(len(recent)),
            mean_complexity(networks, self._search.shape),
            float(progress["log_score"]),
            int(progress["growths"]),
            int(progress["prunings"]),
            dict(state.windows[["length", "weight"]].tolist()),
            np.bincount(bins, minlength=_PIT_BINS).tolist(),
        )

    def model(self) -> StepModel:
        state, shape = self._state, self._search.shape
        volatility = state.filter[0].copy()
        return StepModel(
            shape=shape,
            networks=state.networks.copy(),
            window_weights=state.windows["weight"].copy(),
            table=learning.forecast_table(state, shape),
            mean=float(volatility["mean"]),
            lags=state.history[1 : 1 + self._settings.lags, state.progress[0]["end"]].copy(),
            levels=volatility["levels"],
            rates=volatility["rates"],
            weights=volatility["weights"],
            wander=float(volatility["wander"]),
            usual_multiple=float(state.progress[0]["usual_multiple"]) or 1.0,
            steps=self.steps,
            step_days=self._step_days,
            stabilised=self._settings.stabilise,
        )

    def liveliness(self) -> float:
        """The variance of the next few steps over the long run's. Its paths are run once a step."""
        if self._liveliness is None:
            model = self.model()
            variance = model.summed_variance(_NEAR_STEPS) / _NEAR_STEPS
            self._liveliness = float(variance / model.levels[LONG_RUN])
        return self._liveliness

    def copy(self) -> "Scale":
        twin = copy.copy(self)
        twin._state = Learning._make(array.copy() for array in self._state)
        return twin

    @property
    def state(self) -> ScaleState:
        """A view of the arrays, to pack before more is learned."""
        arrays = self._state._asdict()
        arrays |= {name: arrays[name].view(np.uint8) for name in _RECORDS}
        arrays["history"] = arrays["history"][:, : self._state.progress[0]["end"] + 1]
        return ScaleState(self._search.shape, self._step_days, arrays)

    @classmethod
    def restore(cls, settings: LearnerSettings, state: ScaleState) -> "Scale":
        arrays = {name: array.copy() for name, array in state.arrays.items()}
        arrays |= {name: arrays[name].view(dtype) for name, dtype in _RECORDS.items()}
        arrays["history"] = with_room(arrays["history"], settings)
        scale = cls.__new__(cls)
        scale._step_days = state.step_days
        scale._adopt(settings, Learning(**arrays), state.shape)
        return scale

    def _adopt(self, settings: LearnerSettings, state: Learning, shape: Shape) -> None:
        self._settings, self._state, self._search = settings, state, search_for(settings, shape)
        self._liveliness = None
