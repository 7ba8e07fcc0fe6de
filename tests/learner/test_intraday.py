import numpy as np
import pandas as pd
import pytest

from tickwise_learner.day_profile import guess_hours
from tickwise_learner.ensemble import Ensemble
from tickwise_streamer import clock
from tickwise_streamer.sources import read_ticks
from tickwise_streamer.ticks import Ticks

QUICK = {"trials": 1, "windows": [250], "population": 4}


def learned(batches, symbol="A", **settings):
    ensemble = Ensemble(symbol, **QUICK | settings)
    for ticks in batches:
        ensemble.learn_ticks(ticks)
    return ensemble


def bars(start, stop, zone, first, last, minutes, per_year=261, night=0.2):
    """Weekday bars at 20% volatility, with a share of the variance in the gaps between days."""
    times = pd.date_range(start, stop, freq=f"{minutes}min", tz=zone, unit="ns")
    times = times[times.indexer_between_time(first, last)]
    times = times[times.day_of_week < 5].asi8
    is_gap = np.diff(times, prepend=times[0]) > minutes * clock.MINUTE
    days = len(np.unique(pd.to_datetime(times, utc=True).tz_convert(zone).date))
    shares = np.where(is_gap, night, (1 - night) * days / (~is_gap).sum())
    shocks = np.random.default_rng(0).standard_normal(len(times))
    prices = 100 * np.exp(np.cumsum(0.2 * np.sqrt(shares / per_year) * shocks))
    return Ticks("A", times, np.zeros(len(times), np.int64), prices)


@pytest.mark.parametrize(
    "schedule",
    [
        "every=trade&gap=30&bounce=0.0002&ticks=196000",
        "every=minute&overnight=0.2&pattern=0.5&ticks=98000",
    ],
)
def test_a_year_of_intraday_ticks_gives_the_true_volatility(schedule):
    forecast = learned(read_ticks(f"sim:gbm?vol=0.2&seed=1&{schedule}")).forecast()
    assert forecast.steps_per_year == 252
    assert forecast.volatility(1 / 12) == pytest.approx(0.2, rel=0.07)


@pytest.mark.parametrize(
    ("zone", "first", "last", "minutes", "night"),
    [
        ("America/New_York", "04:00", "19:55", 5, 0.1),
        ("America/New_York", "10:00", "16:00", 60, 0.2),
        ("UTC", "09:30", "16:00", 5, 0.2),
        ("Asia/Tokyo", "09:00", "15:00", 5, 0.3),
        ("Europe/London", "08:00", "16:30", 5, 0.2),
        ("Europe/Athens", "00:00", "23:45", 15, 0.0),
    ],
)
def test_any_hours_make_one_step_a_day(zone, first, last, minutes, night):
    ticks = bars("2025-01-06", "2025-05-03", zone, first, last, minutes, night=night)
    ensemble = learned([ticks])
    assert ensemble.steps.daily.steps in (84, 85)
    forecast = ensemble.forecast()
    assert forecast.volatility(1 / 12) == pytest.approx(0.2, rel=0.15)
    [week] = forecast.trading_years([forecast.time + 7 * clock.DAY]) * 261
    assert week == pytest.approx(5, abs=0.3)


@pytest.mark.parametrize(
    ("symbol", "schedule"), [("ACME", "pattern=0.7"), ("BTCUSDT", "calendar=24/7")]
)
def test_an_intraday_stream_is_ready_within_hours(symbol, schedule):
    [ticks] = read_ticks(f"sim:gbm?vol=0.2&every=minute&ticks=150&{schedule}")
    assert not learned([ticks[:30]], symbol).status().ready
    assert learned([ticks], symbol).status().volatility == pytest.approx(0.2, rel=0.3)


def history_then(volatility, minutes):
    dates = np.busday_offset("1999-12-31", np.arange(-499, 1))
    prices = np.exp(np.cumsum(np.random.default_rng(0).normal(0, 0.2 / np.sqrt(261), 500)))
    history = Ticks("A", clock.close_of(dates), np.zeros(500, np.int64), 100 * prices / prices[-1])
    return learned([history, *read_ticks(f"sim:gbm?vol={volatility}&every=minute&ticks={minutes}")])


def test_history_warms_the_daily_scale_and_today_informs_it():
    opening, calm, wild = history_then(0.2, 2), history_then(0.2, 200), history_then(0.8, 200)
    assert opening.steps.daily.steps == wild.steps.daily.steps == 499
    assert opening.status().volatility == pytest.approx(0.2, rel=0.15)
    assert wild.forecast().volatility(1 / 12) > 1.05 * calm.forecast().volatility(1 / 12)
    assert wild.forecast().volatility(1 / 252) > 1.8 * calm.forecast().volatility(1 / 252)


