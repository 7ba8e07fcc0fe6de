"""The peer for daily forecasts: GJR-GARCH with skewed-t errors, from `arch`.

The first 1,000 returns go unscored, and the model is refitted on all the past every 250.
"""

import warnings
from typing import NamedTuple

import numpy as np
from arch import arch_model

UNSCORED, REFIT_EVERY, FORECAST_EVERY = 1000, 250, 21
HORIZONS = (21, 63, 252)
QUANTILE_HORIZONS, LEVELS = (21, 63), (0.01, 0.05, 0.95)
PATHS = 4096


class Forecasts(NamedTuple):
    log_density: np.ndarray  # by scored return
    pit: np.ndarray
    variance: np.ndarray  # origin by horizon
    quantile: np.ndarray  # origin by horizon by level


def origins(returns):
    return range(UNSCORED, len(returns), FORECAST_EVERY)


def refits(returns, volatility):
    """Yield each block's rows, its fit on the past, and that fit's volatility up to its end."""
    percent = 100 * returns
    options = {"vol": volatility, "p": 1, "o": 1, "q": 1, "dist": "skewt", "rescale": False}
    for start in range(UNSCORED, len(returns), REFIT_EVERY):
        rows = slice(start, min(start + REFIT_EVERY, len(returns)))
        with warnings.catch_warnings(action="ignore"):
            fit = arch_model(percent[:start], **options).fit(disp="off", show_warning=False)
        fixed = arch_model(percent[: rows.stop], **options).fix(fit.params)
        yield rows, fit, fixed.conditional_volatility


def one_step(returns, blocks):
    log_density, pit = [], []
    for rows, fit, sigma in blocks:
        errors, shape = fit.model.distribution, fit.params.iloc[-2:].to_numpy()
        residuals = 100 * returns[rows] - fit.params["mu"]
        in_percent = errors.loglikelihood(shape, residuals, sigma[rows] ** 2, individual=True)
        log_density.append(in_percent + np.log(100))
        pit.append(errors.cdf(residuals / sigma[rows], shape))
    return np.concatenate(log_density), np.concatenate(pit)


def gjr_forecasts(returns):
    blocks = list(refits(returns, "GARCH"))
    generator = np.random.default_rng(0)
    variances, quantiles = [], []
    for rows, fit, sigma in blocks:
        mu, omega, alpha, gamma, beta, *shape = fit.params
        uniforms = generator.random(max(QUANTILE_HORIZONS) * PATHS)
        shocks = fit.model.distribution.ppf(uniforms, np.array(shape)).reshape(-1, PATHS)
        for origin in origins(returns):
            if not rows.start <= origin < rows.stop:
                continue
            expected = [sigma[origin] ** 2]
            while len(expected) < max(HORIZONS):
                expected.append(omega + (alpha + gamma / 2 + beta) * expected[-1])
            variances.append([sum(expected[:days]) + days * mu**2 for days in HORIZONS])
            variance, residuals = np.full(PATHS, expected[0]), []
            for shock in shocks:
                residuals.append(np.sqrt(variance) * shock)
                variance = omega + beta * variance
                variance += (alpha + gamma * (shock < 0)) * residuals[-1] ** 2
            totals = np.cumsum(np.array(residuals) + mu, axis=0)
            quantiles.append([np.quantile(totals[days - 1], LEVELS) for days in QUANTILE_HORIZONS])
    return Forecasts(
        *one_step(returns, blocks), np.array(variances) / 1e4, np.array(quantiles) / 100
    )
