import numpy as np
import pytest
import QuantLib as ql
from scipy.special import ndtr

from tickwise_pricer.quotes.implied import implied_vol, value_at
from tickwise_streamer.errors import InputError


def american(sign, strike, days, rate, payout, vol):
    today, count = ql.Settings.instance().evaluationDate, ql.Actual365Fixed()
    curves = [ql.YieldTermStructureHandle(ql.FlatForward(today, r, count)) for r in (payout, rate)]
    vols = ql.BlackVolTermStructureHandle(ql.BlackConstantVol(today, ql.NullCalendar(), vol, count))
    process = ql.BlackScholesMertonProcess(ql.QuoteHandle(ql.SimpleQuote(100)), *curves, vols)
    option = ql.VanillaOption(
        ql.PlainVanillaPayoff(sign, strike), ql.AmericanExercise(today, today + days)
    )
    option.setPricingEngine(ql.QdFpAmericanEngine(process))
    return option.NPV()


def test_european_prices_round_trip_wherever_they_determine_the_volatility():
    draw, n = np.random.default_rng(0), 200_000
    years, vol = np.exp(draw.uniform(np.log([1e-4, 0.005]), np.log([30, 4]), (n, 2))).T
    rate, payout = draw.uniform(-0.02, 0.1, (2, n))
    forward, deviation = 100 * np.exp((rate - payout) * years), vol * years**0.5
    strike = forward * np.exp(deviation * draw.uniform(-30, 30, n) * draw.random(n) ** 2)
    sign = draw.choice([-1, 1], n)
    d1 = np.log(forward / strike) / deviation + deviation / 2
    legs = forward * ndtr(sign * d1), strike * ndtr(sign * (d1 - deviation))
    vega = forward * np.exp(-d1 * d1 / 2) * (years / 2 / np.pi) ** 0.5
    determined = 1e-15 * np.maximum(*legs) < 1e-11 * vega
    price = sign * (legs[0] - legs[1]) * np.exp(-rate * years)

    found = implied_vol(price, sign, strike, years, 100, rate, payout)
    assert determined.mean() > 0.7
    assert abs(found.vol - vol)[determined].max() < 1e-10
    assert (np.isnan(found.vol) == (found.reason != "")).all()


def test_american_volatilities_agree_with_quantlib():
    draw, checked = np.random.default_rng(1), 0
    for _ in range(300):
        days, sign = int(np.exp(draw.uniform(0, 7.5))), int(draw.choice([-1, 1]))
        vol, rate, payout = draw.uniform([0.05, 0, -0.02], [1.2, 0.12, 0.1])
        strike = 100 * np.exp(vol * (days / 365) ** 0.5 * draw.uniform(-2.5, 2.5))
        price, lower = (american(sign, strike, days, rate, payout, v) for v in (vol, vol - 0.001))
        terms = sign, strike, days / 365, 100, rate, payout, True
        assert value_at(vol, *terms) == pytest.approx(price, abs=2e-5 * max(strike, 100))
        if price - lower > 1e-4:
            assert implied_vol(price, *terms).vol == pytest.approx(vol, abs=2e-4)
            checked += 1
    assert checked > 240


@pytest.mark.parametrize(
    ("price", "terms", "reason"),
    [
        (9.0, {"american": True}, "below"),
        (10.0, {"american": True}, "no time value"),
        (0.0, {"right": "call"}, "no time value"),
        (106.0, {}, "above"),
        (110.0, {"american": True}, "above"),
        (12.0, {"years": 0}, "expired"),
        (np.nan, {}, "missing"),
        (12.0, {"right": "straddle"}, "out of range"),
        (12.0, {"strike": -1}, "out of range"),
        (15.0, {"american": True, "years": 50, "dividend_yield": -0.3}, "out of range"),
        (15.0, {"american": True, "rate": -0.01, "dividend_yield": -0.03}, "two exercise"),
    ],
)
def test_a_price_with_no_volatility_gets_a_reason(price, terms, reason):
    usual = {"right": "put", "strike": 110, "years": 1, "spot": 100, "rate": 0.05}
    found = implied_vol(price, **usual | terms)
    assert np.isnan(found.vol)
    assert reason in str(found.reason)


def test_an_american_put_may_be_worth_more_than_any_european():
    vol = implied_vol(106, "put", 110, 1, 100, 0.05, american=True).vol
    assert american(-1, 110, 365, 0.05, 0, float(vol)) == pytest.approx(106, abs=0.005)


def test_arrays_of_different_lengths_are_refused():
    with pytest.raises(InputError, match="one length"):
        implied_vol([1, 2], "put", [1, 2, 3], 1, 1)
