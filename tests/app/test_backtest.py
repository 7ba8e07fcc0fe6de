import re

import pandas as pd
import pytest
from arch.data import wti
from click.testing import CliRunner

from tickwise.cli.backtest import command
from tickwise_streamer.errors import InputError


@pytest.fixture
def prices():
    """Ends with the fall of 1991-01-17 and the days after it."""
    return wti.load().dropna()[:"1991-01-31"].rename(columns={"DCOILWTICO": "close"})


def backtest(folder, prices, *flags):
    prices.to_csv(folder / "in.csv")
    arguments = [str(folder / "in.csv"), "--out", str(folder / "out.csv"), *flags]
    CliRunner().invoke(command, arguments, catch_exceptions=False)
    return pd.read_csv(folder / "out.csv")


def test_every_return_has_its_row_and_cutting_changes_none(tmp_path, prices):
    whole = backtest(tmp_path, prices, "--horizons", "1,21")
    assert ",".join(whole) == "time,symbol,log_return,log_density,pit,variance_1,variance_21"
    assert list(whole["time"].str[:10]) == list(prices.index[1:].strftime("%Y-%m-%d"))
    ahead = whole.dropna()
    assert list(ahead.index) == list(range(63, len(whole), 21))
    assert (ahead["variance_21"] / ahead["variance_1"]).median() == pytest.approx(21, rel=0.3)
    cut = backtest(tmp_path, prices[:"1991-01-17"], "--horizons", "1,21")
    assert cut["log_return"].iloc[-1] < -0.4
    pd.testing.assert_frame_equal(cut, whole[: len(cut)], check_exact=True)


def test_the_report_is_self_contained_and_keeps_a_symbol_as_text(tmp_path, prices):
    report = tmp_path / "report.html"
    backtest(tmp_path, prices.assign(symbol="<script>"), "--report", str(report))
    page = report.read_text(encoding="utf-8")
    assert page.count("<svg") == 4
    assert "mnat a return over GJR-GARCH" in page
    assert "&lt;script&gt;" in page
    assert not re.search(r'<script|(src|href)="[^#]', page)


@pytest.mark.parametrize(
    ("rows", "flags", "cause"),
    [
        (1, [], "no return"),
        (9, ["--horizons", "x"], "whole steps"),
        (9, ["--horizons", "0"], "1 to"),
    ],
)
def test_bad_input_is_refused(tmp_path, prices, rows, flags, cause):
    with pytest.raises(InputError, match=cause):
        backtest(tmp_path, prices[:rows], *flags)


def test_a_source_with_no_return_leaves_earlier_outputs_alone(tmp_path, prices):
    outputs = tmp_path / "out.csv", tmp_path / "report.html"
    for path in outputs:
        path.write_text("earlier")
    with pytest.raises(InputError, match="no return"):
        backtest(tmp_path, prices[:1], "--report", str(outputs[1]))
    assert [path.read_text() for path in outputs] == ["earlier", "earlier"]


def test_the_source_is_never_overwritten(tmp_path, prices):
    with pytest.raises(InputError, match="is named twice"):
        backtest(tmp_path, prices, "--out", str(tmp_path / "in.csv"))
