import numpy as np
import pytest
from scipy import stats

import tickwise as tw
from tickwise_learner.feedback import RECENT, ks_threshold
from tickwise_learner.learning import LOG_DENSITY, PIT, SETTLING_STEPS, VARIANCE
from tickwise_learner.network import NODE_TYPES, OUTGOING, SHARE, TYPE
from tickwise_learner.packing import pack, unpack
from tickwise_learner.scale import Scale, ScaleState
from tickwise_learner.settings import LearnerSettings, changed


def noise(count, seed=0):
    return 0.01 * np.random.default_rng(seed).standard_normal(count)


def skewed(count):
    return 0.01 * stats.jf_skew_t(2.2, 4).rvs(count, random_state=0)


def trained(returns, seed=1, **settings):
    scale = Scale(changed(LearnerSettings(), settings), [seed])
    scale.learn(returns)
    return scale


def paths_of(model, steps, count=8192, length=1.0):
    generator = np.random.default_rng(0)
    draws = generator.standard_normal((steps, count)), generator.random((steps, count))
    return model.simulate(np.full(steps, length), *draws)


def test_a_return_is_scored_by_the_forecast_made_before_it():
    scale = trained(noise(300))
    forecast = scale.model().mixture()
    [row] = scale.learn([-0.03])
    assert row[LOG_DENSITY] == pytest.approx(forecast.log_density(-0.03))
    assert row[PIT] == pytest.approx(forecast.cdf(-0.03))
    assert row[VARIANCE] == pytest.approx(forecast.moments().variance)


def test_a_tick_interval_is_scored_by_its_probability():
    scale = trained(noise(300))
    low, high = scale.model().mixture().cdf([0.005, 0.025])
    [row] = scale.learn([0.015], spreads=0.01)
    assert row[LOG_DENSITY] == pytest.approx(np.log((high - low) / 0.02))
    assert low < row[PIT] < high


def test_the_ks_test_agrees_with_scipy():
    scale = trained([])
    pits = scale.learn(skewed(700))[-RECENT:, PIT]
    assert scale.health().ks == pytest.approx(stats.kstest(pits, "uniform").statistic)
    for n in (10, 30, RECENT):
        assert ks_threshold(n) == pytest.approx(stats.kstwo.ppf(0.95, n), rel=0.003)


@pytest.mark.parametrize("settings", [{}, {"optimiser": "swarm", "layers": 2, "windows": (30, 90)}])
def test_neither_batches_nor_a_restart_change_anything(settings):
    returns = skewed(800)
    whole, pieces = trained(returns, **settings), trained(returns[:433], **settings)
    saved = unpack(pack(pieces.state), ScaleState)
    pieces = Scale.restore(changed(LearnerSettings(), settings), saved)
    for part in np.array_split(returns[433:], 100):
        pieces.learn(part)
        pieces.model()
    assert pack(pieces.state) == pack(whole.state)
    assert pack(trained(returns, seed=2, **settings).state) != pack(whole.state)


def test_the_unit_of_returns_does_not_matter():
    large, small = (trained([]).learn(skewed(400) * unit)[1:] for unit in (1, 2.0**-20))
    assert small[:, PIT] == pytest.approx(large[:, PIT], abs=0.02)


def test_it_loses_little_to_the_true_model_of_white_noise():
    returns = noise(4000)
    scores = trained([]).learn(returns)[:, LOG_DENSITY] - stats.norm(0, 0.01).logpdf(returns)
    assert -0.008 < scores[1000:].mean() < 0


def test_evolution_learns_a_shape_that_the_filter_cannot():
    returns = skewed(3000)
    evolved, fixed = (trained([], trials=n).learn(returns)[1000:, LOG_DENSITY] for n in (3, 0))
    assert evolved.mean() > fixed.mean() + 0.01


def test_doubled_volatility_is_followed_within_forty_steps():
    histories = [np.append(noise(1000, seed), 2 * noise(40, 99 + seed)) for seed in range(15)]
    variances = [trained(returns).model().mixture().moments().variance for returns in histories]
    assert np.median(variances) ** 0.5 == pytest.approx(0.02, rel=0.1)


@pytest.mark.parametrize(
    "returns",
    [
        np.zeros(400),
        np.append(np.zeros(200), noise(200)),
        np.append(noise(200), np.zeros(3000)),
        np.where(np.arange(600) % 150 == 149, 0.5, noise(600)),
        np.full(400, 0.01),
    ],
    ids=["constant", "flat at first", "flat at last", "50 sigma", "steady growth"],
)
@pytest.mark.parametrize("preset", ["default", "dissertation"])
def test_degenerate_prices_give_no_nan(returns, preset):
    scale = trained([], preset=preset)
    assert np.isfinite(scale.learn(returns)).all()
    assert np.isfinite(paths_of(scale.model(), 100, 256)).all()
    assert np.isfinite(scale.model().volatility_error([1, 252])).all()


