from dataclasses import replace

import numpy as np
import pytest
from msgspec import structs

import tickwise as tw
from quoting import RATE, YIELD, make_quotes, quotes_with_dividends, true_vol
from tickwise_pricer.contracts import Contract, Dividend
from tickwise_pricer.draws import Draws
from tickwise_pricer.estimates import decode, encode
from tickwise_pricer.quotes.board import make_board
from tickwise_pricer.quotes.calibration import fit_premium, price_quotes
from tickwise_pricer.quotes.chain import Quote
from tickwise_pricer.quotes.implied import value_at
from tickwise_pricer.quotes.risk_neutral import RiskNeutral
from tickwise_pricer.quotes.tracking import board_of, track
from tickwise_pricer.service import SymbolPricer
from tickwise_pricer.settings import Method, PricerSettings
from tickwise_pricer.smile.formula import Formula

MARKET = tw.Market(100, RATE, YIELD)


def test_every_kind_of_estimate_carries_its_implied_volatility():
    styles = [("american", None), ("european", None), ("bermudan", 4)]
    options = [tw.Option(r, k, 1, *s) for r in ("put", "call") for k in (90, 110) for s in styles]
    market = tw.Market(100, {0.5: 0.05, 2: 0.05}, {0.25: 0.02, 1: 0.02})
    for estimate in tw.price(options, tw.BlackScholes(0.3), market):
        assert estimate.implied_vol == pytest.approx(0.3, abs=3e-4)
        assert estimate.dividend_yield == pytest.approx(0.02)
    paying = tw.Market(100, 0.05, dividends=[(0.01, 3)])
    [call] = tw.price([tw.Option("call", 100, 1)], tw.BlackScholes(0.3), paying)
    assert call.implied_vol == pytest.approx(0.3, abs=1e-3)
    deep, expired = tw.Option("put", 300, 1), tw.Option("put", 110, 0)
    estimates = tw.price([deep, expired], tw.BlackScholes(0.3), MARKET)
    assert [each.implied_vol for each in estimates] == [None, None]


def test_a_yield_curve_sets_each_expirys_forward():
    market = tw.Market(100, 0.0, {0.5: 0.0, 1: 0.05})
    options = [tw.Option("call", 1, years, "european") for years in (0.5, 1)]
    prices = [each.price for each in tw.price(options, tw.BlackScholes(0.2), market)]
    assert prices == pytest.approx([99, 100 * np.exp(-0.05) - 1], abs=0.005)


@pytest.mark.parametrize("terms", [(0.5, -1, 1, 1, 1), (2, 0, 0, 3, -3), (6, 6, 6, 6, 6)])
def test_any_premium_keeps_the_martingale(gbm_forecast, terms):
    lengths, draws = np.full(21, 1 / 252), Draws(0, False, 0, 1 << 16, False)
    model = RiskNeutral(gbm_forecast, 100, 1, tw.Premium(*terms))
    paths = model.simulate(lengths, draws.normals(lengths), draws)
    growth = np.exp(paths.log_growth.astype(float))
    for ratio in (growth.prod(axis=0), growth.ravel()):
        assert abs(ratio.mean() - 1) < 3 * ratio.std() / len(ratio) ** 0.5
    assert growth.var() == pytest.approx(paths.variance.mean() / 252, rel=0.03)


def test_a_premium_of_zeros_changes_nothing_and_the_level_scales_the_variance(gbm_forecast):
    def vol(premium):
        market = replace(MARKET, premium=premium)
        return tw.price([tw.Option("put", 100, 0.25)], gbm_forecast, market)[0].implied_vol

    assert vol(tw.Premium()) == pytest.approx(vol(None), abs=1e-5)
    assert vol(tw.Premium(level=np.log(4))) == pytest.approx(2 * vol(None), rel=0.02)
    with pytest.raises(tw.InputError, match="learned model"):
        tw.price([], tw.BlackScholes(0.2), replace(MARKET, premium=tw.Premium()))


def test_the_fit_recovers_the_premium_that_made_the_quotes(gbm_forecast):
    truth, board = tw.Premium(level=0.5, term=-0.6, front_skew=0.8), make_board(make_quotes())
    market, rows = replace(board.market(), premium=truth), board.rows
    prices = [
        each.price for each in price_quotes(rows, board, gbm_forecast, market, Method(seed=9))
    ]
    rows["mid_vol"] = board.vols(np.array(prices), rows)
    fit = fit_premium(gbm_forecast, board, board.market(), Method())
    assert fit.rmse < 0.0015
    assert fit.premium.level == pytest.approx(truth.level, abs=0.1)
    assert fit.premium.front_skew == pytest.approx(truth.front_skew, abs=0.25)


