"""Intraday ticks: forecasts beside a GARCH-t with a time-of-day pattern, accuracy and speed."""

import os
import subprocess
import sys
import tempfile
import time
import warnings
from itertools import pairwise
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
from arch import arch_model
from scipy import stats

import daily_series
import tickwise as tw
from tickwise_learner.ensemble import Ensemble
from tickwise_streamer.clock import MINUTE
from tickwise_streamer.sources import read_ticks

DATA = daily_series.DATA / "ticks"
FILES = {
    "binance_spot-PEPEUSDT-aggTrades-2024-10-27.zip": {},
    "bitstamp_BTCUSD_trades.csv": {},
    "histdata_EURUSD_quotes.csv": {"timezone": "Etc/GMT+5"},
    "ninjatrader_SPY_1min_2011-03.csv": {"timezone": "UTC"},
    "taq_XXX_trades_converted.csv": {},
}
REFITS = 12
YEARS = {
    "trades, 2 bp bounce": "every=trade&gap=30&bounce=0.0002&overnight=0&ticks=196000",
    "minute bars, nights": "every=minute&overnight=0.2&ticks=98000",
}
CLOSES = {
    "daily": "every=day&ticks=1500",
    "seven-day": "every=day&calendar=24/7&ticks=1500",
    "weekly": "every=week&ticks=1500",
    "monthly": "every=month&ticks=1500",
}
MARKET = tw.Market(spot=100, rate=0.04)


def scores_of(source, source_settings=None, **settings):
    batches = list(read_ticks(source, **source_settings or {}))
    ensemble = Ensemble(batches[0].symbol, **settings)
    return np.concatenate([ensemble.learn_ticks(ticks) for ticks in batches])


