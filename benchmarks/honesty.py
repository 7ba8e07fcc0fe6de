"""Whether the errors that prices claim are their real ones. Takes several minutes.

Usage: honesty.py [stderr] [band] [bias] [references]
"""

import sys
from dataclasses import dataclass

import numpy as np

import tickwise as tw
from pricing import learn, quantlib_american
from tickwise_pricer.paths import PathModel, Sample

SEEDS = 200
MARKET = tw.Market(spot=100, rate=0.04)
PUTS = [tw.Option("put", 100, years) for years in (1 / 12, 1)]


@dataclass(frozen=True)
class Gjr(PathModel):
    """Daily GJR-GARCH from a variance of ``start`` a year, which settles at a volatility of 0.2."""

    start: float = 0.04
    alpha: float = 0.03
    gamma: float = 0.1
    beta: float = 0.9

    step_years = 1 / 252
    continuous = False

    def variances(self, shocks):
        floor = 0.04 * (1 - self.alpha - self.gamma / 2 - self.beta)
        growth = self.beta + (self.alpha + self.gamma * (shocks < 0)) * shocks**2
        variance = np.full((len(shocks) + 1, *shocks.shape[1:]), self.start, shocks.dtype)
        for day in range(len(shocks)):
            variance[day + 1] = floor + growth[day] * variance[day]
        return variance

    def simulate(self, lengths, normals, draws):
        shocks = normals[: len(lengths)]
        variance = self.variances(shocks)[:-1]
        log_growth = np.sqrt(variance / 252) * shocks - variance / 504
        return Sample(lengths, normals, log_growth, normals, variance, variance)


def history(process, days, seed, drift=0.05):
    """Closes, and each one's variance for the next day."""
    shocks = np.random.default_rng(seed).standard_normal(days)
    variance = process.variances(shocks) if process else np.full(days + 1, 0.04)
    returns = (drift - variance[:-1] / 2) / 252 + np.sqrt(variance[:-1] / 252) * shocks
    return 100 * np.exp(np.append(0, returns.cumsum())), variance


def stderr():
    print(f"Spread of prices over {SEEDS} seeds, over the mean stderr")
    options = [tw.Option("put", 90, 0.25), tw.Option("put", 100, 1), tw.Option("call", 110, 0.5)]
    models = {
        "Black-Scholes": (tw.BlackScholes(0.2), None),
        "NGARCH": (tw.NGARCH(4e-6, 0.06, 0.88, 0.8, 1.6e-4), 0.005),
        "learned from GBM": (learn(history(None, 3000, 0)[0]), None),
        "learned from GJR": (learn(history(Gjr(), 3000, 0)[0]), None),
    }
    for name, (model, tolerance) in models.items():
        runs = [tw.price(options, model, MARKET, seed=s, tolerance=tolerance) for s in range(SEEDS)]
        prices, errors = np.array([[(e.price, e.stderr) for e in run] for run in runs]).T
        print(f"  {name:18}", (prices.std(axis=1, ddof=1) / errors.mean(axis=1)).round(2))


def band():
    print(f"The 90% band over {SEEDS} histories, for puts of a month and of a year")
    exact = [e.price for e in tw.price(PUTS, tw.BlackScholes(0.2), MARKET)]
    for name, process in (("GBM", None), ("GJR", Gjr())):
        found = {500: [], 2500: []}
        for seed in range(SEEDS):
            closes, variance = history(process, max(found), 1000 + seed)
            ensemble, learned = tw.Ensemble(seed=seed), 0
            for days, results in found.items():
                for close in closes[learned : days + 1]:
                    ensemble.learn(close)
                learned = days + 1
                if process:
                    truths = tw.price(PUTS, Gjr(variance[days]), MARKET, seed=seed, tolerance=0.02)
                    exact = [e.price for e in truths]
                estimates = tw.price(PUTS, ensemble, MARKET, seed=seed, tolerance=0.02)
                pairs = zip(estimates, exact, strict=True)
                results.append([(e.low <= x <= e.high, (e.high - e.low) / x) for e, x in pairs])
        for days, results in found.items():
            held, width = np.mean(results, axis=0).T
            print(
                f"  {name}, {days:4} days: holds the truth {held.round(3)}, width {width.round(3)}"
            )


def bias():
    print("A year's put at the money after 5,000 days of GBM, over 40 histories")
    [exact] = tw.price(PUTS[1:], tw.BlackScholes(0.2), MARKET)

    def price(seed, drift):
        forecast = learn(history(None, 5000, seed, drift)[0])
        return tw.price(PUTS[1:], forecast, MARKET, seed=seed)[0].price

    prices = {drift: np.array([price(seed, drift) for seed in range(40)]) for drift in (0.3, -0.3)}
    for drift, found in prices.items():
        errors = found / exact.price - 1
        rmse = np.sqrt(np.mean(errors**2))
        print(f"  drift {drift:+}: mean error {errors.mean():+.2%}, RMSE {rmse:.2%}")
    print(f"  the two differ by {np.mean(abs(prices[0.3] - prices[-0.3])) / exact.price:.2%}")


def references():
    print("Random Americans against QuantLib, in 0.01% of spot or strike or 0.1% of the price")
    generator = np.random.default_rng(7)
    for name, count in (("yield", 300), ("negative rates", 40), ("cash dividends", 60)):
        errors = []
        for seed in range(count):
            days = round(np.exp(generator.uniform(np.log(3), np.log(3650))))
            vol = np.exp(generator.uniform(np.log(0.05), 0))
            strike = 100 * np.exp(generator.normal() * min(vol * np.sqrt(days / 365), 0.5))
            low, high = (-0.05, 0) if name == "negative rates" else (0, 0.12)
            rate, dividend_yield = generator.uniform(low, high, 2)
            paid = range(generator.integers(1, 91), days, 91) if name == "cash dividends" else ()
            dividends = [(day / 365, generator.uniform(0.1, 1)) for day in paid[:8]]
            market = tw.Market(100, rate, 0 if dividends else dividend_yield, dividends)
            option = tw.Option(["put", "call"][seed % 2], strike, days / 365)
            exact = quantlib_american(option, vol, market)
            [estimate] = tw.price([option], tw.BlackScholes(vol), market, seed=seed)
            errors.append((estimate.price - exact) / max(0.01, 1e-4 * strike, 1e-3 * exact))
        rms = np.sqrt(np.mean(np.square(errors)))
        print(f"  {name:15} {count} contracts: RMS {rms:.2f}, worst {max(errors, key=abs):+.2f}")


def main():
    checks = {check.__name__: check for check in (stderr, band, bias, references)}
    for name in sys.argv[1:] or checks:
        checks[name]()


if __name__ == "__main__":
    main()
