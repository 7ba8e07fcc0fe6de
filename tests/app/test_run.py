"""``tickwise run`` and ``tickwise history``, as a user meets them."""

import csv
import json
import os
import pty
import signal
import subprocess
import sys

import polars as pl
import pytest

from services import (
    QUICK_PRICES,
    TICKWISE,
    daily_rows,
    environment,
    fingerprints,
    tickwise,
    wait_for,
    write_ticks,
)


@pytest.fixture
def days():
    return list(daily_rows(["A", "B"], 700))


@pytest.fixture
def file(tmp_path, days):
    return write_ticks(tmp_path / "ticks.csv", days)


def estimates(output):
    return [json.loads(line) for line in output.splitlines()]


def table(output):
    return list(csv.DictReader(output.splitlines()))


def test_a_real_file_ends_with_a_chain_at_its_last_tick(cli, market_data):
    spy = market_data / "chains" / "spy_history_to_2025-09-02.csv"
    last = estimates(cli("run", spy, "--rate", 0.04, "--json"))[-1]
    assert (last["spot"], last["time"][:10], last["rate"]) == (640.27, "2025-09-02", 0.04)
    assert last["low"] < last["price"] < last["high"]
    assert 0 < abs(last["delta"]) < 1


def test_a_seed_repeats_its_output_on_schedule(cli):
    run = ["run", "sim:gbm?ticks=1000", "--json", "--price-every", 400, *QUICK_PRICES]
    first, again, other = (cli(*run, "--seed", seed) for seed in (1, 1, 2))
    assert first == again != other
    assert sorted({each["revision"] for each in estimates(first)}) == [400, 800, 1000]


def test_a_resumed_run_ends_as_an_unbroken_one(cli, tmp_path, days, file):
    unbroken = cli("run", file, "--json", "--seed", 3, "--store", "whole.db", *QUICK_PRICES)
    part = write_ticks(tmp_path / "part.csv", days[:333])
    cli("run", part, "--seed", 3, "--store", "run.db", *QUICK_PRICES)
    for _ in range(2):
        assert (
            cli("run", file, "--json", "--seed", 3, "--store", "run.db", *QUICK_PRICES) == unbroken
        )
    assert fingerprints("run.db", "embedded") == fingerprints("whole.db", "embedded")


@pytest.mark.parametrize("ending", [signal.SIGKILL, signal.SIGTERM])
def test_an_interrupted_run_ends_as_an_unbroken_one(cli, ending):
    run = ["run", "sim:gbm?ticks=12000", "--json", "--trials", "1", *QUICK_PRICES]
    command = [*TICKWISE, *run, "--store", "run.db"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        process.send_signal(ending)
        assert process.wait(60)
    assert (
        2000 <= int(table(cli("history", "snapshots", "--store", "run.db"))[-1]["revision"]) < 12000
    )
    assert estimates(cli(*run, "--store", "run.db"))[-18:] == estimates(cli(*run))[-18:]


def test_a_history_warms_a_short_source_even_where_they_overlap(cli, tmp_path, days, file):
    recent = write_ticks(tmp_path / "recent.csv", days[600:620])
    whole = write_ticks(tmp_path / "whole.csv", days[:620])
    warmed = cli("run", recent, "--history", file, "--json", *QUICK_PRICES)
    assert warmed == cli("run", whole, "--json", *QUICK_PRICES)


def test_contracts_are_priced_and_a_symbol_stays_text(cli, tmp_path):
    (tmp_path / "contracts.csv").write_text("right,strike,years\nput,123.5,0.5\n")
    file = write_ticks(tmp_path / "odd.csv", daily_rows(["[red]=1"], 400))
    shown = cli("run", file, "--contracts", "contracts.csv", *QUICK_PRICES)
    for text in ("[red]=1", "123.5", "volatility", "K-S", "complexity", "rate 4.00%", "steps/year"):
        assert text in shown


def test_flags_overrule_variables_which_overrule_the_file(cli, tmp_path, monkeypatch):
    (tmp_path / "my.toml").write_text("rate = 0.01\nseed = 7\ndividend-yield = 0.01\nkafka = 'x:1'")
    monkeypatch.setenv("TICKWISE_RATE", "0.02")
    monkeypatch.setenv("TICKWISE_SEED", "8")
    run = ["run", "sim:gbm?ticks=300", "--config", "my.toml", "--rate", ".03", "--no-greeks"]
    last = estimates(cli(*run, "--json"))[-1]
    assert (last["rate"], last["seed"], last["dividend_yield"]) == (0.03, 8, 0.01)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("run ticks.csv", "--rate"),
        ("run absent.csv --rate 0", "absent.csv"),
        ("run sim:gbm?ticks=5", "too few returns"),
        ("run sim:gbm --complexty 3", "--complexty"),
        ("run sim:gbm --complexity many", "complexity"),
        ("run sim:gbm --rate nan", "rate"),
        ("run sim:gbm --config bad.toml", "Did you mean complexity?"),
        ("run sim:gbm --config ticks.csv", "TOML"),
        ("run sim:gbm --contracts ticks.csv", "ticks.csv"),
        ("run sim:gbm --store ticks.csv", "ticks.csv"),
        ("run sim:gbm --run a/b", "a/b"),
        ("run sim:gbm --population 200 --complexity 600 --layers 4", "Lower population"),
        ("set complexty=3", "Did you mean complexity?"),
        ("set complexity=-3", "complexity"),
        ("set complexity", "KEY=VALUE"),
        ("learner", "--store"),
        ("history prices --store absent.db", "absent.db"),
        ("lerner", "lerner"),
    ],
)
def test_bad_input_gets_one_line(cli, tmp_path, file, arguments, cause):
    (tmp_path / "bad.toml").write_text("complexty = 3")
    [line] = [
        each for each in cli(*arguments.split(), check=False).splitlines() if "tickwise:" in each
    ]
    assert cause in line


