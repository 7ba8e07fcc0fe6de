"""Shows what the loops do: a live table on a terminal, plain tables in a pipe, or JSON lines."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

import msgspec
from rich.console import Console, Group, RenderableType
from rich.live import Live
from rich.progress import Progress
from rich.text import Text

from tickwise.cli.outputs import printable
from tickwise.cli.tables import chain_table, status_table
from tickwise.service.observer import Observer, set_aside
from tickwise_learner.status import Status
from tickwise_pricer.estimates import Chain
from tickwise_streamer.errors import InputError
from tickwise_streamer.ticks import Ticks

_ROWS_AROUND_A_CHAIN = 4
_FEWEST_ROWS = 6


class Display(Observer):
    def __init__(self, as_json: bool) -> None:
        super().__init__()
        self._as_json = as_json
        self.headline = ""
        """Stays above the live table, which would push a notice off the screen."""
        self._log = Console(stderr=True)
        self._out = Console()
        self._in_place = self._out.is_terminal and not as_json
        self._progress = Progress(console=self._log)
        self._statuses: dict[str, Status] = {}
        self._chains: dict[str, Chain] = {}
        self._lock = threading.Lock()

    @contextmanager
    def showing(self, total: int | None = None) -> Iterator[None]:
        """``total`` is how many ticks a replay has."""
        if total:
            self._progress.add_task("Learning", total=total)
        # All that reaches one terminal goes through one console, or it would tear the display.
        console = self._out if self._out.is_terminal else self._log
        with Live(
            console=console, get_renderable=self._screen, transient=True, redirect_stdout=False
        ):
            yield
        for status in self._statuses.values():
            if status.counts:
                self.notice(set_aside(status))
        if self._in_place:
            chains = map(chain_table, self._chains.values())
            self._out.print(status_table(self._statuses.values()), *chains, sep="\n\n")

    def notice(self, text: str) -> None:
        console = self._out if self._out.is_terminal and self._log.is_terminal else self._log
        console.print(Text(printable(text)), soft_wrap=True)

    def warning(self, text: str) -> None:
        self.notice(text)

    def assigned(self, role: str, partitions: frozenset[int]) -> None:
        pass

    def dead_letter(self, reason: str, detail: str) -> None:
        if reason == "refused":
            raise InputError(detail)
        super().dead_letter(reason, detail)

    def learned(self, ticks: Ticks, seconds: float) -> None:
        for task in self._progress.task_ids:
            self._progress.advance(task, len(ticks))

    def status(self, status: Status) -> None:
        with self._lock:
            before = self._statuses.get(status.symbol)
            self._statuses[status.symbol] = status
        for text in status.notices:
            if not before or text not in before.notices:
                self.notice(f"{status.symbol}: {text}")
        if not (status.ready or before or self._in_place or self._progress.tasks):
            self.notice(f"{status.symbol} is warming up: it needs {status.steps_needed} returns.")

    def chain(self, chain: Chain) -> None:
        if self._as_json:
            lines = msgspec.json.Encoder().encode_lines(chain.rows()).decode()
            if self._out.is_terminal:
                self._out.out(lines, end="", highlight=False)
            else:
                print(lines, end="", flush=True)
        elif not (self._in_place or chain.refreshed):
            print(f"{status_table([chain.status])}\n\n{chain_table(chain)}\n", flush=True)
        with self._lock:
            self._statuses.setdefault(chain.symbol, chain.status)
            self._chains[chain.symbol] = chain

    def _screen(self) -> RenderableType:
        if not self._in_place:
            return self._progress
        with self._lock:
            statuses, chains = list(self._statuses.values()), list(self._chains.values())
        shown = statuses[: self._out.height // 3]
        hidden = [f"and {len(statuses) - len(shown):,} more"] if shown != statuses else []
        headline = [Text(self.headline, "bold")] if self.headline else []
        room = self._out.height - len(shown) - len(headline) - 5
        chains = chains[: max(1, room // (_FEWEST_ROWS + _ROWS_AROUND_A_CHAIN))]
        rows = max(1, room // max(1, len(chains)) - _ROWS_AROUND_A_CHAIN)
        tables = [Group("", chain_table(chain, rows)) for chain in chains]
        return Group(*headline, self._progress, status_table(shown), *hidden, *tables)
