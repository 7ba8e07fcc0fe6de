import threading
import time

import numpy as np
import pytest

from tickwise_streamer import simulation
from tickwise_streamer.clock import DAY, MINUTE
from tickwise_streamer.errors import InputError
from tickwise_streamer.processes import PROCESSES
from tickwise_streamer.sources import DEMO, open_source, read_ticks


def column(spec, name="price"):
    return np.concatenate([getattr(ticks, name) for ticks in read_ticks(f"sim:{spec}")])


def returns(spec):
    return np.diff(np.log(column(spec)))


@pytest.mark.parametrize("model", PROCESSES)
@pytest.mark.parametrize("every", ["day", "trade&bounce=0.001&calendar=24/7"])
def test_ticks_depend_on_the_seed_and_not_on_batches_or_length(model, every, monkeypatch):
    spec = f"{model}?every={every}&seed=3"
    whole = [column(f"{spec}&ticks=900", name) for name in ("time", "price")]
    monkeypatch.setattr(simulation, "BATCH_SIZE", 77)
    for name, expected in zip(("time", "price"), whole, strict=True):
        assert np.array_equal(column(f"{spec}&ticks=700", name), expected[:700])
    assert not np.array_equal(column(f"{spec}1&ticks=900"), whole[1])


def test_a_plus_in_a_number_is_no_space():
    assert column("gbm?spot=1e+3")[0] == 1000


def test_drifts_share_their_shocks():
    gap = returns("gbm?drift=0.3&seed=1") - returns("gbm?drift=-0.3&seed=1")
    assert gap == pytest.approx(0.6 / 252)


@pytest.mark.parametrize(
    ("model", "vol"),
    [
        ("gbm?", 0.2),
        ("gjr?", 0.2),
        ("ngarch?", 0.2),
        ("heston?", 0.2),
        ("merton?", (0.04 + 2 * (0.03**2 + 0.05**2)) ** 0.5),
        ("regimes?switches=10", ((0.04 + 0.16) / 2) ** 0.5),
    ],
)
def test_each_process_has_its_volatility_and_drift(model, vol):
    moves = returns(f"{model}&ticks=300000&drift=0.1")
    assert moves.std() * 252**0.5 == pytest.approx(vol, rel=0.03)
    assert np.expm1(moves).mean() * 252 == pytest.approx(0.1, abs=0.025)


@pytest.mark.parametrize("model", ["gjr", "ngarch", "heston"])
def test_volatility_rises_after_falls(model):
    moves = returns(f"{model}?ticks=200000")
    assert np.corrcoef(moves[:-1], moves[1:] ** 2)[0, 1] < -0.02


def test_a_regime_can_switch_at_a_given_tick():
    ratio = returns("regimes?at=10&ticks=20&drift=0") / returns("gbm?ticks=20&drift=0")
    assert ratio[:9] == pytest.approx(1)
    assert np.median(ratio[9:]) == pytest.approx(2, abs=0.05)


def test_the_dissertations_processes_follow_its_equations():
    t = np.arange(1, 50)
    terms = {"walk": 0.05 + 0 * t, "cosine-walk": np.cos(t / 2) / (1 + np.exp(-0.02 * t)) + 0.05}
    for model, term in terms.items():
        assert column(f"{model}?sd=0&ticks=50")[1:] == pytest.approx(100 + np.cumsum(term))
    assert column("cosine?sd=0&ticks=50&spot=0")[1:] == pytest.approx(np.cos(t / 2) + 0.05)
    assert column("noise?spot=0").std() == pytest.approx(0.2, rel=0.05)
    assert np.diff(column("arithmetic")).std() * 252**0.5 == pytest.approx(20, rel=0.05)


@pytest.mark.parametrize(
    "schedule",
    [
        "ticks=10000",
        "every=week",
        "every=month&ticks=1500",
        "calendar=24/7",
        "every=minute&ticks=400000&pattern=0.5",
        "every=trade&gap=60&ticks=400000",
        "every=trade&gap=60&calendar=24/7",
    ],
)
def test_a_calendar_year_holds_the_same_variance_on_any_schedule(schedule):
    times = column(f"gbm?{schedule}", "time")
    variance = np.sum(returns(f"gbm?{schedule}") ** 2) / (np.ptp(times) / DAY / 365)
    assert variance**0.5 == pytest.approx(0.2, rel=0.04)
    assert np.all(np.diff(times) > 0)
    assert times[-1] < np.datetime64("2026", "ns").astype(np.int64)


def test_nights_hold_their_share_of_the_variance():
    spec = "gbm?every=minute&ticks=800000"
    squares, is_night = returns(spec) ** 2, np.diff(column(spec, "time")) > MINUTE
    assert squares[is_night].sum() / squares.sum() == pytest.approx(0.2, abs=0.02)


def test_trades_bounce_around_the_true_price():
    ratio = column("gbm?bounce=0.0002") / column("gbm") - 1
    assert np.abs(ratio) == pytest.approx(0.0002)
    assert np.mean(ratio > 0) == pytest.approx(0.5, abs=0.03)


def test_symbols_are_independent():
    source = open_source("sim:gbm?symbols=3&rate=0.01")
    moves = [np.diff(np.log(ticks.price)) for ticks in source]
    assert (source.symbols, source.total, source.rate) == (["GBM1", "GBM2", "GBM3"], 15000, 0.01)
    assert np.corrcoef(moves) == pytest.approx(np.eye(3), abs=0.05)


@pytest.mark.parametrize("pacing", ["pace=200", "speed=12000"])
def test_pacing_delays_the_ticks_and_does_not_change_them(pacing):
    spec, start = "gbm?ticks=50&every=minute&calendar=24/7", time.monotonic()
    assert np.array_equal(column(f"{spec}&warm=10&{pacing}"), column(spec))
    assert time.monotonic() - start >= 0.2


def test_the_demo_starts_warm_and_stops_when_closed():
    source = open_source(DEMO)
    threading.Timer(0.1, source.close).start()
    assert 2000 <= sum(map(len, source)) < source.total


@pytest.mark.parametrize(
    ("spec", "cause"),
    [
        ("nope", "no such simulator"),
        ("gbm?volatility=1", "unknown setting 'volatility'"),
        ("gbm?vol=-1", "vol"),
        ("gbm?vol=nan", "vol"),
        ("gbm?ticks=0", "ticks"),
        ("gbm?symbols=0", "symbols"),
        ("gjr?beta=0.99", "under 1"),
        ("gbm?every=week&ticks=9999", "fit in the past"),
        ("gbm?drift=900", "overflows"),
        ("gbm?vol=250", "rounds to zero"),
        ("regimes?vol=1e-300", "vol"),
    ],
)
def test_a_bad_simulator_is_refused(spec, cause):
    with pytest.raises(InputError, match=cause):
        column(spec)
