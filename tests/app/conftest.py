import os
import signal
import sys

import numpy as np
import polars as pl
import pytest

from services import environment
from tickwise.cli.main import main


@pytest.fixture
def history(tmp_path):
    """At 100 on 2025-08-29, with a volatility of 0.2."""
    days = np.busday_offset("2025-08-29", np.arange(-599, 1))
    logs = np.cumsum(0.2 / 252**0.5 * np.random.default_rng(3).standard_normal(len(days)))
    path = tmp_path / "closes.csv"
    pl.DataFrame({"date": days, "close": 100 * np.exp(logs - logs[-1])}).write_csv(path)
    return path


@pytest.fixture
def cli(monkeypatch, capfd, tmp_path):
    """Runs a command in this process, which saves its start-up."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(signal, "signal", lambda *_: None)
    for name in os.environ.keys() - environment().keys():
        monkeypatch.delenv(name)

    def run(*arguments, check=True):
        monkeypatch.setattr(sys, "argv", ["tickwise", *map(str, arguments)])
        with pytest.raises(SystemExit) as ended:
            main()
        out, err = capfd.readouterr()
        assert bool(ended.value.code) != check, err
        return out if check else err

    return run
