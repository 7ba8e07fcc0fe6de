"""Real vendors' files and reported faults, through the ``ticks`` command."""

import io
import json
import re

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

from tickwise.cli.ticks import command
from tickwise_streamer.errors import InputError
from tickwise_streamer.sources import read_ticks

MAIN_SYMBOLS = {"ecb": "USD", "nbp": "1USD", "yfinance_multiheader": "SPY"}
LAST_TRADED = {"yahoo_old": 29.06}


def ticks(*arguments):
    result = CliRunner().invoke(command, list(map(str, arguments)), catch_exceptions=False)
    return pd.read_csv(io.StringIO(result.stdout), dtype={"symbol": str}), result.stderr


def by_prefix(table, name):
    return next((value for prefix, value in table.items() if f"/{prefix}" in name), None)


def check(rows, reading, last_traded=None):
    scale = last_traded / reading["last"][1] if last_traded else 1
    assert len(rows) == reading["rows"]
    for row, (moment, price) in ((0, reading["first"]), (-1, reading["last"])):
        assert rows.price.iloc[row] == pytest.approx(price * scale, rel=1e-6)
        if len(moment) == 10 or "T00:00:00+" in moment:
            assert rows.time.iloc[row][:10] == moment[:10]
        else:
            assert pd.Timestamp(rows.time.iloc[row]) == pd.Timestamp(moment)
    assert np.log(rows.price).diff().std() == pytest.approx(reading["sd_log_return"], rel=1e-5)


def test_every_file_gives_its_right_reading(market_data):
    expected = json.loads((market_data / "expected.json").read_text())
    names = [
        f"{f.parent.name}/{f.name}" for d in ("daily", "ticks") for f in market_data.glob(f"{d}/*")
    ]
    assert sorted(names) == sorted(expected)
    needed_flags = []
    for name, reading in expected.items():
        try:
            rows, _ = ticks(market_data / name)
        except InputError as error:
            needed_flags.append(name)
            rows, _ = ticks(market_data / name, *re.search(r"(--\S+) (\S+)", str(error)).groups())
        assert pd.to_datetime(rows.time, format="ISO8601").is_monotonic_increasing
        symbol = by_prefix(MAIN_SYMBOLS, name) or rows.symbol[0]
        check(rows[rows.symbol == symbol], reading, by_prefix(LAST_TRADED, name))
        for other, its_reading in reading.get("other_columns", {}).items():
            check(rows[rows.symbol == other], its_reading)
    assert all(re.search("histdata|ninjatrader", name) for name in needed_flags)


@pytest.mark.parametrize(
    ("number", "flags", "prices", "notice"),
    [
        ("01", [], [50, 51, 50.5], ""),
        ("02", [], [200.1, 200.2, 200.15, 200.3], ""),
        ("04", [], [20, 20.4, 20.2], "empty prices: 1"),
        ("06", [], [400, 404, 102, 101], "2025-03-05"),
        ("06", ["--clean"], [100, 101, 102, 101], "2025-03-05"),
        ("11", [], [42.1, 42.12], "negative prices: 2"),
        ("11", ["--arithmetic"], [42.1, -1, 0, 42.12], ""),
        ("12", ["--clean"], [30.01, 30.02, 30.03, 30.02], ""),
    ],
)
def test_reported_faults(market_data, number, flags, prices, notice):
    rows, notices = ticks(*market_data.glob(f"reports/{number}_*"), *flags)
    assert rows.price.tolist() == prices
    assert notice in notices


def test_reported_symbols_and_times(market_data):
    [header], [units], [tiny, big], [nanoseconds] = (
        sorted(read_ticks(*market_data.glob(f"reports/{number}_*")), key=lambda t: t.price.std())
        for number in ("01", "02", "07", "12")
    )
    assert header.symbol == "ACME"
    assert units.time[[0, -1]].tolist() == [1735689598 * 10**9, 1735689601 * 10**9]
    assert np.diff(np.log(big.price)) == pytest.approx(1000 * np.diff(np.log(tiny.price)), abs=1e-9)
    assert np.diff(nanoseconds.time).tolist() == [800, 499_999_100, 500_000_000]


def test_a_negative_price_names_the_arithmetic_mode(market_data):
    for flags in ([], ["--clean"]):
        assert "--arithmetic" in ticks(market_data / "daily/eia_WTI_negative.csv", *flags)[1]
