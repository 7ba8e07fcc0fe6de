import json
from importlib.metadata import version
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from click import UsageError

import tickwise as tw
from tickwise.cli.study import command
from tickwise.studies import exact, ill_posed, ks, lsm, objectives, projections, runner, structure
from tickwise_learner.network import layer_width
from tickwise_pricer.threads import spread
from tickwise_streamer.settings import SourceSettings

PRICES = Path(__file__).parents[1] / "data" / "prices"
SMALL = {
    ks: ks.Size(runs=2, iterations=120, nodes=(2,)),
    projections: projections.Size(2, 1, (1, 60), 12, swept_models=(6, 12), swept_nodes=(2, 3)),
    lsm: lsm.Size(runs=2, plain_paths=(2048,)),
    ill_posed: ill_posed.Size(histories=2, steps=80, windows=(10, 40)),
    objectives: objectives.QUICK,
    structure: structure.Size(copies=2, starts=1, noises=(0.03,), scatters=(0.03,)),
}


def study(*arguments):
    command.main([str(each) for each in arguments], standalone_mode=False)


def run(module, folder):
    """The summary and the rows of a small run."""
    planned = module.plan(SMALL[module], 0)
    summary = runner.run("small", planned, folder, {"sources": ()}, threads=None)
    assert len(list(folder.glob("*.png"))) == len(planned.figures) > 0
    return summary, pl.read_csv(folder / "small.csv", infer_schema_length=None)


@pytest.mark.parametrize("module", SMALL, ids=lambda module: module.__name__)
def test_results_follow_the_seed_and_not_the_threads(module):
    def results(seed, threads):
        jobs = module.plan(SMALL[module], seed).jobs
        return spread(lambda job: job(), [jobs[0], jobs[-1]], threads)

    assert results(1, threads=1) == results(1, threads=2) != results(2, threads=2)


@pytest.mark.parametrize("table", ["ls2001_puts.csv", "tompaidis_yang_calls.csv"])
def test_quadrature_gives_the_reference_values(table):
    for row in pl.read_csv(PRICES / table).unique("reference").iter_rows(named=True):
        option = tw.Option(*(row[name] for name in tw.Option.__struct_fields__[:5]))
        market = tw.Market(row["spot"], row["rate"], row["dividend_yield"])
        value = exact.black_scholes(option, market, row["vol"])
        assert value == pytest.approx(row["reference"], abs=5e-5)


def test_the_pricer_is_nearer_to_the_exact_values_than_the_tables_are(tmp_path):
    summary, rows = run(lsm, tmp_path)
    assert len(rows.filter(source="Sharp")) == 27 + 20
    assert summary.filter(source="Tickwise")["worst_error"].abs().max() < 0.003
    worst = summary.filter(source="Sharp", table="6.2")["worst_error"].item()
    assert worst == pytest.approx(3.898 - 3.947686, abs=1e-4)


def test_critical_values_are_those_of_table_3_1():
    found = [ks.critical_value(confidence, 30) for confidence in (0.9, 0.95, 0.98, 0.99)]
    assert found == pytest.approx([0.21756, 0.24170, 0.27023, 0.28987], abs=1e-5)


def test_a_homogeneous_population_stays_so():
    scale = ks.homogeneous(ks.Learner("", nodes=4), ks.QUICK, [0])
    scale.learn(np.random.default_rng(0).standard_normal(100))
    model = scale.model()
    assert {layer_width(network, model.shape, 0) for network in model.networks[0]} == {4}


def test_ks_flatters_in_its_window_and_misses_what_likelihood_finds(tmp_path):
    summary, _ = run(ks, tmp_path)
    trained = summary.filter(learner="2 nodes")
    assert trained["in_window"].mean() < trained["out_of_sample"].mean()
    shortfall = dict(summary.filter(process="cosine-walk")["learner", "shortfall"].iter_rows())
    assert 0 < shortfall["likelihood"] < 1 < shortfall["2 nodes"]


