from itertools import pairwise

import numpy as np
import pytest
from scipy import integrate

from tickwise_learner.ensemble import Ensemble
from tickwise_learner.forecast import Forecast
from tickwise_learner.packing import pack, unpack
from tickwise_streamer import clock
from tickwise_streamer.errors import InputError
from tickwise_streamer.sources import read_ticks
from tickwise_streamer.ticks import Ticks


def walk(count, per_year=252, seed=0):
    shocks = np.random.default_rng(seed).standard_normal(count)
    return 100 * np.exp(np.cumsum(0.2 / np.sqrt(per_year) * shocks))


def weekdays(count):
    return np.busday_offset("2025-06-27", np.arange(1 - count, 1))


def dated(dates, prices, **columns):
    return Ticks("A", clock.close_of(dates), np.zeros(len(dates), np.int64), prices, **columns)


def learned(ticks, **settings):
    ensemble = Ensemble("A", **settings)
    ensemble.learn_ticks(ticks)
    return ensemble


def month_volatility(ticks):
    return learned(ticks).forecast().volatility(1 / 12)


def test_it_warms_up_before_it_forecasts():
    ensemble = Ensemble()
    assert not ensemble.status().ready
    for price in walk(3):
        ensemble.learn(price)
    with pytest.raises(InputError, match="2 returns and needs 60"):
        ensemble.forecast()


@pytest.mark.parametrize(
    ("dates", "per_year"),
    [
        (weekdays(1500), 261),
        (np.datetime64("2020-01-01") + np.arange(1500), 365),
        (np.datetime64("1996-01-05") + 7 * np.arange(1500), 52),
        ((np.datetime64("1900-01") + np.arange(1500)).astype("datetime64[D]"), 12),
    ],
)
def test_the_volatility_does_not_depend_on_the_sampling(dates, per_year):
    forecast = learned(dated(dates, walk(1500, per_year))).forecast()
    assert forecast.steps_per_year == per_year
    assert forecast.volatility([1 / 1000, 1 / 12, 1]) == pytest.approx(0.2, rel=0.12)


def test_prices_without_times_are_daily_unless_told_otherwise():
    daily, weekly, batched = Ensemble(), Ensemble(steps_per_year=52), Ensemble()
    prices = walk(300)
    for price in prices:
        daily.learn(price)
        weekly.learn(price)
    batched.learn_ticks(Ticks("", clock.untimed(0, 300), np.zeros(300, np.int64), prices))
    assert batched.snapshot() == daily.snapshot()
    assert daily.status().steps_per_year == 252
    assert weekly.status().volatility == pytest.approx(0.2 * np.sqrt(52 / 252), rel=0.2)


def test_a_hole_of_years_is_not_one_days_move():
    ticks = dated(weekdays(1500), walk(1500) * np.exp(-0.0004 * np.arange(1500)))
    holed = ticks[np.r_[:700, 1495:1500]]
    assert month_volatility(holed) == pytest.approx(0.2, rel=0.2)


def test_batches_restarts_and_repeats_change_nothing():
    prices = walk(300)
    prices[149] *= 3
    history = dated(np.busday_offset("1999-12-31", np.arange(-299, 1)), prices)
    [trades] = read_ticks("sim:gbm?every=trade&gap=20&ticks=3000&spot=" + str(prices[-1]))
    whole, resumed = learned(history), Ensemble("renamed")
    whole.learn_ticks(trades)
    for ticks, cuts in ((history, [0, 1, 150, 300]), (trades, [0, 1, 2, 40, 1170, 3000])):
        for start, stop in pairwise(cuts):
            resumed.learn_ticks(ticks[max(start - 5, 0) : stop])
            if resumed.status().ready:
                resumed.forecast()
            resumed = Ensemble.restore(resumed.snapshot())
    assert resumed.fingerprint() == whole.fingerprint()
    assert resumed.status().revision == whole.status().revision == 3300
    assert learned(history, seed=1).fingerprint() != learned(history).fingerprint()


def test_a_wild_print_and_a_split_leave_the_forecast_alone():
    dates, prices = weekdays(600), walk(600)
    wild, split = prices.copy(), prices.copy()
    wild[-5] *= 1.5
    split[-5:] /= 3
    without = month_volatility(dated(np.delete(dates, -5), np.delete(prices, -5)))
    assert month_volatility(dated(dates, wild)) == pytest.approx(without, rel=0.02)
    adjusted = month_volatility(dated(dates, prices))
    assert month_volatility(dated(dates, split)) == pytest.approx(adjusted, rel=0.05)


@pytest.mark.parametrize(("factor", "is_believed"), [(0.8, True), (10, False)])
def test_a_held_close_is_flagged_and_counts_if_a_crash_could_explain_it(factor, is_believed):
    prices = walk(600)
    prices[-1] *= factor
    forecast = learned(dated(weekdays(600), prices)).forecast()
    assert forecast.status.suspect
    assert forecast.spot == prices[-1 if is_believed else -2]
    assert (forecast.volatility(1 / 12) > 0.25) == is_believed
    assert any("Holding" in notice for notice in forecast.status.notices) != is_believed