def test_too_short_a_source_tells_what_was_set_aside(cli, tmp_path, days):
    file = write_ticks(tmp_path / "short.csv", [*days[:3], "1950-01-04T21:00:00Z,A,-1\n"])
    last = cli("run", file, "--rate", 0, check=False).splitlines()[-1]
    assert "too few returns" in last
    assert "A: ticks set aside or adjusted: 1 " in last


def test_history_is_queried_and_exported(cli, monkeypatch, tmp_path, days, file):
    store = ["--store", "run.db"]
    for end in (300, 400, 500, 700):
        write_ticks(file, days[:end])
        last = cli("run", file, "--json", *store, "--keep-snapshots", 3, *QUICK_PRICES)
    assert len(table(cli("history", "prices", *store))) == 1400
    for query in ("prices", "snapshots", "estimates", "settings", "runs"):
        whole = cli("history", query, *store)
        with monkeypatch.context() as patch:
            patch.setattr("tickwise.service.history._FRAME_BYTES", 0)
            assert cli("history", query, *store) == whole
            cli("history", query, *store, "--out", "table.parquet")
        assert len(pl.read_parquet("table.parquet")) == len(table(whole))
    one_day = ["--symbol", "B", "--since", "1950-01-03", "--until", "1950-01-03"]
    [row] = table(cli("history", "prices", *store, *one_day))
    assert float(row["price"]) == float(days[2].split(",")[-1])
    kept = table(cli("history", "snapshots", *store, "--symbol", "A"))
    assert [row["revision"] for row in kept] == ["400", "500", "700"]

    cli("history", "estimates", *store, "--out", "estimates.parquet")
    stored = pl.read_parquet(tmp_path / "estimates.parquet")
    assert stored.filter(revision=700)["price"].to_list() == [
        row["price"] for row in estimates(last)
    ]
    settings = {row["setting"]: row["value"] for row in table(cli("history", "settings", *store))}
    assert (settings["seed"], settings["rate"]) == ("0", "0.04")

    cli("run", file, *store, "--keep-days", 1e-9, *QUICK_PRICES)
    assert "Nothing" in cli("history", "prices", *store, check=False)
    assert len(fingerprints("run.db", "embedded")) == 2


def test_a_fork_goes_on_from_a_kept_snapshot(cli, tmp_path, days, file):
    store = ["--store", "run.db"]
    cli("run", write_ticks(tmp_path / "part.csv", days[:300]), *store, *QUICK_PRICES)
    cli("run", file, *store, *QUICK_PRICES)
    for name, seed in [("same", []), ("other", ["--seed", 9])]:
        cli("history", "fork", name, *store, "--run", "embedded", "--at", days[400][:10], *seed)
        kept = table(cli("history", "snapshots", *store, "--run", name))
        assert {row["time"][:10] for row in kept} == {days[299][:10]}
        cli("run", file, *store, "--run", name, *QUICK_PRICES)
    parent, same, other = (fingerprints("run.db", name) for name in ("embedded", "same", "other"))
    assert parent == same != other
    assert "already" in cli("history", "fork", "same", *store, "--run", "other", check=False)
    assert [row["run"] for row in table(cli("history", "runs", *store))] == [
        "embedded",
        "other",
        "same",
    ]


def test_the_demo_moves_on_a_terminal_and_stops_cleanly():
    screen, terminal = pty.openpty()
    env = environment(term="xterm", columns=80, lines=24)
    with subprocess.Popen([*TICKWISE, "run"], stdout=terminal, stderr=terminal, env=env) as process:
        os.close(terminal)
        with open(screen, errors="replace") as lines:
            titles = set()
            try:
                wait_for(
                    lambda: (
                        "rate" in (line := next(lines)) and (titles.add(line) or len(titles) > 2)
                    ),
                    every=0,
                )
            finally:
                process.send_signal(signal.SIGINT)
            assert process.wait(30) == 0


def test_help_needs_no_numpy():
    script = (
        "import sys; from tickwise.cli import main, run, learner; print('numpy' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "False\n"
    assert "history" in tickwise("--help").stdout
