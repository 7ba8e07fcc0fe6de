import numpy as np
import pytest

import tickwise as tw


def _learn(closes, times=None, **settings):
    ensemble = tw.Ensemble("XYZ", seed=1, **settings)
    for row, close in enumerate(closes):
        ensemble.learn(close, None if times is None else times[row])
    return ensemble


@pytest.fixture(scope="session")
def learn():
    return _learn


@pytest.fixture(scope="session")
def gbm_forecast():
    """At 100 after the close of Friday 2025-08-29, from 1,500 weekdays at a volatility of 0.2."""
    days = np.busday_offset("2025-08-29", np.arange(-1499, 1))
    logs = np.cumsum(0.2 / 252**0.5 * np.random.default_rng(3).standard_normal(len(days)))
    return _learn(100 * np.exp(logs - logs[-1]), days, calendar="24/5").forecast()
