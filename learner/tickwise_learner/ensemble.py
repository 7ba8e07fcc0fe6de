"""One symbol's learner: ticks in, forecasts out."""

import hashlib
import math
from collections.abc import Mapping
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from tickwise_learner import outlook
from tickwise_learner.forecast import Forecast
from tickwise_learner.objectives import compile_objective
from tickwise_learner.packing import pack, unpack
from tickwise_learner.payouts import Payouts
from tickwise_learner.rebuilding import check_size
from tickwise_learner.settings import LearnerSettings, changed
from tickwise_learner.status import Status
from tickwise_learner.step_model import StepModel
from tickwise_learner.steps import SCORE, STEPS_NEEDED, Mark, SavedSteps, Steps
from tickwise_streamer import clock
from tickwise_streamer.cleaning import NEVER, Cleaner
from tickwise_streamer.errors import InputError
from tickwise_streamer.ticks import Ticks, check_symbol

_THINNED_FROM = 16  # Ticks. On a smaller batch, thinning costs more than it saves.


class Snapshot(msgspec.Struct):
    symbol: str
    settings: LearnerSettings
    changes: int
    cleaner: Cleaner
    payouts: Payouts
    steps: SavedSteps


class Ensemble:
    """Learns how one asset moves. Keywords are the fields of ``LearnerSettings``."""

    def __init__(self, /, symbol: str = "", **settings: Any) -> None:
        if symbol != "":
            check_symbol(symbol)
        chosen = workable(LearnerSettings(), settings)
        self._adopt(Steps(symbol, chosen), Cleaner(chosen.arithmetic), Payouts(), 0)

    @property
    def symbol(self) -> str:
        return self.steps.symbol

    @property
    def settings(self) -> LearnerSettings:
        return self.steps.settings

    def learn(self, price: float, time: Any = None) -> None:
        """Learn one price. With no time, it is one step after the last.

        A time is a date, a datetime, ISO 8601 text, or since 1970 a float of seconds or an
        integer of nanoseconds. Prices given in turn with one time are all kept.
        """
        seen = self._cleaner.state
        moment = self._next_time() if time is None else clock.to_time(time, self.settings.calendar)
        times, ranks, prices, _, _ = self._one_tick
        try:
            times[0], prices[0] = moment, price
        except (ValueError, TypeError, OverflowError):
            raise InputError(
                f"Cannot learn the price {price!r} at {time}. Give a number."
            ) from None
        ranks[0] = seen["seen_rank"] + 1 if moment == seen["seen_time"] else 0
        self._take(self._cleaner.screen_columns(*self._one_tick))
        self.steps.scores.clear()

    def learn_ticks(self, ticks: Ticks) -> NDArray[np.void]:
        """Learn a batch, and return the ``steps.SCORE`` records of the steps that it closed."""
        kept = self._cleaner.screen(ticks)
        if len(kept) >= _THINNED_FROM and not clock.could_be_untimed(int(kept["time"][-1])):
            kept = _first_of_each_minute(kept)
        self._take(kept)
        return self._scores()

    def finish(self) -> NDArray[np.void]:
        """Say that the stream has ended, so that a tick which waits for the next is learned."""
        self._take(self._cleaner.release())
        self.steps.finish()
        return self._scores()

    def set(self, /, **changes: Any) -> None:
        """Change settings and keep what has been learned. A refusal changes nothing."""
        settings = workable(self.settings, changes)
        if settings.arithmetic != self.settings.arithmetic and self._cleaner.state["usable"]:
            raise InputError("arithmetic cannot change once learning has begun. Start anew.")
        self.steps.set(settings)
        self._cleaner.arithmetic = settings.arithmetic
        self._changes += 1

    def status(self) -> Status:
        view = self._believed()
        return view._status(view._model() if view.steps.ready else None, self._cleaner.suspect)

    def forecast(self) -> Forecast:
        view = self._believed()
        if not view.steps.ready:
            status = self.status()
            raise InputError(
                f"{self.symbol or 'The ensemble'} is warming up: it has learned {status.steps} "
                f"returns and needs {status.steps_needed}. Give it a longer history."
            )
        model = view._model()
        return Forecast(
            status=view._status(model, self._cleaner.suspect),
            model=model,
            pulse=outlook.pulse(view.steps, model),
            trading_time=outlook.trading_time(view.steps),
            splits=list(view._cleaner.splits),
            unit=view.steps.unit,
        )

    def snapshot(self) -> bytes:
        return pack(self._snapshot())

    @classmethod
    def restore(cls, data: bytes) -> "Ensemble":
        saved = unpack(data, Snapshot)
        ensemble = cls.__new__(cls)
        steps = Steps(saved.symbol, saved.settings, saved.steps)
        ensemble._adopt(steps, saved.cleaner, saved.payouts, saved.changes)
        return ensemble

    def fingerprint(self) -> str:
        """A hash of what has been learned, which ticks that were sent twice do not change."""
        cleaner = self._cleaner
        learned = self.settings, cleaner.memory, cleaner.queue, self._payouts, self.steps.save()
        return hashlib.sha256(pack(learned)).hexdigest()

    def _adopt(self, steps: Steps, cleaner: Cleaner, payouts: Payouts, changes: int) -> None:
        self.steps, self._cleaner, self._payouts = steps, cleaner, payouts
        self._changes = changes
        self._one_tick = (*np.zeros((2, 1), np.int64), *np.full((3, 1), math.nan))

    def _snapshot(self) -> Snapshot:
        parts = self._changes, self._cleaner, self._payouts, self.steps.save()
        return Snapshot(self.symbol, self.settings, *parts)

    def _next_time(self) -> int:
        state, seen = self.steps.state, int(self._cleaner.state["seen_time"])
        if seen == NEVER:
            return clock.UNTIMED_START
        if state.untimed or (state.start is None and clock.starts_untimed(seen)):
            return clock.next_untimed(seen)
        return seen + round(clock.YEAR / state.pace.inferred)

    def _take(self, kept: NDArray[np.void]) -> None:
        for time, _, price, level, lead, variation, pull, _, _ in kept.tolist():
            if self.steps.take(Mark(time, price, level, variation, pull)):
                self._payouts.observe(time, lead)

    def _scores(self) -> NDArray[np.void]:
        scores = np.array(self.steps.scores, SCORE)
        self.steps.scores.clear()
        return scores

    def _believed(self) -> "Ensemble":
        """Itself, or a copy that has learned the held ticks, which the next may yet refute."""
        if not self._cleaner.believes_held:
            return self
        copy = self.restore(self.snapshot())
        copy._take(copy._cleaner.release())
        return copy

    def _now(self) -> Mark:
        return Mark(*(self._cleaner.state[name].item() for name in ("time", "price", "level")))

    def _model(self) -> StepModel:
        return outlook.current_model(self.steps, self._now())

    def _status(self, model: StepModel | None, suspect: bool) -> Status:
        steps, cleaner, now = self.steps, self._cleaner, self._now()
        scale = steps.fine if steps.fine and steps.daily.steps < STEPS_NEEDED else steps.daily
        variance = model.mixture().moments().variance * steps.steps_per_year if model else 0.0
        return Status(
            symbol=self.symbol,
            time=now.time,
            rank=int(cleaner.state["rank"]),
            spot=now.price,
            revision=int(cleaner.state["usable"]) + self._changes,
            ready=steps.ready,
            steps=scale.steps,
            steps_needed=STEPS_NEEDED if steps.ready else max(STEPS_NEEDED, scale.steps + 1),
            volatility=steps.unit * math.sqrt(variance),
            setpoint=self.settings.complexity,
            steps_per_year=steps.steps_per_year,
            implied_yield=self._payouts.implied_yield(now.time),
            suspect=suspect,
            counts=cleaner.counts,
            notices=cleaner.all_notices + steps.notices,
            arithmetic=cleaner.arithmetic,
            **scale.health()._asdict(),
        )


def _first_of_each_minute(ticks: NDArray[np.void]) -> NDArray[np.void]:
    """No other can close a step."""
    minutes, is_first = ticks["time"] // clock.MINUTE, np.ones(len(ticks), bool)
    np.not_equal(minutes[1:], minutes[:-1], out=is_first[1:])
    return ticks.compress(is_first)


def workable(settings: LearnerSettings, changes: Mapping[str, Any]) -> LearnerSettings:
    """The changed settings, unless a new ensemble would refuse them."""
    settings = changed(settings, changes)
    clock.check_calendar(settings.calendar)
    check_size(settings)
    compile_objective(settings.objective)
    return settings
