import io
import json

import numpy as np
import polars as pl
import pytest

import tickwise as tw
from quoting import RATE, make_quotes, write_chain
from services import tickwise, wait_for
from tickwise.service.topics import QUOTES


def test_compare_writes_every_quote_and_a_report_and_learns_no_later_price(history, tmp_path):
    chain = write_chain(tmp_path / "chain.csv", make_quotes(level=0.35, symbol="<b>X"))
    done = tickwise("compare", history, chain, "--report", tmp_path / "page.html")
    table = pl.read_csv(io.StringIO(done.stdout))
    core = table.filter("core")
    assert len(table) == 170
    assert set(core["learned_verdict"]) == {"rich"}
    assert core["fitted_gap_points"].abs().mean() < 1
    page = (tmp_path / "page.html").read_text()
    assert "<svg" in page
    assert "&lt;B&gt;X" in page

    history.write_text(history.read_text() + "2025-09-02,90\n2025-09-03,80\n")
    assert tickwise("compare", history, chain).stdout == done.stdout


def test_compare_refuses_bad_outputs_before_it_works(history, tmp_path):
    same = ["--out", tmp_path / "a", "--report", tmp_path / "a"]
    for flags in (["--out", history], same, ["--report", tmp_path / "none" / "a"]):
        done = tickwise("compare", history, "unread.csv", *flags, check=False)
        assert "named twice" in done.stderr or "cannot be written" in done.stderr


def test_a_chain_can_be_piped_to_the_smile_search(tmp_path):
    chain = write_chain(tmp_path / "chain.csv", make_quotes()).read_text()
    done = tickwise("smile", "fit", "-", "--fits", 50, "--rate", RATE, input=chain)
    assert "Fitted 85 quotes" in done.stdout


def test_quotes_give_a_run_its_rate_and_its_gaps(history, tmp_path):
    chain = write_chain(tmp_path / "chain.csv", make_quotes())
    lines = tickwise("run", history, "--quotes", chain, "--json").stdout.splitlines()
    assert lines
    for estimate in map(json.loads, lines):
        assert estimate["rate"] == pytest.approx(RATE, abs=2e-3)
        if estimate["years"] < 1:
            assert estimate["implied_vol"] == pytest.approx(estimate["market_vol"], abs=0.015)


def test_pricers_refit_as_quotes_come_and_outlast_bad_ones(cluster, history):
    cluster.start("learner")
    cluster.start("pricer", "--tolerance", "0.05")
    cluster.tickwise("streamer", history, "--symbol", "XYZ")
    with tw.subscribe(kafka=cluster.servers.kafka, run=cluster.run) as subscription:

        def is_at(level):
            chain = subscription.get(0.2)
            vols = [each.implied_vol for each in chain.estimates] if chain else [0]
            return abs(np.median([vol or 0 for vol in vols]) - level) < 0.02

        for level in (0.25, 0.35):
            with cluster.bus() as bus:
                bus.send(QUOTES, "xyz", b'{"symbol": "XYZ"}')
                bus.flush()
            chain = write_chain(cluster.folder / "chain.csv", make_quotes(level=level))
            cluster.tickwise("quotes", chain)
            wait_for(lambda: is_at(level))  # noqa: B023
