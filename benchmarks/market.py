"""Implied volatility and the risk premium, beside QuantLib."""

import time
from dataclasses import replace
from functools import partial

import numpy as np
import polars as pl
import QuantLib as ql
from arch.data import sp500

import tickwise as tw
from daily_series import DATA
from tickwise_pricer.quotes.board import make_board
from tickwise_pricer.quotes.calibration import fit_premium, price_quotes, seen_from
from tickwise_pricer.quotes.implied import value_at
from tickwise_pricer.settings import Method

CHAINS = DATA / "chains"
CASES = {
    "spy_2025-09-02_cboe_quotedata.csv": "spy_history_to_2025-09-02.csv",
    "spy_2025-09-25_cboe_quotedata.csv": "spy_history_to_2025-09-25.csv",
    "aapl_2025-10-06_yfinance.csv": "aapl_history_to_2025-10-06.csv",
    "spx_2011-01-24_cboe_old_layout.csv": None,
}
TODAY, DAYS = ql.Date(2, 1, 2025), ql.Actual365Fixed()


def timed(work):
    start = time.process_time()
    return work(), time.process_time() - start


def flat(rate):
    return ql.YieldTermStructureHandle(ql.FlatForward(TODAY, rate, DAYS))


def sample(count):
    draw = np.random.default_rng(0)
    days, vols = draw.integers(7, 730, count), draw.uniform(0.08, 0.8, count)
    strikes = 100 * np.exp(vols * (days / 365) ** 0.5 * draw.uniform(-2, 2, count))
    return draw.choice([-1, 1], count), strikes, days, vols


def european():
    signs, strikes, days, vols = sample(200_000)
    terms = signs, strikes, days / 365, 100
    prices = value_at(vols, *terms)
    tw.implied_vol(1, "put", 100, 1, 100)
    found, ours = timed(lambda: tw.implied_vol(prices, *terms).vol)
    rows = list(zip(signs.tolist(), strikes.tolist(), prices.tolist(), strict=True))
    _, theirs = timed(lambda: [ql.blackFormulaImpliedStdDev(s, k, 100, p) for s, k, p in rows])
    print(
        f"European: {1e6 * ours / len(rows):.2f} µs a quote, QuantLib "
        f"{1e6 * theirs / len(rows):.2f} µs; largest error {abs(found - vols).max():.1e}"
    )


def quantlib_values(signs, strikes, days, rate, payout, scheme):
    """For each American on a spot of 100, the function from its volatility to its value."""
    ql.Settings.instance().evaluationDate = TODAY
    vol, spot = ql.SimpleQuote(0.2), ql.QuoteHandle(ql.SimpleQuote(100))
    surface = ql.BlackConstantVol(TODAY, ql.NullCalendar(), ql.QuoteHandle(vol), DAYS)
    process = ql.BlackScholesMertonProcess(
        spot, flat(payout), flat(rate), ql.BlackVolTermStructureHandle(surface)
    )
    engine = ql.QdFpAmericanEngine(process, scheme)

    def value(option, level):
        vol.setValue(level)
        return option.NPV()

    for sign, strike, day in zip(signs.tolist(), strikes.tolist(), days.tolist(), strict=True):
        exercise = ql.AmericanExercise(TODAY, TODAY + day)
        option = ql.VanillaOption(ql.PlainVanillaPayoff(sign, strike), exercise)
        option.setPricingEngine(engine)
        yield partial(value, option)


def quantlib_implied(prices, signs, strikes, days, rate, payout):
    """By the fast scheme, with Brent's method."""

    def solve(value, price):
        return ql.Brent().solve(lambda vol: value(vol) - price, 1e-5, 0.5, 0.02, 2)

    scheme = ql.QdFpAmericanEngine.fastScheme()
    return list(map(solve, quantlib_values(signs, strikes, days, rate, payout, scheme), prices))