def test_a_million_ticks_give_no_nan_and_take_no_more_room():
    scale = trained(noise(1000), windows=(20,), population=4, trials=1)
    size = len(pack(scale.state))
    assert np.isfinite(scale.learn(0.01 * np.random.default_rng(0).standard_t(3, 10**6))).all()
    assert len(pack(scale.state)) < 2 * size


@pytest.mark.parametrize("settings", [{}, {"layers": 3}, {"population": 100, "windows": (50,)}])
def test_complexity_follows_its_setpoint_up_and_down(settings):
    scale = trained(noise(200), **settings)
    for setpoint in (300, 30):
        scale.set(changed(LearnerSettings(), {**settings, "complexity": setpoint}))
        scale.learn(noise(500, setpoint))
        assert scale.health().complexity == pytest.approx(setpoint, abs=5)


def test_growth_opens_layers_and_pruning_closes_them():
    scale = trained(noise(300), layers=3, complexity=200)
    model = scale.model()
    depths = (model.networks[:, :, 1 :: model.shape.width, TYPE] > 0).sum(-1)
    assert depths.max() == 3
    scale.set(changed(LearnerSettings(), {"layers": 3, "complexity": 33, "dead_band": 1}))
    scale.learn(noise(300))
    model = scale.model()
    assert (model.networks[:, :, 1 :: model.shape.width, TYPE] > 0).sum(-1).mean() < 1.5


def test_a_rejecting_ks_test_resizes_networks_and_favours_short_windows():
    returns = np.append(noise(2000), 0.008 + noise(80))
    steered, free = (trained(returns, feedback=on, combination="equal") for on in (True, False))
    steered, free = steered.health(), free.health()
    assert steered.ks > steered.ks_threshold
    assert steered.growths > free.growths
    assert steered.complexity == pytest.approx(LearnerSettings().complexity, abs=5)
    assert steered.window_weights[160] > 1.5 * free.window_weights[160]


@pytest.mark.parametrize("combination", ["score", "kalman"])
def test_a_window_that_is_too_short_gets_little_weight(combination):
    settings = {"windows": (10, 2000), "objective": "likelihood", "combination": combination}
    scale, weights = trained(noise(500), feedback=False, **settings), []
    for part in np.split(noise(1500, seed=1), 30):
        scale.learn(part)
        weights.append(scale.health().window_weights[10])
    assert np.mean(weights) < 0.1


@pytest.mark.parametrize(
    "changes",
    [
        {"objective": "bic + anderson_darling + prior"},
        {"nodes": ["softsign", "sigmoid"]},
        {"population": 21},
        {"windows": [100, 700, 2500, 5000]},
        {"complexity": 200},
        {"layers": 2},
        {"lags": 4},
        {"optimiser": "swarm"},
        {"seed": 9},
        {"crossover": 0.9},
    ],
    ids=str,
)
def test_a_change_of_settings_keeps_what_was_learned(changes):
    returns = skewed(1600)
    scale = trained(returns[:1300])
    levels = np.array([0.02, 0.5, 0.98])
    before, untrained = scale.model().mixture().quantile(levels), trained(returns[:1300], trials=0)
    scale.set(changed(LearnerSettings(), changes))
    moved = np.abs(scale.model().mixture().quantile(levels) - before).max()
    assert moved < 0.1 * np.abs(untrained.model().mixture().quantile(levels) - before).max()
    ours, theirs = (
        each.learn(returns[1300:])[:, LOG_DENSITY].mean() for each in (scale, untrained)
    )
    assert ours > theirs


def test_node_types_give_way_to_the_new_ones():
    scale = trained(noise(100))
    scale.set(changed(LearnerSettings(), {"nodes": ["rbf"]}))
    scale.learn(noise(200))
    assert set(scale.model().networks[..., TYPE].ravel()) == {0, NODE_TYPES["rbf"]}


def test_the_dissertation_preset_fits_its_window_by_ks_and_can_be_left():
    settings = changed(LearnerSettings(), {"preset": "dissertation", "population": 20})
    assert (settings.objective, settings.windows, settings.population) == ("ks", (30,), 20)
    scale = Scale(settings, [1])
    scale.learn(noise(300))
    assert np.median(scale.state.arrays["losses"]) ** 0.5 < ks_threshold(30) / 2
    scale.set(changed(settings, {"preset": "default"}))
    assert np.isfinite(scale.learn(noise(100))).all()


def test_the_dissertation_preset_has_one_gaussian_and_challenges_every_member_each_step():
    scale = trained(noise(SETTLING_STEPS + 1), preset="dissertation")
    assert scale.state.arrays["losses"].all()
    scale.learn(noise(300))
    shares = scale.model().mixture().table[:, SHARE]
    assert shares == pytest.approx(np.full(40, 1 / 40))