def test_every_variant_learns_and_takes_its_own_course(tmp_path):
    summary, rows = run(projections, tmp_path)
    assert summary["error"].n_unique() == 2 * 7
    assert rows.filter(function="F5", iteration=60)["error"].mean() < 0.4
    assert rows.filter(function="F1", iteration=1)["error"].mean() == pytest.approx(1, abs=0.1)
    assert set(rows["models", "nodes"].iter_rows()) == {(12, 3), (6, 3), (12, 2)}


def test_martingale_paths_take_the_drifts_error_out_of_prices(tmp_path):
    summary, rows = run(ill_posed, tmp_path)
    truths = dict(rows["process", "true_price"].iter_rows())
    assert truths == pytest.approx({"arithmetic": 5 / 1.05, "GBM": 5.91518}, abs=1e-3)
    sound = summary.filter(pl.col("learner") != "K-S")
    assert sound["martingale_error"].mean() < sound["drift_error"].mean() / 3


def test_the_lectures_test_leaks_the_answer(tmp_path):
    summary, _ = run(structure, tmp_path)
    leaky, fair = summary.iter_rows(named=True)
    assert (leaky["left_out"], fair["left_out"]) == ("one surface", "its structure")
    assert leaky["recovered"] > 0.25 > 0.1 > fair["recovered"]
    assert fair["truth"] < fair["forecast"] < fair["blind"]


def test_the_command_writes_its_files_and_keeps_a_symbol_as_text(tmp_path, history, capsys):
    out = tmp_path / "new" / "folder"
    study("objectives", history, "--symbol", "$[b]", "--quick", "--seed", 3, "--out", out)
    ends = {path.name.removeprefix("objectives") for path in out.iterdir()}
    assert ends == {".csv", "-summary.csv", "-settings.json", "-scores.png"}
    assert json.loads((out / "objectives-settings.json").read_text()) == {
        "study": "objectives",
        "version": version("tickwise"),
        "quick": True,
        "seed": 3,
        "sources": [str(history)],
        "symbol": "$[b]",
        "size": {"returns": 200},
    }
    given = pl.read_csv(out / "objectives.csv").filter(symbol="$[b]")
    assert len(given) == 2 * len(objectives.OBJECTIVES)
    # The history is normal, with a volatility of 0.2.
    assert given["log_score"][0] == pytest.approx(-np.log(0.2 / 252**0.5) - 1.419, abs=0.15)
    assert "hellinger" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["lms"], "'lms' is not one of 'ks', "),
        (["ks", "sim:gbm"], "takes no SOURCE"),
        (["objectives", "sim:gbm?pace=1"], "is live"),
        (["objectives", "sim:gbm?ticks=150"], "under 200 returns"),
        (["objectives", "sim:gbm?ticks=900&every=trade&calendar=24/7"], "under 200 returns"),
        (["objectives", "sim:gbm?symbols=17"], "over 16 series"),
        (["objectives", "sim:gbm?ticks=99000000"], "over 10,000,000 ticks"),
    ],
)
def test_bad_input_is_refused_before_anything_is_written(tmp_path, arguments, message):
    with pytest.raises((tw.InputError, UsageError), match=message):
        study(*arguments, "--out", tmp_path / "out")
    assert not list(tmp_path.iterdir())


def test_no_work_starts_if_a_file_cannot_be_written_or_is_an_input(tmp_path, history):
    planned = runner.Study(ks.QUICK, [pytest.fail], None, {})
    with pytest.raises(NotADirectoryError):
        runner.run("closes", planned, history / "out", {"sources": ()}, None)
    with pytest.raises(tw.InputError, match="named twice"):
        runner.run("closes", planned, tmp_path, {"sources": [history]}, None)


def test_two_sources_with_one_symbol_stay_apart():
    specs = ["sim:gbm?ticks=9", "sim:gbm?ticks=9&seed=1", "sim:gbm?ticks=9"]
    found = objectives.read_series(specs, SourceSettings())
    assert [(each.source, len(each.batches)) for each in found] == [(specs[0], 1), (specs[1], 1)]
