"""Times the Longstaff-Schwartz put beside its peers, and a chain on learned models.

Usage: pricing.py [PYTHON]. FinancePy needs an older numba: PYTHON is that of its environment.
"""

import subprocess
import sys
import time

import arch.data.sp500
import numpy as np
import QuantLib as ql

import tickwise as tw
from tickwise_pricer.contracts import Contract
from tickwise_pricer.service import SymbolPricer
from tickwise_pricer.settings import PricerSettings

PUT, PUT_MARKET = tw.Option("put", 40, 1), tw.Market(spot=36, rate=0.06)
BERMUDAN, AMERICAN = 4.477811, 4.486674  # By quadrature, and by QuantLib's integral equation.
PEER_PATHS, PEER_SEEDS = 100_000, 8
CHAIN_MARKET = tw.Market(spot=100, rate=0.04, dividend_yield=0.015)
CHAIN = [
    tw.Option(right, strike, days / 252)
    for days in (5, 10, 21, 42, 63, 84, 126, 168, 210, 252)
    for strike in np.linspace(82, 118, 10).tolist()
    for right in ("put", "call")
]
TODAY, DAYS = ql.Date(1, 1, 2020), ql.Actual365Fixed()
FINANCEPY = f"""
import time
from financepy.models.equity_lsmc import BoundaryFitTypes, equity_lsmc
from financepy.utils.global_types import OptionTypes
put, basis = OptionTypes.AMERICAN_PUT.value, BoundaryFitTypes.LAGUERRE.value
for seed in range({PEER_SEEDS + 1}):
    started = time.perf_counter()
    price = equity_lsmc(36.0, 0.06, 0, 0.2, {PEER_PATHS}, 50, 1.0, put, 40.0, 3, basis, 0, seed)
    print("result", time.perf_counter() - started, price)
"""


def learn(closes):
    ensemble = tw.Ensemble(seed=1)
    for close in closes:
        ensemble.learn(close)
    return ensemble.forecast()


def _quantlib_terms(option, vol, market):
    ql.Settings.instance().evaluationDate = TODAY
    process = ql.BlackScholesMertonProcess(
        ql.QuoteHandle(ql.SimpleQuote(market.spot)),
        ql.YieldTermStructureHandle(ql.FlatForward(TODAY, market.dividend_yield, DAYS)),
        ql.YieldTermStructureHandle(ql.FlatForward(TODAY, market.rate, DAYS)),
        ql.BlackVolTermStructureHandle(ql.BlackConstantVol(TODAY, ql.NullCalendar(), vol, DAYS)),
    )
    payoff = ql.PlainVanillaPayoff(option.sign, option.strike)
    exercise = ql.AmericanExercise(TODAY, TODAY + round(option.years * 365))
    return ql.VanillaOption(payoff, exercise), process


def quantlib_american(option, vol, market):
    """By the integral equation where that applies, and else by extrapolated finite differences."""
    contract, process = _quantlib_terms(option, vol, market)
    if not market.dividends and min(market.rate, market.dividend_yield) >= 0:
        scheme = ql.QdFpAmericanEngine.highPrecisionScheme()
        contract.setPricingEngine(ql.QdFpAmericanEngine(process, scheme))
        return contract.NPV()
    dates = [TODAY + round(years * 365) for years, _ in market.dividends]
    cash = ql.DividendVector(dates, [amount for _, amount in market.dividends])
    values = []
    for size in (700, 1400):
        contract.setPricingEngine(ql.FdBlackScholesVanillaEngine(process, cash, size, size))
        values.append(contract.NPV())
    return 2 * values[1] - values[0]


def quantlib_lsm(seed, option=PUT, vol=0.2, market=PUT_MARKET):
    contract, process = _quantlib_terms(option, vol, market)
    engine = ql.MCAmericanEngine(
        process, "pseudorandom", timeSteps=50, requiredSamples=PEER_PATHS, polynomOrder=3, seed=seed
    )
    contract.setPricingEngine(engine)
    return contract.NPV()


