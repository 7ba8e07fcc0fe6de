"""The lecture's last experiment: forecasting a formula's structure from its data alone."""

from collections.abc import Sequence
from functools import partial

import msgspec
import numpy as np
import polars as pl
from matplotlib.figure import Figure

from tickwise.studies.drawing import legend, log_ticks, mean_lines, panels, parts
from tickwise.studies.runner import Row, Study
from tickwise.studies.surfaces import Made, synthetic
from tickwise_learner.mixture import Doubles
from tickwise_pricer.smile import structure
from tickwise_pricer.smile.formula import Formula
from tickwise_pricer.smile.primitives import Library
from tickwise_pricer.smile.surface import Surface

_MOST_NODES = 12
_POINT = 0.01  # Of volatility.
_METHODS = {
    "forecast": "likeliest links of like surfaces",
    "blind": "likeliest links of all surfaces",
    "nearest": "tree of the nearest surface",
    "truth": "true tree",
}
_AXES = {"noise": "Noise, volatility points", "scatter": "Error of the parameters"}


class Size(msgspec.Struct):
    copies: int
    starts: int
    """Of each fit, from random weights."""
    noises: tuple[float, ...] = (0.01, 0.03, 0.1, 0.3, 1.0)
    scatters: tuple[float, ...] = (0.01, 0.03, 0.06, 0.12, 0.25)
    noise: float = 0.03
    """In volatility points, while the scatter varies."""
    scatter: float = 0.03
    """While the noise varies."""


FULL, QUICK = Size(4, 16), Size(2, 1, (0.03, 1.0), (0.03, 0.25))


def plan(size: Size, seed: int) -> Study:
    library = Library()
    levels = [(noise, size.scatter) for noise in size.noises]
    levels += [(size.noise, scatter) for scatter in size.scatters if scatter != size.scatter]
    jobs = []
    for noise, scatter in levels:
        made = list(synthetic(library, size.copies, noise * _POINT, scatter, seed))
        level = {"noise": noise, "scatter": scatter}
        jobs += [
            partial(_forecast, level, made, case, library, size.starts, seed)
            for case in range(len(made))
        ]
    return Study(size, jobs, _summarise, {"errors": partial(_draw, size)})


def _forecast(
    level: Row, made: Sequence[Made], case: int, library: Library, starts: int, seed: int
) -> list[Row]:
    quotes, truth, own = made[case]
    others = [each.example for place, each in enumerate(made) if place != case]
    left_out = {
        "one surface": others,  # As in the lecture. Copies of the answer stay among the examples.
        "its structure": [each for each in others if each.structure != own.structure],
    }
    rows, errors = [], dict[tuple[str, ...], float]()
    for protocol, examples in left_out.items():
        shares = structure.relevance(examples, quotes)
        trees = (
            _decode(library, examples, shares),
            _decode(library, examples, np.full_like(shares, shares.mean())),
            examples[shares.argmax()].structure,
            own.structure,
        )
        for method, tree in zip(_METHODS, trees, strict=True):
            if (names := tuple(tree)) not in errors:
                random = np.random.default_rng([seed, case])
                errors[names] = _fit(library, names, quotes, starts, random).rmse(truth) / _POINT
            found = {"tree": " ".join(names), "recovered": names == tuple(own.structure)}
            trial = {"case": case, "left_out": protocol, "method": method}
            rows.append(level | trial | found | {"error": errors[names]})
    return rows


def _decode(library: Library, examples: Sequence[structure.Example], shares: Doubles) -> list[str]:
    return structure.decode(library, structure.learn_links(library, examples, shares), _MOST_NODES)


def _fit(
    library: Library,
    names: Sequence[str],
    quotes: Surface,
    starts: int,
    random: np.random.Generator,
) -> Formula:
    """The best of several fits, none of which knows the true weights."""
    fits = [Formula("w1", (float(quotes.vol.mean()),))]
    for _ in range(starts):
        tree = library.tree(names)
        unset = np.isnan(tree)
        tree[unset] = random.normal(0, 2, unset.sum())
        if fitted := library.formula(tree).refit(quotes, allow_arbitrage=True):
            fits.append(fitted)
    return fits[np.nanargmin([formula.rmse(quotes) for formula in fits])]


def _summarise(rows: pl.DataFrame) -> pl.DataFrame:
    groups = rows.sort("left_out", descending=True, maintain_order=True).group_by(
        "left_out", "noise", "scatter", maintain_order=True
    )
    return groups.agg(
        pl.col("recovered").filter(method="forecast").mean(),
        *(pl.col("error").filter(method=name).mean().alias(name) for name in _METHODS),
    )


def _draw(size: Size, figure: Figure, rows: pl.DataFrame) -> None:
    title = "Forecasting a surface's formula from the other surfaces (means, 95% bands)"
    grid = panels(figure, title, 2, 2 * len(_AXES), sharex="col", sharey="row")
    rows = rows.with_columns(label=pl.col("method").replace(_METHODS))
    sweeps = {"noise": rows.filter(scatter=size.scatter), "scatter": rows.filter(noise=size.noise)}
    cells = [(x, *part) for x, swept in sweeps.items() for part in parts(swept, "left_out")]
    for (errors, recoveries), (x, left_out, part) in zip(grid.T, cells, strict=True):
        mean_lines(errors, part, x, "error", "label", marker="o")
        guessed = part.filter(pl.col("method") != "truth")
        mean_lines(recoveries, guessed, x, "recovered", "label", marker="o")
        errors.set(title=f"Leaving out {left_out}", yscale="log")
        errors.yaxis.set_major_formatter("{x:g}")
        recoveries.set(xlabel=_AXES[x], ylim=(-0.03, 1.03))
        recoveries.yaxis.set_major_formatter("{x:.0%}")
        log_ticks(recoveries, part[x])
    grid[0, 0].set_ylabel("Error of the fitted tree, points")
    grid[1, 0].set_ylabel("Trees that are the true one")
    legend(figure)
