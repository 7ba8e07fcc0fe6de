"""Where a command that runs once writes its files and its notices."""

import os
from collections.abc import Iterable
from pathlib import Path

import click

from tickwise.cli.process import printable
from tickwise_streamer.errors import InputError

FILE = click.Path(dir_okay=False, path_type=Path)


def check_outputs(outputs: Iterable[Path | None], inputs: Iterable[str | Path | None]) -> None:
    """Before the work, so that none is lost and no input is overwritten."""
    taken = [_identity(Path(name)) for name in inputs if name]
    for path in filter(None, outputs):
        if _identity(path) in taken:
            raise InputError(f"{path} is named twice. Name another file to write.")
        if not os.access(path if path.exists() else path.parent, os.W_OK):
            raise InputError(f"{path} cannot be written. Check its folder.")
        taken.append(_identity(path))


def say(line: str) -> None:
    click.echo(printable(line), err=True)


def _identity(path: Path) -> object:
    return (path.stat().st_dev, path.stat().st_ino) if os.path.exists(path) else path.resolve()