def numpy_lsm(seed):
    half = np.random.default_rng(seed).standard_normal((50, PEER_PATHS // 2))
    spots = 0.9 * np.exp(np.cumsum(0.04 / 50 + 0.2 / 50**0.5 * np.hstack([half, -half]), axis=0))
    discount, flows = np.exp(-0.06 / 50), np.maximum(1 - spots[-1], 0)
    for spot in spots[-2::-1]:
        flows *= discount
        inside = np.flatnonzero(spot < 1)
        payoff = 1 - spot[inside]
        design = np.vander(payoff, 4)
        hold = design @ np.linalg.solve(design.T @ design, design.T @ flows[inside])
        flows[inside[payoff > hold]] = payoff[payoff > hold]
    return 40 * discount * flows.mean()


def timed(function, seeds):
    """The mean seconds of a call, after one to warm up, and the results. Every seed is new."""
    function(seeds + 1)
    started = time.perf_counter()
    results = [function(seed) for seed in range(1, seeds + 1)]
    return (time.perf_counter() - started) / seeds, results


def report(name, seconds, prices, exact):
    rmse = np.sqrt(np.mean((np.array(prices) - exact) ** 2))
    print(f"  {name:42}{seconds * 1e3:10.2f} ms   RMSE {rmse:.5f}")


def put(financepy):
    print("The Longstaff-Schwartz put, on one core")
    for option, exact in (
        (tw.Option("put", 40, 1, "bermudan", 50), BERMUDAN),
        (PUT, AMERICAN),
    ):

        def price(seed, option=option):
            method = {"seed": seed, "tolerance": 1e-3, "threads": 1}
            return tw.price([option], tw.BlackScholes(0.2), PUT_MARKET, **method)[0].price

        report(f"Tickwise, {option.style}", *timed(price, 400), exact)
    report("QuantLib LSM, 100,000 paths, 50 dates", *timed(quantlib_lsm, PEER_SEEDS), BERMUDAN)
    report("NumPy LSM, the same", *timed(numpy_lsm, PEER_SEEDS), BERMUDAN)
    if not financepy:
        print("  FinancePy: give the python of an environment that has it")
        return
    lines = subprocess.check_output([financepy, "-c", FINANCEPY], text=True).splitlines()
    rows = np.array([line.split()[1:] for line in lines if line.startswith("result")], float)[1:]
    report("FinancePy LSM, the same", rows[:, 0].mean(), rows[:, 1], BERMUDAN)


def chain(name, forecast):
    forecast = forecast.at(spot=100)
    print(f"200 Americans out to a year on {name}: volatility {forecast.volatility(1):.1%}")

    def prices(options, **method):
        return lambda seed: [
            each.price for each in tw.price(options, forecast, CHAIN_MARKET, seed=seed, **method)
        ]

    exact = np.array(prices(CHAIN, tolerance=0.0015)(0))
    for label, method in (
        ("one core, with the band", {"threads": 1}),
        ("two cores", {"threads": 2}),
        ("one core, with Greeks too", {"threads": 1, "greeks": True}),
    ):
        report(label, *timed(prices(CHAIN, **method), 10), exact)
    for label, row in (("one put of three months", 88), ("one put of a year", 188)):
        report(label, *timed(prices([CHAIN[row]], threads=1), 20), exact[row])

    contracts = tuple(Contract(each.right, each.strike, each.years) for each in CHAIN)
    pricer = SymbolPricer(PricerSettings(rate=0.04, dividend_yield=0.015, contracts=contracts))
    pricer.price(forecast)
    moved = forecast.at(spot=100.1)
    seconds, _ = timed(lambda _: len(pricer.refresh(moved).estimates), 2000)
    print(f"  {'a refresh':42}{seconds * 1e6:10.0f} µs")


def main():
    put(sys.argv[1] if sys.argv[1:] else None)
    returns = 0.2 / 252**0.5 * np.random.default_rng(1).standard_normal(5000)
    chain("5,000 days of GBM", learn(100 * np.exp(returns.cumsum())))
    closes = arch.data.sp500.load()["Adj Close"]
    chain("the S&P 500 to 2016", learn(closes[:"2016"]))
    chain("the S&P 500 to the sell-off of 2018", learn(closes))


if __name__ == "__main__":
    main()