def unscored(scores):
    return max(120, len(scores) // 10)


def peer_log_density(scores, duration_power):
    """GARCH(1,1)-t on returns divided by their half-hour's past deviation, refitted on the past."""
    returns, spreads = scores["log_return"], scores["spread"]
    local = pd.to_datetime(scores["time"] - 1, utc=True).tz_convert("America/New_York")
    gaps = np.diff(scores["time"] // MINUTE, prepend=scores["time"][0] // MINUTE - 1)
    is_night = gaps >= 4 * 60
    slots = np.where(is_night, 48, local.hour * 2 + local.minute // 30)
    lengths = np.where(is_night, 1, gaps) ** duration_power
    edges = np.linspace(unscored(scores), len(scores), REFITS + 1).astype(int)
    densities = []
    for start, stop in pairwise(edges):
        squares = (returns**2 / lengths)[:start]
        trust = np.append(np.full(48, 10), 0.1)
        sums = np.bincount(slots[:start], squares, 49) + trust * squares.mean()
        pattern = sums / (np.bincount(slots[:start], minlength=49) + trust)
        sizes = np.sqrt(pattern[slots] * lengths)[:stop]
        options = {"mean": "Zero", "dist": "t", "rescale": False}
        scaled = returns[:stop] / sizes
        # A fit to the exact zeros of a coarse price would be a spike, and score its ticks badly.
        jitter = np.random.default_rng(0).uniform(-1, 1, start) * (spreads[:stop] / sizes)[:start]
        with warnings.catch_warnings(action="ignore"):
            fit = arch_model(scaled[:start] + jitter, **options).fit(disp="off", show_warning=False)
        freedom = fit.params["nu"]
        sigma = arch_model(scaled, **options).fix(fit.params).conditional_volatility * sizes
        errors = stats.t(freedom, scale=sigma[start:] * np.sqrt(1 - 2 / freedom))
        far, half = np.abs(returns[start:stop]), spreads[start:stop]
        densities.append(np.log((errors.sf(far - half) - errors.sf(far + half)) / (2 * half)))
    return np.concatenate(densities)


def gain(scores):
    """In mnat by return, over the peer with whichever scaling by duration turns out best."""
    peer = max((peer_log_density(scores, power) for power in (0, 0.5, 1)), key=np.mean)
    return 1000 * (scores["log_density"][unscored(scores) :] - peer)


def forecasts():
    print("Gain over GARCH-t with a time-of-day pattern, mnat a return on the tick's interval")
    if not DATA.is_dir():
        print("  skipped: needs the market data in ../shared/data")
        return
    gains = []
    for name, settings in FILES.items():
        each = gain(scores_of(DATA / name, settings))
        gains.append(each.mean())
        print(f"  {name[:34]:36}{len(each):7,} returns {gains[-1]:+7.1f} ± {stats.sem(each):.1f}")
    print(f"  {'mean':51} {np.mean(gains):+7.1f}")


def simulated(schedule, seed):
    ensemble = Ensemble(seed=seed)
    for ticks in read_ticks(f"sim:gbm?vol=0.2&seed={seed}&{schedule}"):
        ensemble.learn_ticks(ticks)
    return ensemble


def put_price(model, years):
    return tw.price([tw.Option("put", strike=100, years=years)], model, MARKET, seed=1)[0].price


def accuracy(seeds):
    print("Error of the at-the-money put at 20% volatility: mean and deviation over seeds")
    ensembles = {}
    for schedules, horizons in ((YEARS, [1 / 12]), (CLOSES, [1 / 12, 1 / 1000])):
        for name, schedule in schedules.items():
            ensembles[name] = [simulated(schedule, seed) for seed in range(seeds)]
            for years in horizons:
                truth = put_price(tw.BlackScholes(vol=0.2), years)
                errors = [put_price(ensemble, years) / truth - 1 for ensemble in ensembles[name]]
                print(
                    f"  {name:20} {years:.3f} years {np.mean(errors):+6.1%} {np.std(errors):5.1%}"
                )
    for name, ensemble in (
        ("1,500 daily closes", ensembles["daily"][0]),
        ("a year of daily closes", simulated("ticks=253", 0)),
        ("a year of minute bars", ensembles["minute bars, nights"][0]),
    ):
        seconds = min(timed(put_price, ensemble, 1) for _ in range(5))
        print(f"  One-year put after {name}: {1000 * seconds:.1f} ms")


def timed(function, *arguments):
    start = time.process_time()
    function(*arguments)
    return time.process_time() - start


def minute():
    [ticks] = read_ticks("sim:gbm?every=minute&ticks=12000")
    ensemble = Ensemble()
    ensemble.learn_ticks(ticks[:2000])
    returns = np.diff(np.log(ticks.price[1999:]))
    kernel = timed(ensemble.steps.fine.copy().learn, returns, np.nan, 1e-6) / len(returns)
    whole = timed(ensemble.learn_ticks, ticks[2000:]) / len(returns)
    print(f"A minute that closes: {whole * 1e6:.0f} µs, of which the kernel {kernel * 1e6:.0f}")


def burst():
    batches = list(read_ticks("sim:gbm?every=trade&gap=0.00002&bounce=0.0001&ticks=6500000"))
    small = [ticks[row : row + 500] for ticks in batches for row in range(0, len(ticks), 500)]
    ensemble = Ensemble()
    seconds = timed(lambda: [ensemble.learn_ticks(ticks) for ticks in small])
    print(f"130 s of 50,000 ticks a second, in batches of 500: learned in {seconds:.2f} s")


def replay(rows, gap):
    """``tickwise run`` on a CSV file of trades, from the start of the process to its last price."""
    with tempfile.NamedTemporaryFile(suffix=".csv") as file:
        batches = read_ticks(f"sim:gbm?every=trade&gap={gap}&bounce=0.0001&ticks={rows}")
        for number, ticks in enumerate(batches):
            table = pl.DataFrame({"time": ticks.time // 1000, "price": ticks.price.round(2)})
            table.write_csv(file, include_header=not number)
        file.flush()
        command = [Path(sys.executable).with_name("tickwise"), "run", file.name, "--rate", "0.04"]
        start = time.perf_counter()
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        process = subprocess.Popen([*command, "--json"], **quiet)
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
    if status:
        raise RuntimeError(f"{command} failed")
    print(
        f"Replay of {rows:,} trades over {rows * gap / 23_400:.0f} sessions: {seconds:.1f} s "
        f"({usage.ru_utime + usage.ru_stime:.1f} s of CPU), {rows / seconds / 1e6:.2f} million a "
        f"second, peak memory {usage.ru_maxrss / 1024:.0f} MB"
    )


def main(seeds=8):
    # First, since a child's peak memory counts that of its parent when it was started.
    for rows, gap in ((1_000_000, 0.05), (10_000_000, 0.05), (10_000_000, 0.59)):
        replay(rows, gap)
    accuracy(seeds)
    forecasts()
    minute()
    burst()


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
