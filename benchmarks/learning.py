"""What a learner's tick costs, beside a warm-started refit of GJR-GARCH."""

import time

import numpy as np
from arch import arch_model

import daily_series
import tickwise as tw
from tickwise_learner.objective_names import BUILT_IN
from tickwise_learner.scale import Scale
from tickwise_learner.settings import LearnerSettings, changed

WARM = 4000
VARIANTS = [
    *({"objective": name} for name in BUILT_IN if name != "prior"),
    *({"optimiser": name} for name in ("genetic", "swarm")),
    *({"projection": name} for name in ("additive", "subtractive", "random-subtractive")),
    *({"nodes": [name]} for name in ("softsign", "sigmoid", "rbf")),
    {"layers": 3},
    {"combination": "kalman"},
    {"preset": "dissertation"},
]


def microseconds(work, count):
    start = time.perf_counter()
    work()
    return (time.perf_counter() - start) / count * 1e6


def tick(returns, **settings):
    """With every window full."""
    scale = Scale(changed(LearnerSettings(), settings), [0])
    scale.learn(returns[:WARM])
    return microseconds(lambda: scale.learn(returns[WARM:]), len(returns) - WARM)


def python_overhead(returns):
    """On the smallest learner, so that the kernel's own time hides nothing."""
    smallest = {"windows": (10,), "population": 4, "trials": 0}
    ensemble, prices = tw.Ensemble(**smallest), np.exp(np.cumsum(returns)).tolist()
    ensemble.learn(prices[0]), ensemble.learn(prices[1])
    whole = microseconds(lambda: [ensemble.learn(price) for price in prices[2:]], len(prices) - 2)
    return whole - tick(returns, **smallest)


def refit(returns):
    def fit(end, start=None):
        model = arch_model(100 * returns[end - 1000 : end], p=1, o=1, q=1, dist="skewt")
        return model.fit(disp="off", starting_values=start, show_warning=False).params

    parameters, times = fit(WARM), []
    for end in range(WARM + 1, WARM + 31):
        start = time.perf_counter()
        parameters = fit(end, parameters)
        times.append(time.perf_counter() - start)
    return np.median(times) * 1e6


def main():
    series = daily_series.load()
    returns = series["S&P 500"]
    for name in daily_series.ARCH:
        ours, peer = tick(series[name]), refit(series[name])
        print(f"{name:8} tick {ours:5.0f} µs, GJR refit {peer:6.0f} µs: {peer / ours:.0f} times")
    print(f"Ensemble.learn adds {python_overhead(returns):.1f} µs")
    usual = tick(returns)
    for settings in VARIANTS:
        print(f"{settings!s:44} {tick(returns, **settings) / usual:5.2f} times the default")


if __name__ == "__main__":
    main()
