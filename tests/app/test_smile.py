import io
import json

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

from tickwise.cli.smile import command
from tickwise_streamer.errors import InputError


@pytest.fixture
def table(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    t, strike = (grid.ravel() for grid in np.meshgrid([0.1, 0.5, 1], np.arange(80.0, 121, 2)))
    vol = 0.2 - 0.05 * np.arctan(np.log(strike / 100) / np.sqrt(t))
    split = np.where(np.arange(len(t)) % 4 == 2, "test", "train")
    frame = pd.DataFrame(
        {"expiry_years": t, "forward": 100.0, "strike": strike, "mid_vol": vol, "split": split}
    )
    frame.to_csv("in.csv", index=False)
    return frame


def smile(*arguments):
    return CliRunner().invoke(command, list(map(str, arguments)), catch_exceptions=False)


def fit(*flags, file="in.csv"):
    return smile("fit", file, "--fits", 3000, *flags)


def test_predictions_are_alone_on_standard_output_and_survive_saving(table, tmp_path):
    result = fit("--predict", "in.csv", "--save", "f.json", "--plot", "f.svg", "--latex")
    predicted = pd.read_csv(io.StringIO(result.stdout))
    assert list(predicted) == ["expiry_years", "forward", "strike", "model_vol"]
    np.testing.assert_allclose(predicted.model_vol, table.mid_vol, atol=1e-5)
    assert all(word in result.stderr for word in ("test", r"\arctan", "RTS", "SVI", "--fits"))
    assert "<svg" in (tmp_path / "f.svg").read_text()
    assert smile("predict", "f.json", "in.csv").stdout == result.stdout
    assert fit("--learn-from", "f.json", "--forecast-structure").exit_code == 0
    table.assign(expiry_years=7).to_csv("far.csv")
    assert "63 rows lie beyond" in smile("predict", "f.json", "far.csv").stderr


def test_test_rows_are_scored_and_never_fitted(table):
    before = fit("--predict", "in.csv")
    table.loc[table.split == "test", "mid_vol"] += 0.1
    table.to_csv("in.csv", index=False)
    after = fit("--predict", "in.csv")
    assert after.stdout == before.stdout
    assert "0.000  10.000" in after.stderr


def test_a_vendors_chain_is_fitted(market_data):
    result = fit(file=market_data / "chains" / "spx_2011-01-24_cboe_old_layout.csv")
    best = result.stdout.split("\n\n")[1].splitlines()[-1]
    assert float(best.split()[2]) < 2


@pytest.mark.parametrize(
    ("columns", "flags", "message"),
    [
        ({"mid_vol": 20.0}, [], "Write 20% as 0.2"),
        ({"strike": -1}, [], "line 2: strike"),
        ({"forward": None}, [], "line 2: forward"),
        ({"mid_vol": None}, [], "no row to fit"),
        ({"split": "test"}, [], "no row to fit"),
        ({"split": "maybe"}, [], "train or test"),
        ({"expiry_years": 365}, [], "in years"),
        ({}, ["--seconds", 0], "positive"),
        ({}, ["--max-parameters", 99], "max_parameters"),
        ({}, ["--save", "in.csv"], "named twice"),
        ({}, ["--save", "no/folder.json"], "cannot be written"),
        ({}, ["--plot", "f.txt"], ".png"),
        ({}, ["--learn-from", "in.csv"], "written by this version"),
    ],
)
def test_bad_input_is_named(table, columns, flags, message):
    table.assign(**columns).to_csv("in.csv", index=False)
    with pytest.raises(InputError, match=message):
        fit(*flags)


@pytest.mark.parametrize(
    "spoil",
    [
        lambda saved: saved.update(format=2),
        lambda saved: saved["found"][-1]["formula"].update(expression="print(k)"),
        lambda saved: saved["found"][-1]["formula"].update(weights=[]),
        lambda saved: saved["region"].update(lowest=[]),
        lambda saved: saved["region"]["years"].reverse(),
        lambda saved: saved.update(features=[1e300] * len(saved["features"])),
    ],
)
def test_a_spoiled_file_is_refused(table, tmp_path, spoil):
    fit("--save", "f.json")
    spoil(saved := json.loads((tmp_path / "f.json").read_text()))
    (tmp_path / "f.json").write_text(json.dumps(saved))
    with pytest.raises(InputError, match=r"f\.json"):
        smile("predict", "f.json", "in.csv")
