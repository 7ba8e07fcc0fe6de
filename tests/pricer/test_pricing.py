import math
import tracemalloc

import numpy as np
import pytest
from scipy import stats

import tickwise as tw
from tickwise_pricer.cases import Case, price_cases
from tickwise_pricer.draws import REPLICATES, Draws
from tickwise_pricer.settings import Method
from tickwise_pricer.sobol import DIRECTIONS

MODEL, MARKET = tw.BlackScholes(0.2), tw.Market(spot=36, rate=0.06)
PUT, BERMUDAN = tw.Option("put", 40, 1), tw.Option("put", 40, 1, "bermudan", 50)
EUROPEAN = tw.Option("put", 40, 1, "european")
PUT_VALUE, BERMUDAN_VALUE, EUROPEAN_VALUE = 4.486674, 4.477811, 3.844308


def one(option, model=MODEL, market=MARKET, **method):
    [estimate] = tw.price([option], model, market, **method)
    return estimate


def test_the_direction_numbers_are_scipys():
    bits = 18  # As far as the most paths reach.
    points = stats.qmc.Sobol(32, scramble=False, bits=32).random_base2(bits)
    # In Gray code order, the point before each power of two is one direction alone.
    np.testing.assert_array_equal(
        DIRECTIONS[:, :bits].T / 2**32, points[2 ** np.arange(1, bits + 1) - 1]
    )


def test_each_replicate_is_a_shifted_sobol_sequence():
    normals = Draws(5, False, 0, 64 * REPLICATES, False).normals(np.ones(1), extra=31)
    ours = np.roll(stats.norm.cdf(normals[:, ::REPLICATES].astype(float)), -1, axis=0).T
    digits = (ours * 64).astype(int)
    theirs = (stats.qmc.Sobol(32, scramble=False).random(64) * 64).astype(int)
    np.testing.assert_array_equal(digits ^ digits[0], theirs)


@pytest.mark.parametrize("antithetic", [False, True])
def test_bridged_steps_are_independent_normals_however_they_are_chunked(antithetic):
    lengths = np.random.default_rng(0).uniform(0.01, 1, 45)
    normals = Draws(1, False, 0, 1 << 15, antithetic).normals(lengths)
    np.testing.assert_allclose(np.cov(normals), np.eye(45), atol=0.04)
    assert stats.kstest(normals.ravel(), "norm").statistic < 0.002
    chunk = Draws(1, False, 3072, 1024, antithetic).normals(lengths)
    np.testing.assert_array_equal(chunk, normals[:, 3072:4096])
    mirrored = np.allclose(
        normals[:, :REPLICATES], -normals[:, REPLICATES : 2 * REPLICATES], atol=1e-4
    )
    assert mirrored == antithetic


@pytest.mark.parametrize(("option", "exact"), [(PUT, PUT_VALUE), (BERMUDAN, BERMUDAN_VALUE)])
def test_the_tolerance_is_reached_and_stderr_is_the_real_spread(option, exact):
    estimates = [one(option, seed=seed, tolerance=0.001) for seed in range(200)]
    prices, errors = np.array([(each.price, each.stderr) for each in estimates]).T
    assert errors.max() <= 0.001
    assert np.sqrt(np.mean((prices - exact) ** 2)) < 0.001
    assert prices.std() == pytest.approx(errors.mean(), rel=0.25)


@pytest.mark.parametrize("antithetic", [False, True])
@pytest.mark.parametrize("basis", ["laguerre", "hermite", "monomial"])
def test_other_bases_and_antithetic_paths(basis, antithetic):
    estimate = one(BERMUDAN, basis=basis, antithetic=antithetic)
    assert estimate.price == pytest.approx(BERMUDAN_VALUE, abs=0.003)
    assert estimate != one(BERMUDAN)


def test_strikes_that_share_a_rule_are_priced_as_if_alone():
    options = [
        tw.Option(right, strike, 1) for strike in range(70, 140, 10) for right in ("put", "call")
    ]
    for market in (
        tw.Market(100, 0.06, 0.04),
        tw.Market(100, 0.06, dividends=[(0.4, 2), (0.9, 2)]),
    ):
        together = [each.price for each in tw.price(options, MODEL, market)]
        alone = [one(option, market=market).price for option in options]
        np.testing.assert_allclose(together, alone, atol=0.007)


def test_premium_boundary_and_upper_bound():
    estimate = one(PUT, boundary=True, upper_bound=True)
    assert estimate.premium == pytest.approx(PUT_VALUE - EUROPEAN_VALUE, abs=0.003)
    assert not estimate.exercise_now
    assert estimate.price < estimate.upper_bound
    assert PUT_VALUE < estimate.upper_bound < PUT_VALUE + 0.05
    years, spots = np.array(estimate.boundary).T
    critical = float(np.interp(0.5, years, spots))
    half = tw.Option("put", 40, 0.5)
    assert one(half, market=tw.Market(critical - 0.2, 0.06)).exercise_now
    assert not one(half, market=tw.Market(critical + 0.2, 0.06)).exercise_now
    assert one(tw.Option("call", 40, 1)).premium == 0


@pytest.mark.parametrize(
    ("spot", "exact"),  # By bumping QuantLib's integral equation.
    [
        (132, (0.9677, 6.305, 7.735, 0.01178, -0.3427)),
        (134, (0.9909, 1.85, 2.319, 0.01146, -0.09686)),
        (135, (1, 0, 0, 0, 0)),
    ],
)
def test_greeks_beside_the_exercise_boundary(spot, exact):
    found = one(
        tw.Option("call", 100, 1), tw.BlackScholes(0.25), tw.Market(spot, 0.03, 0.07), greeks=True
    )
    assert (found.delta, found.vega, found.rho) == pytest.approx(exact[:3], rel=0.02, abs=1e-9)
    assert (found.gamma, found.theta) == pytest.approx(exact[3:], rel=0.05, abs=1e-9)