def test_a_confirmed_jump_counts_at_once_and_is_forgotten_if_the_next_tick_undoes_it():
    ticks = dated(weekdays(300), walk(300) * np.repeat([1, 1 / 3, 1], [297, 2, 1]))
    ensemble = learned(ticks[:-1])
    forecast = ensemble.forecast()
    assert (forecast.spot, forecast.status.suspect) == (ticks.price[-2], False)
    assert [split.ratio for split in forecast.splits] == [3]
    ensemble.learn_ticks(ticks[-1:])
    assert not ensemble.forecast().splits
    without = month_volatility(ticks[np.r_[:297, 299]])
    assert ensemble.forecast().volatility(1 / 12) == pytest.approx(without, rel=1e-4)


@pytest.mark.parametrize("first", [np.nan, 0, 130])
def test_a_bad_first_price_without_a_time_leaves_no_trace(first):
    clean, dirty = Ensemble(), Ensemble()
    dirty.learn(first)
    for price in walk(100):
        clean.learn(price)
        dirty.learn(price)
    assert dirty.status().volatility == pytest.approx(clean.status().volatility, rel=1e-4)


def test_march_2020_raises_the_volatility_at_once(market_data):
    [ticks] = read_ticks(market_data / "chains/spy_history_to_2025-09-02.csv")
    ensemble, volatilities = Ensemble(), []
    for date in ("2020-02-19", "2020-02-24", "2020-03-16"):
        ensemble.learn_ticks(ticks[ticks.time <= clock.to_time(date)])
        volatilities.append(ensemble.forecast().volatility(1 / 12))
    assert volatilities[1] > 1.3 * volatilities[0]
    assert volatilities[2] > 0.5


@pytest.mark.parametrize("days", [300, 640, 700])
def test_the_yield_is_implied_through_a_split_and_rounding(days):
    total = walk(days)
    traded = total * 0.995 ** (np.arange(days) // 63)
    traded[-100:] /= 2
    returns = np.diff(np.log(total.round(2)), prepend=np.nan)
    status = learned(dated(weekdays(days), traded.round(2), log_return=returns)).status()
    assert status.implied_yield == pytest.approx(0.02, abs=0.001)


def test_the_arithmetic_mode_simulates_changes_of_price():
    prices = 5 + np.cumsum(np.random.default_rng(1).normal(0, 2, 800))
    ensemble = learned(dated(weekdays(800), prices), arithmetic=True)
    forecast = ensemble.forecast()
    assert forecast.spot < 0
    generator, shape = np.random.default_rng(0), (20, 8192)
    draws = generator.standard_normal(shape, np.float32), generator.random(shape, np.float32)
    changes = forecast.simulate(np.full(20, forecast.step_years), *draws).log_growth.sum(0)
    assert abs(changes.mean()) < 4 * changes.std() / np.sqrt(8192)
    assert changes.std() == pytest.approx(2 * np.sqrt(20), rel=0.15)
    with pytest.raises(InputError, match="arithmetic"):
        ensemble.set(arithmetic=False)


def test_a_forecast_describes_the_next_return_and_survives_packing():
    forecast = unpack(pack(learned(dated(weekdays(300), walk(300))).forecast()), Forecast)
    low, high = forecast.quantile([0.05, 0.95])
    assert forecast.cdf(low) == pytest.approx(0.05)
    assert integrate.quad(forecast.density, low, high)[0] == pytest.approx(0.9)
    assert forecast.sample(200_000, 1).var() == pytest.approx(forecast.moments().variance, rel=0.05)
    later = forecast.at("2025-07-01", spot=90)
    assert (later.time, later.spot) == (clock.to_time("2025-07-01"), 90)
    with pytest.raises(InputError, match="later time"):
        forecast.at("2025-01-01")


@pytest.mark.parametrize(
    ("calendar", "expiry", "sessions"),
    [
        ("XNYS", "2025-06-29", 0),
        ("XNYS", "2025-06-30T09:30-04:00", 0.2),
        ("XNYS", "2025-07-02", 3),
        ("XNYS", "2025-07-07", 4.7),
        (None, "2025-07-07", 6),
        ("24/7", "2025-07-07T16:00-04:00", 10),
    ],
)
def test_volatility_runs_on_trading_time(calendar, expiry, sessions):
    forecast = learned(dated(weekdays(300), walk(300)), calendar=calendar).forecast()
    [years] = forecast.trading_years([clock.to_time(expiry)])
    assert years * (365 if calendar == "24/7" else 261) == pytest.approx(sessions, abs=0.02)


def test_bad_input_is_refused_and_changes_nothing():
    ensemble = learned(dated(weekdays(100), walk(100)))
    before = ensemble.snapshot()
    for attempt in (
        lambda: ensemble.learn("dear"),
        lambda: ensemble.learn(100, "soon"),
        lambda: ensemble.set(calendar="MOON"),
        lambda: ensemble.set(colour=1),
        lambda: Ensemble("\ud800"),
        lambda: Ensemble.restore(before[:-9]),
    ):
        with pytest.raises(InputError):
            attempt()
    assert ensemble.snapshot() == before


def test_networks_too_large_to_send_are_refused_before_they_are_made():
    with pytest.raises(InputError, match="Lower population"):
        Ensemble(population=200, layers=4, complexity=600, windows=list(range(10, 18)))


def test_networks_that_have_grown_count_for_their_room():
    narrow = {"statistics": False, "components": 1, "complexity": 10}
    crowded = narrow | {"population": 200, "layers": 2}
    Ensemble(**crowded)
    ensemble = learned(dated(weekdays(20), walk(20)), **narrow | {"complexity": 600})
    before = ensemble.snapshot()
    with pytest.raises(InputError, match="Lower population"):
        ensemble.set(**crowded)
    assert ensemble.snapshot() == before
