"""A formula search in words: its front of error against size, beside the baselines."""

import math
from collections.abc import Iterator

from tickwise_pricer.smile import baselines
from tickwise_pricer.smile.formula import Formula
from tickwise_pricer.smile.front import Front
from tickwise_pricer.smile.surface import Surface


def summary(front: Front, train: Surface, test: Surface | None, latex: bool) -> Iterator[str]:
    parts = [train, *([test] if test else [])]

    def line(count: int, size: int | str, errors: list[float], text: str) -> str:
        cells = "".join(f"{100 * e:>8.3f}" if math.isfinite(e) else f"{'-':>8}" for e in errors)
        return f"{count:>10}{size:>6}{cells}  {text}"

    def row(formula: Formula, text: str) -> str:
        return line(len(formula.weights), formula.size, list(map(formula.rmse, parts)), text)

    held_out = f", and held out {len(test):,}" if test else ""
    yield f"Fitted {len(train):,} quotes{held_out}. Errors are RMSE in volatility points."
    yield "t is in years, k = log(strike/forward) and x = k/sqrt(t).\n"
    yield f"parameters  size   train{'    test' if test else ''}  formula"
    for found in front.found:
        yield row(found.formula, found.formula.latex if latex else str(found.formula))
    yield "\nBaselines, not held free of arbitrage:"
    if rts := baselines.rts(train):
        yield row(rts, "RTS")
    if slices := baselines.svi(train):
        errors = [part.rmse(baselines.svi_vol(slices, part)) for part in parts]
        yield line(baselines.SVI_WEIGHTS * len(slices), "", errors, "SVI for each expiry")
    yield f"\nRepeat this search with --seed {front.seed} --fits {front.fits}."
