"""Holds the manual to the product: its examples run, and what it names exists."""

import doctest
import re
import runpy
import shlex
from contextlib import closing
from importlib import import_module

import click
import numpy as np
import polars as pl
import pytest

import tickwise as tw
from manual import PAGES, ROOT, Terminal, blocks_of
from quoting import make_quotes, true_vol, write_chain
from services import Cluster, environment, tickwise
from tickwise.cli.main import COMMANDS, cli
from tickwise_pricer.quotes import chain
from tickwise_streamer.messages import decode_ticks

# These install or check the project, or need a Docker engine.
NOT_RUN = re.compile(r"make (test|lint|bench)|\.ci/run|source \.venv|docker compose|openssl")
STAND_INS = {
    "make demo": re.search(r"demo:.*\n\t\$\(BIN\)/(.*)", (ROOT / "Makefile").read_text())[1],
    "binance:BTCUSDT": "sim:gbm?symbols=SPY",
    "tickwise study": "tickwise study --quick",
    "tickwise smile fit": "tickwise smile fit --fits 500",
}
STACK = 'eval "$(infra/deploy/stack env)"'
ROLES = ["tickwise learner &", "tickwise pricer --rate 0.04 &", "tickwise streamer spy.csv"]
# What a page takes to be running already.
PREMISES = {"http": [STACK], "subscribing": [STACK, *ROLES]}


def each_page(having=lambda page: True):
    pages = [page for page in PAGES if having(page)]
    return pytest.mark.parametrize("page", pages, ids=lambda page: page.stem)


def lines_of(page):
    yield from PREMISES.get(page.stem, [])
    for language, text in blocks_of(page):
        if language == "python":
            yield f"python -c {shlex.quote(text)}"
        elif language in ("sh", "console"):
            prompt = r"\$ " if language == "console" else ""
            lines = re.findall(rf"^{prompt}(.+?)(?: +#.*)?$", text, re.MULTILINE)
            yield from (line for line in lines if not NOT_RUN.search(line))


@pytest.fixture
def folder(tmp_path):
    """With the files that the manual takes a reader to have."""
    days = np.busday_offset("2025-08-29", np.arange(-399, 1))
    logs = np.cumsum(0.2 / 252**0.5 * np.random.default_rng(3).standard_normal(len(days)))
    closes = pl.DataFrame({"date": days, "close": 640 * np.exp(logs - logs[-1])})
    for name in ("prices", "spy", "spy_history", "btc_daily"):
        closes.write_csv(tmp_path / f"{name}.csv")
    for name in ("chain", "spy_quotedata"):
        write_chain(tmp_path / f"{name}.csv", make_quotes(spot=640.0, symbol="SPY"))
    (tmp_path / "contracts.csv").write_text("right,strike,years\nput,612.5,0.7\n")
    years, strikes = (grid.ravel() for grid in np.meshgrid([0.1, 0.5, 1], np.arange(80.0, 121, 2)))
    points = pl.DataFrame({"expiry_years": years, "forward": 100.0, "strike": strikes})
    points.write_csv(tmp_path / "points.csv")
    points.with_columns(mid_vol=true_vol(strikes, 100)).write_csv(tmp_path / "surface.csv")
    (tmp_path / "infra").symlink_to(ROOT / "infra")
    return tmp_path


@each_page(lambda page: any(lines_of(page)))
def test_a_pages_commands_and_programs_run_in_order(page, folder, request):
    lines, variables, stand_ins = list(lines_of(page)), environment(), dict(STAND_INS)
    if any(re.match("tickwise (learner|serve|watch)", line) for line in lines):
        servers = request.getfixturevalue("servers")
        cluster = Cluster(servers, folder)
        variables = environment(
            stack_dir=servers.folder, tickwise_kafka=servers.kafka, tickwise_run=cluster.run
        )
        stand_ins |= dict.fromkeys(["broker:9092", "127.0.0.1:9092"], servers.kafka)
        stand_ins["mongodb://db/tickwise"] = cluster.store
    with closing(Terminal(folder, variables, stand_ins)) as terminal:
        for line in lines:
            terminal.type(line)


@each_page(lambda page: {"json", "csv", "toml"} & set(dict(blocks_of(page))))
def test_a_pages_messages_and_files_are_accepted(page, tmp_path):
    for language, text in blocks_of(page):
        path = tmp_path / f"example.{language}"
        path.write_text(text)
        if language == "json":
            assert (chain.decode if '"quotes"' in text else decode_ticks)(text.encode())
        elif language == "csv":
            assert list(tw.read_ticks("sim:gbm?ticks=5", splits=str(path)))
        elif language == "toml":
            tickwise("ticks", "sim:gbm?ticks=5", "--config", path)


def flags_of(command):
    names = {name for each in command.params for name in (*each.opts, *each.secondary_opts)}
    return names.union(*map(flags_of, getattr(command, "commands", {}).values()))


@each_page()
def test_the_commands_and_flags_that_a_page_names_exist(page):
    commands = [cli.get_command(click.Context(cli), name) for name in COMMANDS]
    known = {"--help"}.union(*map(flags_of, commands))
    for code in re.findall(r"`((?:--|tickwise )[^`\n]+)`", page.read_text()):
        assert set(re.findall(r"(?<!\S)--[a-z-]+", code)) - {"--scale"} <= known  # Compose's.
        assert set(re.findall(r"^tickwise ([a-z]+)", code)) <= set(COMMANDS)


@each_page()
def test_a_pages_links_and_paths_lead_somewhere(page):
    text = page.read_text()
    for file, anchor in re.findall(r"\]\(([^)#:]*)#?([^):]*)\)", text):
        target = page.parent / file if file else page
        assert target.exists()
        if anchor:
            titles = re.findall(r"^#+ (.*)", target.read_text().lower(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", each).replace(" ", "-") for each in titles]
    folders = "app|benchmarks|docs|infra|learner|pricer|streamer|tests"
    for path in re.findall(rf"[` ]((?:{folders})/[\w./-]*\w)", text):
        assert (ROOT / path).exists()


def test_the_examples_in_docstrings_hold():
    files = [each for each in ROOT.glob("*/tickwise*/**/*.py") if ">>>" in each.read_text()]
    names = [".".join(each.relative_to(ROOT).with_suffix("").parts[1:]) for each in files]
    failed, tried = np.sum([doctest.testmod(import_module(name)) for name in names], axis=0)
    assert tried
    assert not failed


def test_the_settings_page_is_current():
    maker = runpy.run_path(ROOT / "docs" / "make_settings.py")
    assert maker["PAGE"].read_text() == maker["page"](), "Run: python docs/make_settings.py"