@pytest.mark.parametrize("volatility", [0.2, 0.8])
def test_an_option_that_expires_today_gets_the_variance_of_the_hours_left(volatility):
    forecast = history_then(volatility, 330).forecast()
    [years] = forecast.trading_years([clock.to_time("2000-01-03")])
    truth = volatility * np.sqrt(0.8 * 60 / 390 / 252)
    assert forecast.volatility(years) * np.sqrt(years) == pytest.approx(truth, rel=0.3)


def test_the_pulse_follows_each_minute_and_each_change_of_settings():
    [ticks] = read_ticks("sim:gbm?every=minute&ticks=200")
    ensemble = learned([ticks[:199]])
    for change in (lambda: ensemble.learn_ticks(ticks), lambda: ensemble.set(components=5)):
        before = ensemble.forecast().pulse
        change()
        assert ensemble.forecast().pulse == Ensemble.restore(ensemble.snapshot()).forecast().pulse
        assert ensemble.forecast().pulse != before


def test_a_burst_is_a_step_a_minute_and_takes_no_more_memory():
    batches = read_ticks("sim:gbm?every=trade&gap=0.00002&bounce=0.0001&ticks=6500000")
    ensemble, sizes = Ensemble(), []
    for ticks in batches:
        ensemble.learn_ticks(ticks)
        sizes.append(len(ensemble.snapshot()))
    assert ensemble.status().steps == 2
    assert ensemble.status().spot == ticks.price[-1]
    assert sizes[-1] < 1.01 * sizes[len(sizes) // 2]


def test_the_state_stops_growing():
    [ticks] = read_ticks("sim:gbm?every=minute&ticks=60000")
    ensemble, sizes = Ensemble(**QUICK | {"windows": [20]}), []
    for start in range(0, 60_000, 1000):
        ensemble.learn_ticks(ticks[start : start + 1000])
        sizes.append(len(ensemble.snapshot()))
    assert max(sizes[30:]) < 1.2 * max(sizes[:30])


def test_flat_prices_and_a_long_silence_give_finite_forecasts():
    [ticks] = read_ticks("sim:gbm?every=minute&ticks=1000")
    ticks.price[:200] = ticks.price[200]
    ticks.price[400:700] = ticks.price[400]
    ticks.time[900:] += 400 * clock.DAY
    ensemble = Ensemble(**QUICK)
    assert np.isfinite(ensemble.learn_ticks(ticks)["log_density"]).all()
    assert 0.02 < ensemble.forecast().volatility(1) < 0.4


@pytest.mark.parametrize(("minute", "count", "least"), [(100, 5, 0.9), (-5, 4000, 1.3)])
def test_a_spike_or_a_crash_never_calms_the_coming_hour(minute, count, least):
    [ticks] = read_ticks("sim:gbm?every=trade&gap=3&ticks=4000&seed=1")
    calm = learned([ticks]).forecast().volatility(1 / 5000)
    start = np.flatnonzero(np.diff(ticks.time // clock.MINUTE))[minute] + 2
    ticks.price[start : start + count] *= 0.9
    assert learned([ticks]).forecast().volatility(1 / 5000) > least * calm


def test_a_pair_is_recognised_inside_a_files_name():
    names = ["VENDOR_EURUSD", "SPOT-PEPEUSDT-TRADES", "BTC-USD", "SPY_USD", "METHOD"]
    assert list(map(guess_hours, names)) == ["24/5", "24/7", "24/7", None, None]


def test_assumed_hours_are_announced_and_can_be_overruled():
    [ticks] = read_ticks("sim:gbm?vol=0.2&every=minute&ticks=2000&calendar=24/7")
    ensemble = learned([ticks[900:1000]])
    assert "--calendar" in ensemble.status().notices[0]
    ensemble.set(calendar="24/7")
    ensemble.learn_ticks(ticks)
    status = ensemble.status()
    assert (status.steps_per_year, status.notices) == (365, [])
    assert status.volatility == pytest.approx(0.2, rel=0.2)


def test_a_wild_trade_and_an_overnight_split_leave_the_forecast_alone():
    [ticks] = read_ticks("sim:gbm?every=trade&gap=30&bounce=0.0002&ticks=8000")
    opening = np.flatnonzero(np.diff(ticks.time) > 12 * clock.HOUR)[-1] + 1
    wild, split = ticks.price.copy(), ticks.price.copy()
    wild[-20] *= 1.02
    split[opening:] /= 3
    clean, *dirty = (
        learned([Ticks("A", ticks.time, ticks.rank, prices)]).forecast()
        for prices in (ticks.price, wild, split)
    )
    assert [each.status.counts for each in dirty] == [{"wild_print": 1}, {"split": 1}]
    for forecast in dirty:
        assert forecast.volatility(1 / 12) == pytest.approx(clean.volatility(1 / 12), rel=0.02)
