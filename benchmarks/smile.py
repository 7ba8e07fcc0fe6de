"""The formula search beside Operon, the refit, and the fits that the structure forecast saves."""

import argparse
import re
import sys
import time
from itertools import product
from pathlib import Path

import numpy as np
import polars as pl
from scipy import optimize, stats

from daily_series import DATA
from tickwise.studies.surfaces import synthetic
from tickwise_pricer.smile.primitives import Library
from tickwise_pricer.smile.search import Search, search
from tickwise_pricer.smile.settings import SearchSettings
from tickwise_pricer.smile.surface import Surface
from tickwise_pricer.smile.tables import read_split

ROOT = Path(__file__).resolve().parents[1]
SURFACES = DATA / "surfaces"
STEP, MOST_FITS = 100, 20_000


def tables():
    """By name and rows: the training and test quotes, and Operon's recorded error in 20 s."""
    recorded = (SURFACES / "BASELINES.md").read_text()
    for rows, path in product(("full", "core"), sorted(SURFACES.glob("*.csv"))):
        frame = pl.read_csv(path).filter(pl.col("core") >= int(rows == "core"))
        cells = re.search(rf"\| {path.stem} \| {rows} \|.*", recorded)[0].split("|")
        yield (path.stem, rows), (*read_split(frame), float(cells[8].split()[0]))


def operon(train, test, seconds, seed):
    """Operon's test error and seconds. Its three best small formulas are refitted on all rows."""
    from pyoperon.sklearn import SymbolicRegressor

    def inputs(quotes):
        return np.asfortranarray(np.array([quotes.k / np.sqrt(quotes.t), quotes.k, quotes.t]).T)

    sample = train[np.random.default_rng(seed).permutation(len(train))[:500]]

    def run(generations):
        started = time.process_time()
        regressor = SymbolicRegressor(
            allowed_symbols="add,sub,mul,div,exp,log,sqrt,square,atan,tanh,constant,variable",
            population_size=300,
            max_length=24,
            optimizer_iterations=5,
            objectives=["r2", "length"],
            generations=generations,
            max_evaluations=10**12,
            n_threads=1,
            random_state=seed,
        ).fit(inputs(sample), sample.vol)
        return regressor, time.process_time() - started

    # Its own limit is by the wall clock, which a busy machine would cut short.
    regressor, spent = run(round(30 * seconds / run(30)[1]))
    small = [each for each in regressor.pareto_front_ if each["tree"].CoefficientsCount <= 12]
    errors = []
    for each in sorted(small, key=lambda each: each["mean_squared_error"])[:3]:
        tree = each["tree"]

        def misfit(weights, quotes=train, tree=tree):
            tree.SetCoefficients(weights.astype(np.float32))
            return np.nan_to_num(regressor.evaluate_model(tree, inputs(quotes)) - quotes.vol, nan=9)

        weights = optimize.least_squares(
            misfit, np.float64(tree.GetCoefficients()), diff_step=1e-3
        ).x
        errors.append([np.sqrt(np.mean(misfit(weights, part) ** 2)) for part in (train, test)])
    return 100 * min(errors)[1], spent


def accuracy(cases, seconds, seed, with_operon):
    sys.path.append(str(ROOT / "tests"))
    from smile_checks import faults

    print(f"Test RMSE in points after {seconds:g} s. Operon's recorded errors took 20 s.")
    print(f"{'table':24}ours  recorded  Operon  in s  relative  fits/s  refit ms  arbitrage")
    fronts, errors = {}, []
    for name, (train, test, recorded) in cases.items():
        front = fronts[name] = search(train, SearchSettings(seconds=seconds, seed=seed))
        peer, spent = operon(train, test, seconds, seed) if with_operon else (np.nan, 0)
        errors.append([100 * front.best.rmse(test), recorded, peer])
        relative = np.mean(np.abs(front.best.vol(test.t, test.k) / test.vol - 1))
        found = set().union(*(faults(each.formula, train, 1000) for each in front.found))
        print(
            "{:15}{:5}{:8.3f}{:10.2f}{:8.3f}".format(*name, *errors[-1]),
            f"{spent:5.1f}{relative:10.2%}{front.fits / seconds:8.0f}",
            f"{refit_time(front.best, train):9.1f} ",
            ", ".join(found) or "none",
            flush=True,
        )
    ours, recorded, peer = stats.gmean(errors)
    print(f"{'geometric mean':20}{ours:8.3f}{recorded:10.3f}{peer:8.3f}\n")
    return fronts


def refit_time(formula, quotes):
    """Milliseconds for 1,000 quotes that have moved, with the check for arbitrage."""
    random = np.random.default_rng(0)
    rows = quotes[random.choice(len(quotes), 1000, replace=len(quotes) < 1000)]
    moved = Surface(rows.t, rows.k - 0.002, 1.02 * rows.vol + random.normal(0, 5e-4, 1000))
    started = time.thread_time()
    fitted = [formula.refit(moved) for _ in range(5)]
    return (time.thread_time() - started) * 200 if all(fitted) else np.nan


def forecast(title, library, cases, seeds):
    """Each case is a group to leave out whole, quotes, an error to reach and what it teaches."""
    counts, order = [], np.random.default_rng(0).permutation(len(cases))
    for seed in range(seeds):
        group, surface, target, _ = cases[order[seed % len(cases)]]
        known = [example for case in cases if case[0] != group for example in case[3]]
        counts.append([])
        for examples, is_informed in ((), False), (known, False), (known, True):
            settings = SearchSettings(seed=seed, forecast_structure=is_informed)
            state = Search(surface, settings, library, examples)
            while state.rmse > target and state.fits < MOST_FITS:
                state.advance(STEP)
            counts[-1].append(state.fits)
    cold, blind, informed = np.log(counts).T
    print(f"{title}, {seeds} seeds. Fits in geometric mean, each stopped at {MOST_FITS:,}:")
    print(
        "  no examples {:.0f}, data-blind prior {:.0f}, forecast {:.0f}".format(
            *stats.gmean(counts)
        )
    )
    for name, other in ("the prior", blind), ("no examples", cold):
        low, high = np.exp(stats.ttest_rel(informed, other).confidence_interval())
        ratio = np.exp(np.mean(informed - other))
        print(f"  forecast over {name}: {ratio:.2f} (95%: {low:.2f} to {high:.2f})", flush=True)


def main(arguments=()):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=5, help="for each search")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--operon", action="store_true", help="run pyoperon for as long")
    parser.add_argument("--seeds", type=int, default=24, help="for the structure forecast")
    options, library = parser.parse_args(arguments), Library()
    if SURFACES.is_dir():
        cases = dict(tables())
        fronts = accuracy(cases, options.seconds, options.seed, options.operon)
        real = [
            (name[0][:3], cases[name][0], 1.3 * front.found[-1].rmse, front.examples())
            for name, front in fronts.items()
        ]
        forecast("Real surfaces, leaving out an underlying", library, real, options.seeds)
    made = [
        (example.structure, quotes, 1.05 * quotes.rmse(truth.vol), [example])
        for quotes, truth, example in synthetic(library)
    ]
    forecast("Synthetic surfaces, leaving out a structure", library, made, options.seeds)


if __name__ == "__main__":
    main(sys.argv[1:])
