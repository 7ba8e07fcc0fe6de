"""Where a command writes its files, its notices and its progress."""

import os
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import click

from tickwise_infra.secrets import redact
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


def printable(text: str) -> str:
    """Text from outside: on one line, with no password, and unable to steer a terminal."""
    return "".join(each if each.isprintable() else " " for each in redact(text))


def say(line: str) -> None:
    print(printable(line), file=sys.stderr, flush=True)


@contextmanager
def progress(text: str, total: float | None, shown: bool = True) -> Iterator[Callable[..., None]]:
    """A bar on a terminal. What it yields takes ``advance``, ``completed`` or ``description``."""
    from rich.console import Console
    from rich.progress import Progress

    console = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)
    hidden = not (shown and console.is_terminal)
    with Progress(console=console, transient=True, disable=hidden, redirect_stdout=False) as bar:
        yield partial(bar.update, bar.add_task(text, total=total))


def _identity(path: Path) -> object:
    return (path.stat().st_dev, path.stat().st_ino) if os.path.exists(path) else path.resolve()
