"""Simulated sources, named as in ``sim:gbm?vol=0.2&ticks=5000&seed=1``."""

import threading
import time
from collections.abc import Iterator, Sequence
from typing import Annotated
from urllib.parse import parse_qsl

import msgspec
import numpy as np
from msgspec import Meta

from tickwise_streamer.clock import SECOND
from tickwise_streamer.errors import InputError
from tickwise_streamer.processes import PROCESSES, Doubles, Draw, Gbm, Path, Signed
from tickwise_streamer.schedules import Schedule
from tickwise_streamer.source import BATCH_SIZE, Source
from tickwise_streamer.ticks import Ranker, Ticks, check_symbol

MOST_SYMBOLS = 100_000
_PACED_BATCHES_A_SECOND = 20


class _Run(msgspec.Struct, frozen=True, kw_only=True):
    seed: Annotated[int, Meta(ge=0)] = 0
    symbols: str = "1"
    """A count, or names as in A,B."""
    rate: Signed = 0.04
    dividend_yield: Signed = 0.0
    bounce: Annotated[float, Meta(ge=0, lt=1)] = 0.0
    """Trades are this share above or below the true price, at random."""
    pace: Annotated[float, Meta(ge=1e-9, le=1e9)] | None = None
    """Ticks a second for each symbol."""
    speed: Annotated[float, Meta(ge=1e-9, le=1e12)] | None = None
    """Seconds of the ticks' time to a second of ours."""
    warm: Annotated[int, Meta(ge=0)] = 0
    """Ticks to send at once, before the pacing starts."""

    def __post_init__(self) -> None:
        if self.pace and self.speed:
            raise ValueError("give pace or speed, not both")
        if self.symbols.isdecimal() and not 1 <= int(self.symbols) <= MOST_SYMBOLS:
            raise ValueError(f"symbols must be from 1 to {MOST_SYMBOLS:,}")


class Simulation(Source):
    def __init__(self, spec: str, symbols: Sequence[str] = ()) -> None:
        super().__init__()
        self._spec = spec
        model, _, query = spec.removeprefix("sim:").partition("?")
        if model not in PROCESSES:
            raise InputError(f"{spec}: no such simulator. Choose from {', '.join(PROCESSES)}.")
        given = dict(parse_qsl(query.replace("+", "%2B"), keep_blank_values=True))
        known = PROCESSES[model].__struct_fields__ + Schedule.__struct_fields__
        known += _Run.__struct_fields__
        if unknown := [name for name in given if name not in known]:
            raise InputError(f"{spec}: unknown setting {unknown[0]!r}. Use {', '.join(known)}.")
        try:
            self._process = msgspec.convert(given, PROCESSES[model], strict=False)
            self._run = run = msgspec.convert(given, _Run, strict=False)
            schedule = msgspec.convert(given, Schedule, strict=False)
            # The times draw from the stream after the last symbol's.
            self._steps = schedule.steps(np.random.default_rng([run.seed, MOST_SYMBOLS]))
        except (ValueError, msgspec.ValidationError) as error:
            raise InputError(f"{spec}: {error}.") from error
        self._count = schedule.ticks
        names = symbols or _names(model.upper(), run.symbols)
        self.symbols = [check_symbol(name) for name in dict.fromkeys(names)]
        self.total = self._count * len(self.symbols)
        self.live = bool(run.pace or run.speed)
        self.rate, self.dividend_yield = run.rate, run.dividend_yield

    def __iter__(self) -> Iterator[Ticks]:
        paths = [Path([self._run.seed, index]) for index in range(len(self.symbols))]
        ranker = Ranker()
        for times, years in self._paced() if self.live else self._blocks(0, self._count):
            ranks = ranker(times)
            for symbol, path in zip(self.symbols, paths, strict=True):
                if self.closed.is_set():
                    return
                yield Ticks(symbol, times, ranks, self._prices(years, path))

    def _prices(self, years: Doubles, path: Path) -> Doubles:
        shocks = path.stream(Draw.SHOCKS).standard_normal(len(years))
        with np.errstate(over="ignore", invalid="ignore"):
            prices = self._process.prices(years, shocks, path)
            if self._run.bounce:
                sides = np.sign(path.stream(Draw.BOUNCES).random(len(years)) - 0.5)
                prices *= 1 + self._run.bounce * sides
        path.steps += len(years)
        if not np.isfinite(prices).all():
            raise InputError(f"{self._spec}: the price overflows. Lower the drift or the ticks.")
        if isinstance(self._process, Gbm) and not prices.all():
            raise InputError(f"{self._spec}: the price rounds to zero. Lower the vol or the ticks.")
        return prices

    def _blocks(self, start: int, stop: int) -> Iterator[tuple[np.ndarray, Doubles]]:
        for first in range(start, stop, BATCH_SIZE):
            times, years = self._steps(first, min(BATCH_SIZE, stop - first))
            if first == 0:
                years[0] = 0
            yield times, years

    def _paced(self) -> Iterator[tuple[np.ndarray, Doubles]]:
        """Release each tick when it is due, with all the others that are due by then."""
        sent = min(max(self._run.warm, 1), self._count)
        for times, years in self._blocks(0, sent):
            yield times, years
        latest, last_due = times[-1], time.monotonic()
        for times, years in self._blocks(sent, self._count):
            if self._run.pace:
                due = last_due + np.arange(1, len(times) + 1) / self._run.pace
            else:
                due = last_due + (times - latest) / SECOND / self._run.speed
            latest, last_due, first = times[-1], due[-1], 0
            while first < len(times):
                pause = max(due[first] - time.monotonic(), 1 / _PACED_BATCHES_A_SECOND)
                if self.closed.wait(min(pause, threading.TIMEOUT_MAX)):
                    return
                stop = int(np.searchsorted(due, time.monotonic(), side="right"))
                if stop > first:
                    yield times[first:stop], years[first:stop]
                first = stop


def _names(stem: str, symbols: str) -> list[str]:
    if not symbols.isdecimal():
        return [name.strip() for name in symbols.split(",")]
    count = int(symbols)
    return [f"{stem}{index + 1}" for index in range(count)] if count > 1 else [stem]