def american(rate=0.05, payout=0.02):
    signs, strikes, days, vols = sample(1000)
    scheme = ql.QdFpAmericanEngine.accurateScheme()
    values = quantlib_values(signs, strikes, days, rate, payout, scheme)
    prices = np.array([value(vol) for value, vol in zip(values, vols, strict=True)])
    held = np.flatnonzero(prices > np.maximum(signs * (100 - strikes), 0) + 1e-3)
    quotes, days = (prices[held], signs[held], strikes[held]), days[held]
    found, ours = timed(lambda: tw.implied_vol(*quotes, days / 365, 100, rate, payout, True).vol)
    _, theirs = timed(lambda: quantlib_implied(*quotes, days, rate, payout))
    print(
        f"American: {1e6 * ours / len(held):.1f} µs a quote, QuantLib's fast scheme with Brent "
        f"{1e6 * theirs / len(held):.0f} µs; largest error "
        f"{100 * abs(found - vols[held]).max():.4f} point"
    )


def heston_errors(rows, is_test):
    """Calibrated to the same volatilities, by their own squared error."""
    spot = ql.QuoteHandle(ql.SimpleQuote(1))
    start = np.median(rows["mid_vol"]) ** 2
    model = ql.HestonModel(ql.HestonProcess(flat(0), flat(0), spot, start, 2, 0.05, 0.8, -0.6))
    engine, helpers = ql.AnalyticHestonEngine(model, 64), []
    for years, strike, forward, vol in rows[["years", "strike", "forward", "mid_vol"]].tolist():
        term, quote = ql.Period(round(365 * years), ql.Days), ql.QuoteHandle(ql.SimpleQuote(vol))
        terms = term, ql.NullCalendar(), 1, strike / forward, quote, flat(0), flat(0)
        helpers.append(ql.HestonModelHelper(*terms, ql.BlackCalibrationHelper.ImpliedVolError))
        helpers[-1].setPricingEngine(engine)
    train = [helper for helper, held in zip(helpers, is_test, strict=True) if not held]
    model.calibrate(train, ql.LevenbergMarquardt(), ql.EndCriteria(400, 40, 1e-8, 1e-8, 1e-8))
    return np.array([helper.calibrationError() for helper in helpers])[is_test]


def premium(chain, history):
    board, ensemble = make_board(tw.read_quotes(CHAINS / chain)), tw.Ensemble()
    closes = sp500.load()["Close"][:"2011-01-21"]
    index = pl.DataFrame({"date": closes.index.to_numpy(), "close": closes.to_numpy()})
    for ticks in tw.read_ticks(CHAINS / history if history else index):
        ensemble.learn_ticks(ticks)
    forecast, rows = seen_from(ensemble.forecast(), board), board.rows[board.core]
    is_test = (np.arange(len(rows)) - rows["expiry"].searchsorted(rows["expiry"])) % 4 == 2
    train, test = board.core.copy(), rows[is_test]
    train[train] = ~is_test

    def errors(terms):
        market = replace(board.market(), premium=terms)
        estimates = price_quotes(test, board, forecast, market, Method(seed=1))
        return board.vols(np.array([each.price for each in estimates]), test) - test["mid_vol"]

    alone = errors(tw.Premium())
    fit, ours = timed(lambda: fit_premium(forecast, board, board.market(), Method(), fitted=train))
    heston, theirs = timed(lambda: heston_errors(rows, is_test))
    alone, fitted, heston = (
        100 * np.mean(e**2) ** 0.5 for e in (alone, errors(fit.premium), heston)
    )
    print(
        f"{' '.join(chain.split('_')[:2]):16} {len(test):6} {alone:8.2f} {fitted:8.2f} "
        f"{heston:7.2f} {fitted / heston:6.2f} {ours:7.1f} {theirs:9.1f}"
    )


def main():
    ql.Settings.instance().evaluationDate = TODAY
    european()
    american()
    if not CHAINS.is_dir():
        print("The premium needs the market data in ../shared/data.")
        return
    print("RMSE in volatility points on every fourth core strike, fitted on the others")
    print("chain            quotes  history  premium  Heston  ratio  fit, s  Heston, s")
    for chain, history in CASES.items():
        premium(chain, history)


if __name__ == "__main__":
    main()