@pytest.mark.parametrize(("crossover", "least", "most"), [(0, 0, 1 / 16), (1, 1, 1)])
def test_the_crossover_rate_can_be_fixed(crossover, least, most):
    settings = {"crossover": crossover, "objective": "0*ks", "trials": 1, "windows": (20,)}
    scale = trained(noise(SETTLING_STEPS + 1), projection="additive", **settings)
    assert least <= np.mean(scale.model().networks[0, 0, 0, OUTGOING:] != 0) <= most


def test_a_variance_far_below_the_squared_mean_is_not_lost_to_rounding():
    scale = trained(np.zeros(20))
    scores = scale.learn([3.0, 0.0, 0.0], squares=1e-28)
    assert (scores[:, VARIANCE] > 0).all()


def test_a_user_can_add_an_objective():
    @tw.objective
    def below_the_median(fit):
        return -fit.histogram[:128].sum()

    assert trained([], objective="below_the_median").learn(noise(600))[300:, PIT].mean() < 0.3


def test_a_faulty_objective_is_refused():
    @tw.objective
    def misspelt(fit):
        return fit.loglik

    @tw.objective
    def undefined(fit):
        return fit.count * np.nan

    for name, cause in [("misspelt", "loglik"), ("undefined", "not a finite number")]:
        with pytest.raises(tw.InputError, match=f"{name}.*{cause}"):
            tw.Ensemble(objective=name)


def test_an_information_criterion_prunes_idle_nodes_within_the_dead_band():
    plain, charged = (
        trained(noise(300), objective=name, dead_band=30, feedback=False).health().complexity
        for name in ("likelihood", "bic")
    )
    assert 35 <= charged < 40 < plain


def test_setting_nothing_changes_nothing():
    settings = {"windows": (10,), "lags": 32, "complexity": 200}
    touched, left = trained(noise(100), **settings), trained(noise(100), **settings)
    for _ in range(2):
        touched.set(changed(LearnerSettings(), settings))
    assert touched.model().mixture().cdf(0.01) == left.model().mixture().cdf(0.01)


def test_a_density_far_out_is_finite():
    mixture = trained(noise(100)).model().mixture()
    assert np.isfinite(mixture.log_density(np.geomspace(1, 1e15, 200))).all()
    assert mixture.density(np.inf) == 0


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"objective": "luck"}, "Unknown objective 'luck'"),
        ({"objective": "ks * ks"}, "Cannot read the objective"),
        ({"complexity": 3}, "out of reach"),
        ({"complexity": float("nan")}, "complexity"),
        ({"windows": [5]}, "windows"),
        ({"statistics": False, "lags": 0}, "no inputs"),
        ({"colour": 1}, "colour"),
    ],
)
def test_a_bad_setting_is_named(changes, cause):
    with pytest.raises(tw.InputError, match=cause):
        changed(LearnerSettings(), changes)


@pytest.mark.parametrize(("size", "steps", "length"), [(1, 252, 1), (25, 48, 0.25), (1, 40, 12)])
def test_paths_are_martingales_with_standard_shocks(size, steps, length):
    paths = paths_of(trained(size * skewed(1500)).model(), steps, 32_768, length)
    growth = np.exp(paths.log_growth.sum(0, np.float64))
    assert abs(growth.mean() - 1) < 4 * stats.sem(growth)
    assert paths.shock.mean(dtype=np.float64) == pytest.approx(0, abs=0.003)
    assert paths.shock.var(dtype=np.float64) == pytest.approx(1, abs=0.02)


@pytest.mark.parametrize("lengths", [[-1, 1], [1, np.nan], [np.inf, 1], [[1], [1]], [1], 1])
def test_paths_need_a_length_for_each_row_of_draws(lengths):
    with pytest.raises(tw.InputError):
        trained(noise(20)).model().simulate(lengths, *np.zeros((2, 2, 64)))


def test_paths_can_be_made_in_pieces():
    model, generator = trained(skewed(300)).model(), np.random.default_rng(0)
    normals, uniforms = generator.standard_normal((40, 512)), generator.random((40, 512))
    whole = model.simulate(np.ones(40), normals, uniforms)
    part = model.simulate(np.ones(40), normals[:, 192:], uniforms[:, 192:], first_block=3)
    assert np.array_equal(part.log_growth, whole.log_growth[:, 192:])


def test_one_year_volatility_stays_sane_along_real_series():
    from arch.data import nasdaq, sp500, wti

    for module, column in [(sp500, "Close"), (nasdaq, "Close"), (wti, "DCOILWTICO")]:
        returns = np.diff(np.log(module.load()[column].dropna().to_numpy()))
        scale = trained(returns[:60])
        for part in np.array_split(returns[60:], 120):
            assert 0.05 < scale.model().summed_variance(252) ** 0.5 < 1.5
            scale.learn(part)
