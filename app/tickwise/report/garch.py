"""The peer for daily forecasts: GJR-GARCH with skewed-t errors, from ``arch``.

The first 1,000 returns go unscored, and the model is refitted on all the past every 250.
"""

import warnings
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from tickwise_learner.mixture import Doubles

UNSCORED, REFIT_EVERY = 1000, 250

Block = tuple[slice, Any, Doubles]


def refits(returns: Doubles, volatility: str = "GARCH") -> Iterator[Block]:
    """Yield each block's rows, its fit on the past, and that fit's volatility up to its end."""
    from arch import arch_model

    percent = 100 * returns
    options = {"vol": volatility, "p": 1, "o": 1, "q": 1, "dist": "skewt", "rescale": False}
    for start in range(UNSCORED, len(returns), REFIT_EVERY):
        rows = slice(start, min(start + REFIT_EVERY, len(returns)))
        with warnings.catch_warnings(action="ignore"):
            fit = arch_model(percent[:start], **options).fit(disp="off", show_warning=False)
        fixed = arch_model(percent[: rows.stop], **options).fix(fit.params)
        yield rows, fit, fixed.conditional_volatility


def one_step(returns: Doubles, blocks: Iterable[Block]) -> tuple[Doubles, Doubles]:
    """The log density and the PIT of each scored return."""
    log_density, pit = [], []
    for rows, fit, sigma in blocks:
        errors, shape = fit.model.distribution, fit.params.iloc[-2:].to_numpy()
        residuals = 100 * returns[rows] - fit.params["mu"]
        in_percent = errors.loglikelihood(shape, residuals, sigma[rows] ** 2, individual=True)
        log_density.append(in_percent + np.log(100))
        pit.append(errors.cdf(residuals / sigma[rows], shape))
    return np.concatenate(log_density), np.concatenate(pit)
