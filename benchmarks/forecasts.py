"""Daily forecasts beside GJR-GARCH, EGARCH and an online regression, and what each part adds."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
from river import linear_model, optim
from scipy import stats

import daily_series
import garch_peer
import tickwise as tw
from garch_peer import HORIZONS, LEVELS, QUANTILE_HORIZONS
from tickwise.report.garch import UNSCORED, one_step, refits
from tickwise_learner.learning import LOG_DENSITY, VARIANCE
from tickwise_learner.scale import Scale
from tickwise_learner.settings import LearnerSettings, changed

ABLATIONS = {
    "the default": {},
    "no K-S feedback": {"feedback": False},
    "no evolution": {"trials": 0},
    "no growth: no hidden nodes": {"complexity": 16, "dead_band": 0},
    "no window of 160": {"windows": (800, 3000)},
    "no window of 800": {"windows": (160, 3000)},
    "no window of 3,000": {"windows": (160, 800)},
    "windows by Kalman filter": {"combination": "kalman"},
    "no alignment": {"align": False},
}


def our_forecasts(returns):
    """Through the public interface, with horizons from the paths that pricing uses."""
    [ticks] = tw.read_ticks(100 * np.exp(np.cumsum(np.append(0, returns))))
    generator, days = np.random.default_rng(0), max(QUANTILE_HORIZONS)
    draws = generator.standard_normal((days, 4096), "f4"), generator.random((days, 4096), "f4")
    ensemble, scores, variances, quantiles, learned = tw.Ensemble(), [], [], [], 0
    for origin in garch_peer.origins(returns):
        scores.append(ensemble.learn_ticks(ticks[learned : origin + 1]))
        learned, forecast = origin + 1, ensemble.forecast()
        years = np.array(HORIZONS) / 252
        variances.append(forecast.volatility(years) ** 2 * years)
        paths = forecast.simulate(np.full(days, 1 / 252), *draws)
        totals = np.cumsum(paths.shock * np.sqrt(paths.variance / 252) + forecast.model.mean, 0)
        quantiles.append([np.quantile(totals[days - 1], LEVELS) for days in QUANTILE_HORIZONS])
    scores = np.concatenate([*scores, ensemble.learn_ticks(ticks[learned:]), ensemble.finish()])
    assert np.allclose(scores["log_return"], returns)
    scored = scores[UNSCORED:]
    return garch_peer.Forecasts(
        scored["log_density"], scored["pit"], np.array(variances), np.array(quantiles)
    )


def river_log_density(returns):
    """An online regression of the absolute return on moving averages, with Student-t errors."""
    model, errors = linear_model.LinearRegression(optim.Adam(0.001)), stats.t(6, scale=6**-0.5 * 2)
    rates, sizes = np.array([0.3, 0.06, 0.01]), np.full(3, np.abs(returns[:20]).mean())
    trend, deviations = 0.0, []
    for value in returns:
        unit = sizes.mean()
        features = {**dict(enumerate(sizes / unit - 1)), "trend": trend / unit}
        deviations.append(unit * np.clip(1 + model.predict_one(features), 0.3, 3) / 0.75)
        model.learn_one(features, min(abs(value) / unit, 6) - 1)
        sizes, trend = sizes + rates * (abs(value) - sizes), trend + 0.15 * (value - trend)
    return (errors.logpdf(returns / deviations) - np.log(deviations))[UNSCORED:]


def horizon_losses(returns, forecasts):
    """QLIKE by horizon, then the pinball loss by horizon and level."""
    origins, losses = np.array(garch_peer.origins(returns)), []
    sums, squares = (np.cumsum(np.append(0, values)) for values in (returns, returns**2))
    for column, days in enumerate(HORIZONS):
        starts = origins[origins + days <= len(returns)]
        realised = squares[starts + days] - squares[starts]
        ratio = realised / forecasts.variance[: len(starts), column]
        losses.append(np.mean(ratio - np.log(ratio) - 1))
    for column, days in enumerate(QUANTILE_HORIZONS):
        starts = origins[origins + days <= len(returns)]
        realised = sums[starts + days] - sums[starts]
        miss = realised[:, None] - forecasts.quantile[: len(starts), column]
        losses.extend(np.mean(miss * (LEVELS - (miss < 0).astype(float)), axis=0))
    return losses


def mnat(returns, log_density, peer):
    return 1000 * np.mean((log_density - peer)[returns[UNSCORED:] != 0])


def real_series(series):
    print(f"{'mnat over GJR':16}{'Tickwise':>10}{'EGARCH':>8}{'river':>8}{'K-S':>8}{'of GJR':>8}")
    rows, losses, peers = {}, {}, {}
    for name, returns in series.items():
        ours, peer = our_forecasts(returns), garch_peer.gjr_forecasts(returns)
        egarch, _ = one_step(returns, refits(returns, "EGARCH"))
        rivals = ours.log_density, egarch, river_log_density(returns)
        rows[name] = [mnat(returns, each, peer.log_density) for each in rivals]
        rows[name] += [stats.kstest(each.pit, "uniform").statistic for each in (ours, peer)]
        losses[name] = [horizon_losses(returns, each) for each in (ours, peer)]
        peers[name] = peer.log_density
        print_row(name + "*" * (name in daily_series.HELD_OUT), rows[name])
    groups = {
        "arch's three": daily_series.ARCH,
        "stocks, funds": daily_series.STOCKS_AND_FUNDS,
        "* held out": daily_series.HELD_OUT,
        "all": list(series),
    }
    groups = {label: names for label, names in groups.items() if set(names) <= set(series)}
    for label, names in groups.items():
        print_row(label, np.mean([rows[name] for name in names], axis=0))
    print("\nLoss over GJR's: QLIKE at 21, 63, 252 days | pinball 1%, 5%, 95% at 21 | at 63 | all")
    for label, names in groups.items():
        ours, peer = np.mean([losses[name] for name in names], axis=0)
        ratios = [*np.split(ours / peer, 3), [ours[3:].sum() / peer[3:].sum()]]
        print(f"{label:16}" + " | ".join(" ".join(f"{x:.3f}" for x in part) for part in ratios))
    return peers


def print_row(label, row):
    print("{:16}{:10.1f}{:8.1f}{:8.1f}{:8.3f}{:8.3f}".format(label, *row), flush=True)


def scores_of(returns, seed=0, **settings):
    return Scale(changed(LearnerSettings(), settings), [seed]).learn(returns)


def gjr_history(seed, count, alpha, gamma, beta):
    shocks, variances = np.random.default_rng(seed).standard_normal(count), [1.6e-4]
    floor = variances[0] * (1 - alpha - gamma / 2 - beta)
    for shock in shocks[:-1]:
        variances.append(floor + variances[-1] * (beta + (alpha + gamma * (shock < 0)) * shock**2))
    return shocks * np.sqrt(variances), np.sqrt(variances)


def known_truth(pool):
    def shortfall(seed, parameters):
        returns, deviations = gjr_history(seed, 5000, *parameters)
        lost = stats.norm(0, deviations).logpdf(returns) - scores_of(returns, seed)[:, LOG_DENSITY]
        return 1000 * lost[UNSCORED:].mean()

    def after_doubling(seed):
        returns, _ = gjr_history(seed, 1041, 0, 0, 0)
        returns[1000:] *= 2
        return np.sqrt(scores_of(returns, seed)[-1, VARIANCE] / (4 * 1.6e-4))

    print()
    for name, parameters in {"GBM": (0, 0, 0), "GJR": (0.03, 0.1, 0.9)}.items():
        lost = np.mean(list(pool.map(shortfall, range(10), [parameters] * 10)))
        print(f"Lost to the true {name} model, 10 seeds: {lost:.1f} mnat")
    level = np.median(list(pool.map(after_doubling, range(200))))
    print(f"40 steps after volatility doubles, median of 200 seeds: {level:.3f} of the new level")


def ablation(series, peers, pool):
    def gain(name, seed, settings):
        log_density = scores_of(series[name], seed, **settings)[UNSCORED:, LOG_DENSITY]
        return mnat(series[name], log_density, peers[name])

    print("\nMean mnat over GJR on all series, by seed")
    for label, settings in ABLATIONS.items():
        runs = [[pool.submit(gain, name, seed, settings) for name in series] for seed in (1, 2)]
        means = [np.mean([run.result() for run in by_series]) for by_series in runs]
        print(f"{label:28}" + "".join(f"{mean:7.2f}" for mean in means), flush=True)


def main():
    series = daily_series.load()
    peers = real_series(series)
    with ThreadPoolExecutor() as pool:
        known_truth(pool)
        ablation(series, peers, pool)


if __name__ == "__main__":
    main()