def test_compare_finds_the_planted_quotes_and_prices_unlisted_contracts(gbm_forecast):
    quotes = make_quotes(level=0.3)
    listed = quotes.quotes["2025-11-28"]
    for place, change in ((12, 0.6), (21, -0.6)):
        right, strike, bid, ask = structs.astuple(listed[place])
        listed[place] = Quote(right, strike, bid + change, ask + change)
    comparison = tw.compare(gbm_forecast, quotes)
    core, rows = comparison.board.core, comparison.board.rows
    assert (comparison.learned.verdict[core] == "rich").all()
    gaps = np.where(core, comparison.fitted.gap_points, 0)
    for row, place, verdict in ((gaps.argmax(), 12, "rich"), (gaps.argmin(), 21, "cheap")):
        assert rows["strike"][row] == listed[place].strike
        assert comparison.fitted.verdict[row] == verdict
    [put] = tw.price([tw.Option("put", 103.3, 0.7)], gbm_forecast, comparison.market)
    assert put.implied_vol == pytest.approx(true_vol(103.3, 100, 0.3), abs=0.01)


@pytest.mark.parametrize(
    ("quotes", "problem"),
    [({"date": "2025-10-31"}, "within a week"), ({"spot": 400.0}, "own under")],
)
def test_quotes_of_another_time_or_asset_give_only_the_rate(gbm_forecast, quotes, problem):
    settings = PricerSettings(contracts=(Contract("put", 100, 0.1),))
    quoted = track(make_quotes(**quotes), gbm_forecast, settings)
    chain = SymbolPricer(settings, quoted).price(gbm_forecast)
    assert problem in quoted.problem
    assert (chain.market, chain.estimates[0].gap) == (None, None)
    assert chain.estimates[0].rate == pytest.approx(RATE, abs=1e-3)


def test_a_dividend_before_the_first_expiry_is_taken_once(gbm_forecast):
    quotes = quotes_with_dividends([(20, 1.0)], (21, 28, 91))
    dividends = (Dividend("2025-09-18", 1.0),)
    comparison = tw.compare(gbm_forecast, quotes, rate=RATE, dividends=dividends)
    assert comparison.market.spot == 100
    assert comparison.market.zero_yield(0.25) == pytest.approx(0, abs=0.01)
    assert abs(comparison.fitted.gap_points[comparison.board.core]).max() < 0.7


def test_an_untold_dividend_is_pointed_out(gbm_forecast):
    quotes = quotes_with_dividends([(20, 1.0)], (7, 21, 28, 91))
    assert "falls at 2025-09-19" in board_of(quotes, gbm_forecast, PricerSettings()).notices[-1]
    assert "falls" not in board_of(make_quotes(), gbm_forecast, PricerSettings()).notices[-1]


def test_the_smile_follows_new_quotes_and_outgrows_a_stopgap(gbm_forecast):
    settings = PricerSettings()
    first = track(make_quotes(), gbm_forecast, settings)
    flat = replace(first, smile=(Formula("w1", (0.25,)), first.smile[1]))
    for last in (first, flat):
        quoted = track(make_quotes(level=0.35), gbm_forecast, settings, last)
        [vol] = quoted.vols([(tw.Option("put", 85, 0.4), None)])
        assert vol == pytest.approx(true_vol(85, 100, 0.35), abs=0.003)
        assert quoted.fit.smile != first.fit.smile


def test_estimates_show_the_gap_to_the_market_and_keep_it_through_a_refresh(gbm_forecast):
    quotes = make_quotes()
    quote = quotes.quotes["2025-11-28"][27]
    listed = Contract(quote.right, quote.strike, expiry="2025-11-28")
    contracts = listed, Contract("put", 97, 0.4), Contract("put", 97, 3)
    settings = PricerSettings(contracts=contracts)
    pricer = SymbolPricer(settings, track(quotes, gbm_forecast, settings))
    chain = pricer.price(gbm_forecast)
    own, between, beyond = chain.estimates
    assert own.price + own.gap == pytest.approx((quote.bid + quote.ask) / 2, abs=1e-3)
    assert between.market_vol == pytest.approx(true_vol(97, 100), abs=0.003)
    assert (beyond.market_vol, beyond.gap) == (None, None)
    assert chain.market.learned_gap == pytest.approx(0.05, abs=0.015)
    assert decode(encode(chain)) == chain

    moved = pricer.refresh(gbm_forecast.at(spot=101.5)).estimates[1]
    terms = "put", 97, 0.4, 101.5, moved.rate, moved.dividend_yield, True
    assert moved.implied_vol == pytest.approx(tw.implied_vol(moved.price, *terms).vol, abs=2e-4)
    assert moved.price + moved.gap == pytest.approx(value_at(moved.market_vol, *terms), abs=0.005)
