"""GJR-GARCH's forecasts of variance and quantiles, days to a year ahead."""

from typing import NamedTuple

import numpy as np

from tickwise.report.garch import UNSCORED, one_step, refits

FORECAST_EVERY = 21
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
