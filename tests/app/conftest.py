import numpy as np
import polars as pl
import pytest


@pytest.fixture
def history(tmp_path):
    """At 100 on 2025-08-29, with a volatility of 0.2."""
    days = np.busday_offset("2025-08-29", np.arange(-599, 1))
    logs = np.cumsum(0.2 / 252**0.5 * np.random.default_rng(3).standard_normal(len(days)))
    path = tmp_path / "closes.csv"
    pl.DataFrame({"date": days, "close": 100 * np.exp(logs - logs[-1])}).write_csv(path)
    return path
