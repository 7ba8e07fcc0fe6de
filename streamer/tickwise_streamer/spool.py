"""Puts any number of records in order of time, in flat memory."""

import tempfile
import weakref
from bisect import bisect_left
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Records = NDArray[Any]
"""A structured array with a field named ``time``."""

_STRIDE = 1024
"""A run's index holds the time of one record in this many."""
_BATCH_ROWS, _ROWS_A_SYMBOL, _MOST_BATCH_ROWS = 1 << 17, 256, 1 << 20
_IN_MEMORY = 16 << 20


def records(**columns: Any) -> Records:
    rows = np.empty(len(columns["time"]), [(n, np.asarray(c).dtype) for n, c in columns.items()])
    for name, column in columns.items():
        rows[name] = column
    return rows


def joined(parts: list[Records]) -> Records:
    if len(parts) == 1:
        return parts[0]
    # numpy would copy field by field.
    return np.concatenate([part.view(np.uint8) for part in parts]).view(parts[0].dtype)


def in_order(rows: Records) -> Records:
    times = rows["time"]
    is_ordered = np.all(times[1:] >= times[:-1])
    return rows if is_ordered else rows.take(np.argsort(times, kind="stable"))


class _Run(NamedTuple):
    """Records that lie in order in the file."""

    offset: int
    rows: int
    dtype: np.dtype[Any]
    marks: NDArray[np.int64]
    last_time: int


class Spool:
    """An external merge sort: sorted runs in a temporary file, read back a span at a time."""

    def __init__(self) -> None:
        self._file = tempfile.SpooledTemporaryFile(_IN_MEMORY)  # noqa: SIM115
        weakref.finalize(self, self._file.close)
        self._runs: list[_Run] = []
        self._waiting: list[Records] = []
        self._count = self._written = 0

    def __len__(self) -> int:
        return self._count

    def add(self, rows: Records) -> None:
        self._waiting.append(rows)
        self._count += len(rows)
        # Every span looks at every run, so runs must not be small.
        if self._count - self._written >= _BATCH_ROWS // 2:
            self._write_run()

    def drain(self, symbols: int = 1, reverse_ties: bool = False) -> Iterator[Records]:
        """Yield the records by time. Equal times keep the order of adding, or its reverse.

        Batches grow with the number of ``symbols``, so that each one's share is worth handling.
        """
        with self._file:
            if self._count > self._written:
                self._write_run()
            if not self._runs:
                return
            size = min(max(_BATCH_ROWS, symbols * _ROWS_A_SYMBOL), _MOST_BATCH_ROWS)
            marks = np.sort(np.concatenate([run.marks for run in self._runs]))
            starts = np.unique(marks[:: size // _STRIDE]).tolist()
            for start, stop in zip(starts, [*starts[1:], np.iinfo(np.int64).max], strict=True):
                runs = (run for run in self._runs if run.marks[0] < stop and run.last_time >= start)
                rows = joined([self._span(run, start, stop) for run in runs])
                yield in_order(rows[::-1] if reverse_ties else rows)

    def _write_run(self) -> None:
        rows = in_order(joined(self._waiting))
        marks, last_time = rows["time"][::_STRIDE].copy(), int(rows["time"][-1])
        self._runs.append(_Run(self._file.tell(), len(rows), rows.dtype, marks, last_time))
        self._file.write(rows.view(np.uint8).data)
        self._waiting, self._written = [], self._count

    def _span(self, run: _Run, start: int, stop: int) -> Records:
        """A run's records from the time ``start`` to just before ``stop``."""
        low, high = np.searchsorted(run.marks, [start, stop]) * _STRIDE
        low, high = max(low - _STRIDE, 0), min(high, run.rows)
        self._file.seek(run.offset + low * run.dtype.itemsize)
        rows = np.frombuffer(self._file.read((high - low) * run.dtype.itemsize), run.dtype)
        return rows[bisect_left(rows["time"], start) : bisect_left(rows["time"], stop)]