@pytest.mark.parametrize("seed", range(3))
def test_rho_and_psi_where_the_yield_equals_the_rate(seed):
    ensemble = tw.Ensemble()
    for ticks in tw.read_ticks("sim:gjr?ticks=1500&seed=1"):
        ensemble.learn_ticks(ticks)
    option, market = tw.Option("put", 94, 1 / 12, "european"), tw.Market(100, 0.04, 0.04)
    found = one(option, ensemble, market, greeks=True, seed=seed)
    # For a European, both follow from delta under any model whose paths scale with the spot.
    psi = -found.delta * 100 / 12
    assert (found.psi, found.rho) == pytest.approx((psi, -psi - found.price / 12), rel=0.1)


def test_no_options_give_no_estimates():
    assert tw.price([], MODEL, MARKET) == []


@pytest.mark.parametrize("right", ["put", "call"])
def test_closed_forms_agree_with_the_simulation(right):
    option, market = tw.Option(right, 40, 1, "european"), tw.Market(36, {0.5: 0.02, 2: 0.05}, 0.03)
    estimate = one(option, market=market, greeks=True)
    for name, value in MODEL.european(option, market)._asdict().items():
        assert getattr(estimate, name) == pytest.approx(value, rel=0.01), name
    assert estimate.rate == pytest.approx(0.04)
    assert MODEL.european(EUROPEAN, MARKET).price == pytest.approx(EUROPEAN_VALUE, abs=1e-6)


def test_a_rate_curve_sways_early_exercise():
    early, late = ({0.5: rate, 1: 0.06} for rate in (0.12, 0))
    rising, falling = (one(PUT, market=tw.Market(40, curve)).price for curve in (late, early))
    assert rising > one(PUT, market=tw.Market(40, 0.06)).price + 0.05 > falling + 0.1


def test_an_event_adds_its_variance_only_to_later_expiries():
    market = tw.Market(36, 0.06, events=[(0.5, 0.1), (0.6, 0.05)])
    before = tw.Option("put", 40, 0.4, "european")
    found = [each.price for each in tw.price([before, EUROPEAN], MODEL, market)]
    wider = tw.BlackScholes(math.hypot(0.2, 0.1, 0.05))
    expected = [MODEL.european(before, MARKET).price, wider.european(EUROPEAN, MARKET).price]
    assert found == pytest.approx(expected, abs=0.0015)


def test_interest_runs_without_trading_time():
    estimate = one(tw.Option("put", 40, 0.01, "european", trading_years=0), greeks=True)
    assert estimate.price == pytest.approx(40 * math.exp(-0.0006) - 36, abs=1e-4)
    assert estimate.delta == pytest.approx(-1, abs=1e-3)


def test_a_users_own_paths():
    shocks = np.random.default_rng(0).standard_normal((60_000, 50))
    logs = np.cumsum(0.04 / 50 + 0.2 / 50**0.5 * shocks, axis=1)
    logs = logs[logs[:, -1].argsort()]  # Their order must not matter.
    paths = tw.Paths(36 * np.exp(np.pad(logs, ((0, 0), (1, 0)))), years=1)
    estimate = one(BERMUDAN, paths)
    assert estimate.price == pytest.approx(BERMUDAN_VALUE, abs=3 * estimate.stderr + 0.005)
    assert not estimate.converged
    found = one(PUT, paths, greeks=True)
    slopes = found.delta, found.gamma, found.vega, found.theta
    assert slopes == pytest.approx((-0.6968, 0.0867, 10.94, -0.4736), rel=0.15)
    with pytest.raises(tw.InputError, match="paths' steps"):
        one(tw.Option("put", 40, 2), paths)
    with pytest.raises(tw.InputError, match="start at the market's spot"):
        one(PUT, paths, tw.Market(40, 0.06))


def test_rows_of_a_table_share_paths_wherever_they_stand():
    options, wilder = [PUT, tw.Option("put", 44, 1)], tw.BlackScholes(0.4)
    cases = [Case("", option, model, MARKET) for option in options for model in (MODEL, wilder)]
    done = []
    found = price_cases(cases, Method(), done.append)
    assert done == [2, 2]
    assert [each.price for each in found[1::2]] == [
        each.price for each in tw.price(options, wilder, MARKET)
    ]


def test_results_do_not_depend_on_threads(gbm_forecast):
    options = [tw.Option("put", strike, years) for strike in (90, 100) for years in (0.1, 0.5)]
    runs = [
        tw.price(
            options, gbm_forecast, tw.Market(100, 0.04), greeks=True, threads=n, tolerance=0.002
        )
        for n in (1, 2, 5)
    ]
    assert runs[0] == runs[1] == runs[2]


def test_a_spent_budget_is_reported_and_memory_stays_bounded():
    one(PUT)
    tracemalloc.start()
    estimate = one(PUT, tolerance=4e-6, seconds=0.5, threads=2)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert not estimate.converged
    assert estimate.price == pytest.approx(PUT_VALUE, abs=0.004)
    assert peak < 150e6


def test_horizons_of_a_continuous_model_are_priced_as_if_alone_on_any_threads():
    options = [tw.Option("put", 40, years) for years in (0.3, 0.7, 1.1)]
    alone = [one(option, threads=1) for option in options]
    assert tw.price(options, MODEL, MARKET, threads=3) == alone


def test_no_price_passes_what_the_underlying_is_worth():
    call = tw.Option("call", 100, 1, "european")
    found = one(call, tw.BlackScholes(5), tw.Market(100, 0.04, 0.02), tolerance=3)
    assert 90 < found.price <= 100 * math.exp(-0.02) + 1e-9
