import itertools
import math

import arch.data.sp500
import numpy as np
import pytest

import tickwise as tw
from tickwise_pricer.draws import Draws
from tickwise_pricer.learned import Learned

MARKET, PUT = tw.Market(100, 0.04, 0.01), tw.Option("put", 100, 1)


@pytest.fixture(scope="module")
def crisis(learn):
    return learn(arch.data.sp500.load()["Adj Close"]["2003":"2008-10"]).forecast()


def assert_forward_is_right(forecast, years):
    model = Learned(forecast, 100, years, physical=False)
    steps = round(years / model.step_years)
    lengths, draws = np.full(steps, years / steps), Draws(1, False, 0, 32_768, False)
    sample = model.simulate(lengths, draws.normals(lengths), draws)
    growth = np.exp(sample.log_growth.sum(axis=0, dtype=float))
    assert growth.mean() == pytest.approx(1, abs=4 * growth.std() / len(growth) ** 0.5)
    return growth


def test_hedges_leave_the_plain_mean_alone(crisis):
    payoffs = math.exp(-0.02) * np.maximum(
        100 - 100 * math.exp(0.015) * assert_forward_is_right(crisis, 0.5), 0
    )
    [estimate] = tw.price([tw.Option("put", 100, 0.5, "european")], crisis, MARKET)
    assert estimate.price == pytest.approx(
        payoffs.mean(), abs=3 * payoffs.std() / len(payoffs) ** 0.5
    )


def test_news_has_mean_zero_and_foretells_the_variance(crisis):
    model, lengths = Learned(crisis, 100, 1, physical=False), np.full(60, 1 / 252)
    draws = Draws(2, False, 0, 32_768, False)
    sample = model.simulate(lengths, draws.normals(lengths), draws)
    news = (sample.news / sample.variance).astype(float)
    assert abs(news.mean()) < 4 * news.std() / news.size**0.5
    assert np.corrcoef(news[-2], sample.variance[-1] / sample.variance[-2])[0, 1] > 0.9


def test_the_forward_is_right_on_monthly_bitcoin(market_data):
    ensemble = tw.Ensemble(seed=1)
    for ticks in tw.read_ticks(market_data / "daily" / "investing_com_BTC_monthly.csv"):
        ensemble.learn_ticks(ticks)
    assert_forward_is_right(ensemble.forecast(), 1)


def test_prices_are_unbiased_and_drift_does_not_leak(learn):
    [exact] = tw.price([PUT], tw.BlackScholes(0.2), MARKET)
    prices = []
    for seed, drift in itertools.product(range(3), (0.3, -0.3)):
        returns = (drift - 0.02) / 252 + 0.2 / 252**0.5 * np.random.default_rng(
            seed
        ).standard_normal(4000)
        ensemble = learn(100 * np.exp(returns.cumsum()))
        prices.append(tw.price([PUT], ensemble, MARKET)[0].price / exact.price)
    assert np.mean(prices) == pytest.approx(1, abs=0.03)
    assert np.sqrt(np.mean((np.array(prices) - 1) ** 2)) < 0.06
    assert np.mean(np.abs(np.subtract(prices[::2], prices[1::2]))) < 0.04
    [physical] = tw.price([PUT], ensemble, MARKET, measure="physical")
    assert physical.price > 2 * exact.price


@pytest.mark.parametrize("right", ["put", "call"])
def test_a_chain_has_no_arbitrage(crisis, right):
    strikes, maturities = np.arange(60, 150, 10.0), (2 / 252, 1 / 12, 0.25, 0.5)
    terms = itertools.product(("american", "european"), maturities, strikes)
    options = [tw.Option(right, strike, years, style) for style, years, strike in terms]
    estimates = tw.price(options, crisis, MARKET)
    table = np.array([(each.price, 4 * each.stderr + 2e-5) for each in estimates])
    price, slack = table.T.reshape(2, 2, len(maturities), -1)
    sign = options[0].sign
    assert (price[0] >= np.maximum(sign * (100 - strikes), 0)).all()
    assert (price[0] - price[1] >= -np.hypot(*slack)).all()
    assert (np.diff(price[0], axis=0) >= -np.hypot(slack[0, 1:], slack[0, :-1])).all()
    assert (sign * np.diff(price) <= slack[..., 1:] + slack[..., :-1]).all()
    assert (np.diff(price, 2) >= -slack[..., 2:] - 2 * slack[..., 1:-1] - slack[..., :-2]).all()
    assert all(each.low <= each.price <= each.high for each in estimates)


def test_a_put_and_a_call_have_one_gamma_and_vega(gbm_forecast):
    options = [tw.Option(right, 100, 0.25, "european") for right in ("put", "call")]
    put, call = tw.price(options, gbm_forecast, MARKET, greeks=True)
    exact = tw.BlackScholes(float(gbm_forecast.volatility(0.25))).european(options[0], MARKET)
    assert (put.gamma, put.vega) == pytest.approx((call.gamma, call.vega), rel=0.03)
    assert (put.delta, put.vega) == pytest.approx((exact.delta, exact.vega), rel=0.05)
    error = float(gbm_forecast.volatility_error(0.25))
    assert (put.high - put.low) / 2 == pytest.approx(1.645 * error * exact.price, rel=0.15)


def test_the_physical_drift_stays_out_of_vega(learn):
    returns = 0.3 / 252 + 0.2 / 252**0.5 * np.random.default_rng(0).standard_normal(2000)
    pair = [tw.Option(right, 130, 1, "european") for right in ("put", "call")]
    ensemble = learn(100 * np.exp(returns.cumsum()))
    put, call = tw.price(pair, ensemble, MARKET, measure="physical", greeks=True)
    assert put.vega == pytest.approx(call.vega, rel=0.05)


def test_an_estimate_moves_only_with_the_market(gbm_forecast):
    before, after = (
        tw.price([PUT], gbm_forecast, tw.Market(spot, 0.04), greeks=True, tolerance=1)[0]
        for spot in (100, 100.01)
    )
    assert after.price - before.price == pytest.approx(0.01 * before.delta, abs=before.stderr / 10)


@pytest.mark.parametrize("spot", [-3.0, 0.0, 50.0])
def test_price_changes_give_bacheliers_value(learn, spot):
    walk = np.random.default_rng(2).standard_normal(1500).cumsum()
    forecast = learn(walk - walk[-1] + spot, arithmetic=True).forecast()
    [call] = tw.price([tw.Option("call", spot, 0.5)], forecast, tw.Market(spot, 0), greeks=True)
    vega = math.sqrt(0.5 / (2 * math.pi))
    assert call.price == pytest.approx(vega * forecast.volatility(0.5), rel=0.02)
    assert (call.delta, call.vega) == pytest.approx((0.5, vega), rel=0.05)


@pytest.mark.parametrize("daily_move", [0, 1e-6])
def test_still_prices_give_the_value_of_the_forward(learn, daily_move):
    ensemble = learn(
        100 * np.exp(daily_move * np.random.default_rng(0).standard_normal(400).cumsum())
    )
    put, call = tw.price([PUT, tw.Option("call", 100, 1)], ensemble, MARKET, greeks=True)
    assert put.price == pytest.approx(0, abs=1e-3)
    assert call.price == pytest.approx(100 * (math.exp(-0.01) - math.exp(-0.04)), abs=1e-3)
    assert call.vega == 0
