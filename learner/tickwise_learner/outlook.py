"""Brings the daily scale up to the present, without changing what it has learned."""

import math

import numpy as np

from tickwise_learner.day_profile import NIGHT
from tickwise_learner.step_model import StepModel
from tickwise_learner.steps import Mark, Steps
from tickwise_learner.trading_time import TradingTime
from tickwise_learner.volatility import LONG_RUN

_PULSE_MINUTES = 30


def current_model(steps: Steps, now: Mark) -> StepModel:
    """The daily model, having seen the part of a step that has passed since it last learned."""
    state = steps.state
    start, intraday = state.start or now, state.intraday
    move = (now.level - start.level) / steps.unit
    square, length = move * move, 0.0
    if intraday and intraday.today.share:
        move, square = move + intraday.today.move, square + intraday.square
        length = intraday.today.share * state.pace.steps_per_session
    elif now.time > start.time:
        length = min((now.time - start.time) / state.pace.usual_gap, 1.0)
    if not steps.daily.steps:
        first_day = steps.new_scale(0)
        first_day.learn([move / math.sqrt(length)], [square / length])
        return first_day.model()
    excess = max(length, 1.0)
    return steps.daily.model().after(move / math.sqrt(excess), square / excess, length / excess)


def trading_time(steps: Steps, model: StepModel) -> TradingTime:
    state, calendar = steps.state, steps.settings.calendar
    intraday, closes = state.intraday, state.pace.closes if state.pace.is_daily else []
    if not intraday or not steps.fine or not intraday.today.share or not state.pace.is_daily:
        return TradingTime(calendar, steps.steps_per_year, np.array(closes, np.int64))
    if intraday.phase > NIGHT.start or not closes:
        closes = [*closes, intraday.close]
    fine = steps.fine.model()
    liveliness = fine.summed_variance(_PULSE_MINUTES) / _PULSE_MINUTES / fine.levels[LONG_RUN]
    per_day = liveliness * intraday.unit_variance * intraday.profile.total * intraday.signal
    pulse = float(np.clip(per_day / model.mixture().moments().variance, 0.25, 25))
    weights = list(intraday.profile.weights)
    return TradingTime(calendar, steps.steps_per_year, np.array(closes, np.int64), weights, pulse)
