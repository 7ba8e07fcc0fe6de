"""``tickwise history``"""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from itertools import chain
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO, TYPE_CHECKING

import click

from tickwise.cli.options import Given, with_settings
from tickwise.cli.outputs import FILE, check_outputs
from tickwise.service.settings import StoreAddress, StoreSettings
from tickwise_infra.store import Store
from tickwise_infra.stores import open_store
from tickwise_streamer.errors import InputError

if TYPE_CHECKING:
    import polars as pl

_QUERIES = {
    "prices": "The ticks that were received.",
    "snapshots": "The kept ensembles, with their scores.",
    "estimates": "The estimates of every full pricing.",
    "settings": "The settings that the run began with, and each change since.",
}

_symbol = click.option("--symbol", help="Only this symbol.")
_out = click.option(
    "--out",
    type=FILE,
    help="Write to this .csv or .parquet file, and not CSV to standard output.",
)


@click.group("history")
def command() -> None:
    """Query, export, pause, resume or fork a stored run."""


@command.command()
@_out
@with_settings(store=StoreAddress)
def runs(out: Path | None, store: Given) -> None:
    """The runs in the store."""
    from tickwise.service import history

    with _opened(store, out) as opened:
        _write(history.runs(opened), out)


def _add_query(name: str, text: str) -> None:
    @command.command(name, help=text)
    @_symbol
    @click.option("--since", metavar="TIME", help="From this ISO 8601 date or time, in UTC.")
    @click.option("--until", metavar="TIME", help="Up to and including this one.")
    @_out
    @with_settings(store=StoreAddress)
    def query(
        symbol: str | None, since: str | None, until: str | None, out: Path | None, store: Given
    ) -> None:
        from tickwise.service import history
        from tickwise.service.runs import find_run

        wanted = history.Selection.between(symbol, since, until)
        with _opened(store, out) as opened:
            archive = find_run(opened, StoreSettings(**store))
            _write(getattr(history, name)(archive, wanted), out)


def _add_switch(name: str, text: str, paused: bool) -> None:
    @command.command(name, help=text)
    @with_settings(store=StoreAddress)
    def switch(store: Given) -> None:
        from tickwise.service.runs import find_run, set_paused

        with _opened(store) as opened:
            archive = find_run(opened, StoreSettings(**store))
            set_paused(archive, paused)
        click.echo(f"The run {archive.name} is {name}d.")


for _query in _QUERIES.items():
    _add_query(*_query)
_add_switch("pause", "Make the learners checkpoint and wait. Ticks wait in Kafka.", paused=True)
_add_switch("resume", "Let a paused run go on.", paused=False)


@command.command()
@click.argument("name")
@_symbol
@click.option("--at", metavar="TIME", help="Take the last snapshots up to this date or time.")
@click.option("--seed", "new_seed", type=int, help="A new seed, for a bootstrap sample.")
@with_settings(store=StoreAddress)
def fork(name: str, symbol: str | None, at: str | None, new_seed: int | None, store: Given) -> None:
    """Begin the run NAME from kept snapshots. Go on with it by giving --run NAME."""
    from tickwise.service.history import Selection
    from tickwise.service.runs import find_run, fork
    from tickwise_streamer.clock import iso

    until = Selection.between(symbol, None, at).until
    with _opened(store) as opened:
        archive = find_run(opened, StoreSettings(**store))
        for forked, time in fork(archive, name, symbol, until, new_seed).items():
            if time is None:
                click.echo(f"The run {name} lacks {forked}, which has no snapshot that early.")
            else:
                click.echo(f"The run {name} has {forked} as of {iso(time)}.")


def _opened(store: Given, out: Path | None = None) -> closing[Store]:
    if not (address := store.get("store")):
        raise InputError("Name the store, as in --store run.db or --store mongodb://HOST/DB.")
    check_outputs([out], [address.removeprefix("sqlite:///")])
    if out and out.suffix.lower() not in (".csv", ".parquet"):
        raise InputError(f"{out}: end the name in .csv or .parquet.")
    return closing(open_store(address, create=False))


def _write(frames: "Iterator[pl.DataFrame]", out: Path | None) -> None:
    from polars.io.plugins import register_io_source

    from tickwise_streamer.tables import write_csv

    first = next(frames, None)
    if first is None:
        raise InputError("Nothing that is stored matches.")
    frames = chain([first], frames)
    with _replacing(out) if out else click.open_file("-", "wb") as file:
        if out and out.suffix.lower() == ".parquet":
            register_io_source(lambda *_: frames, schema=first.schema).sink_parquet(file)
        else:
            for frame in frames:
                write_csv(frame, file, header=frame is first)


@contextmanager
def _replacing(path: Path) -> Iterator[IO[bytes]]:
    """An export that fails halfway leaves an earlier one as it was."""
    path = path.resolve()
    with TemporaryDirectory(dir=path.parent) as folder:
        draft = Path(folder, path.name)
        with draft.open("wb") as file:
            yield file
        draft.replace(path)
