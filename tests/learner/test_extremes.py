"""Any settings are refused in one line or work, and any prices give finite forecasts."""

import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from tickwise_learner.ensemble import Ensemble
from tickwise_learner.objective_names import BUILT_IN
from tickwise_learner.settings import LearnerSettings
from tickwise_streamer.clock import DAY, HOUR, MINUTE
from tickwise_streamer.errors import InputError
from tickwise_streamer.ticks import Ticks

EDGES = {
    "preset": ["dissertation"],
    "complexity": [4, 600],
    "dead_band": [0, 100],
    "windows": [[10], [257, 20], [20_000]],
    "population": [4, 17],
    "trials": [0, 9],
    "objective": ["0*ks", "1e99*likelihood + 1e-99*prior", "+".join(BUILT_IN)],
    "optimiser": ["genetic", "swarm"],
    "projection": ["subtractive"],
    "nodes": [["rbf", "softsign"]],
    "layers": [1, 4],
    "components": [1, 16],
    "jumps": [False, True],
    "statistics": [False, True],
    "lags": [0, 32],
    "stabilise": [False],
    "combination": ["kalman"],
    "steps_per_year": [0.01, 1e8],
}
edge_settings = st.fixed_dictionaries(
    {}, optional={name: st.sampled_from(values) for name, values in EDGES.items()}
)
stretches = st.tuples(
    st.sampled_from([MINUTE, 4 * HOUR, 13 * HOUR, DAY, 40 * DAY]),
    st.sampled_from([0, 1e-15, 0.01, 1]),
)
anything = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(), st.lists
)


def is_changed(ensemble, changes):
    before = ensemble.snapshot()
    try:
        ensemble.set(**changes)
    except InputError as error:
        message = str(error)
    else:
        return True
    assert "\n" not in message
    assert len(message) < 500
    assert ensemble.snapshot() == before
    return False


def learn_stretch(ensemble, gap, deviation, count=70):
    status = ensemble.status()
    times = (status.time or 10**18) + gap * np.arange(1, count + 1)
    moves = deviation * np.random.default_rng(0).standard_t(2, count)
    prices = (status.spot or 100) * np.exp(np.cumsum(moves).clip(-20, 20))
    scores = ensemble.learn_ticks(Ticks("", times, np.zeros(count, np.int64), prices))
    assert np.isfinite(scores.tolist()).all()


@given(st.sampled_from([*LearnerSettings.__struct_fields__]) | st.text(), anything)
@example("self", 1)
@example("two\nlines", 1)
@example("preset", "\ud800")
@example("calendar", "x" * 10_000)
@example("seed", np.longdouble(1))
def test_any_change_is_made_or_refused_in_one_line(name, value):
    ensemble = Ensemble()
    if is_changed(ensemble, {name: value}):
        assert Ensemble.restore(ensemble.snapshot()).settings == ensemble.settings


@given(st.lists(st.tuples(edge_settings, stretches), min_size=1, max_size=3))
def test_edge_settings_and_prices_give_finite_paths(phases):
    ensemble, generator = Ensemble(), np.random.default_rng(0)
    draws = generator.standard_normal((4, 64)), generator.random((4, 64))
    for changes, stretch in phases:
        is_changed(ensemble, changes)
        learn_stretch(ensemble, *stretch)
        ensemble = Ensemble.restore(ensemble.snapshot())
        if ensemble.status().ready:
            assert np.isfinite(ensemble.forecast().simulate([0, 1e-9, 0.004, 30], *draws)).all()


@pytest.mark.parametrize("gap", [MINUTE, DAY])
def test_a_leap_from_a_flat_price_is_survived(gap):
    ensemble = Ensemble()
    for deviation in (0, 3, 0, 0.01):
        learn_stretch(ensemble, gap, deviation)
    assert np.isfinite(ensemble.forecast().volatility(0.1))
