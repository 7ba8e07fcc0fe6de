"""Brings the daily scale up to the present, without changing what it has learned."""

import math

import numpy as np
from msgspec.structs import replace

from tickwise_learner.day_profile import NIGHT
from tickwise_learner.step_model import StepModel
from tickwise_learner.steps import STEPS_NEEDED, Mark, Steps
from tickwise_learner.trading_time import TradingTime

_LEAST_PULSE, _LARGEST_PULSE = 0.25, 25.0


def current_model(steps: Steps, now: Mark) -> StepModel:
    """The daily model, as it will be if the rest of the step under way is as expected."""
    state, model = steps.state, steps.daily.model()
    start, intraday = state.start or now, steps.day_under_way
    move = (now.level - start.level) / steps.unit
    square, length = move * move, min((now.time - start.time) / state.pace.usual_gap, 1.0)
    if intraday:
        move, square = move + intraday.today.move, square + intraday.square
        length = intraday.today.share * state.pace.steps_per_session
    if not length:
        return model
    if length < 1 and model.steps:
        square, length = square + (1 - length) * (model.weights @ model.levels), 1
    copy = steps.daily.copy()
    copy.learn([move / math.sqrt(length)], square / length)
    # Only volatility moves: networks that evolved anew with each tick would make prices jitter.
    model = replace(copy.model(), networks=model.networks, window_weights=model.window_weights)
    return _as_measured(model) if intraday and model.stabilised else model


def _as_measured(model: StepModel) -> StepModel:
    """Leave the networks only the shape: realised variance is far steadier than their returns."""
    size = math.sqrt(model.weights @ model.levels / model.mixture().moments().variance)
    return replace(model, say=0.0, table=model.table * [1, size, size])


def trading_time(steps: Steps) -> TradingTime:
    pace, intraday, weights = steps.state.pace, steps.day_under_way, None
    closes = pace.closes if pace.is_daily else []
    if intraday and pace.is_daily:
        weights = list(intraday.profile.weights)
        if intraday.phase > NIGHT.start or not closes:
            closes = [*closes, intraday.close]
    calendar = steps.settings.calendar
    return TradingTime(calendar, steps.steps_per_year, np.array(closes, np.int64), weights)


def pulse(steps: Steps, model: StepModel) -> float:
    """The variance of the coming minutes by the fine scale, over that by the daily one."""
    intraday = steps.day_under_way
    if not intraday or not steps.fine:
        return 1.0
    if intraday.steps < STEPS_NEEDED or not steps.state.pace.is_daily:
        return 1.0
    liveliness = steps.fine.liveliness()
    per_day = liveliness * intraday.unit_variance * intraday.profile.total * intraday.signal
    return min(max(per_day / model.mixture().moments().variance, _LEAST_PULSE), _LARGEST_PULSE)
