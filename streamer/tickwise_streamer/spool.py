"""Puts any number of records in order of time, in flat memory."""

import tempfile
import weakref
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

Records = NDArray[Any]
"""A structured array with a field named ``time``."""

_STRIDE = 1024
_STRIDES_A_BATCH = 128
_IN_MEMORY = 16 << 20


def records(**columns: Any) -> Records:
    rows = np.empty(len(columns["time"]), [(n, np.asarray(c).dtype) for n, c in columns.items()])
    for name, column in columns.items():
        rows[name] = column
    return rows


def in_order(rows: Records) -> Records:
    times = rows["time"]
    is_ordered = np.all(times[1:] >= times[:-1])
    return rows if is_ordered else rows.take(np.argsort(times, kind="stable"))


class Spool:
    """An external merge sort: sorted runs in a temporary file, read back a span at a time."""

    def __init__(self) -> None:
        self._file = tempfile.SpooledTemporaryFile(_IN_MEMORY)  # noqa: SIM115
        weakref.finalize(self, self._file.close)
        self._runs: list[tuple[int, int, NDArray[np.int64], int]] = []
        self._count = 0

    def __len__(self) -> int:
        return self._count

    def add(self, rows: Records) -> None:
        if len(rows):
            rows = in_order(rows)
            self._dtype = rows.dtype
            index = rows["time"][::_STRIDE].copy()
            self._runs.append((self._count, len(rows), index, int(rows["time"][-1])))
            self._file.write(rows.view(np.uint8).data)
            self._count += len(rows)

    def drain(self, reverse_ties: bool = False) -> Iterator[Records]:
        """Yield the records by time. Equal times keep the order of adding, or its reverse."""
        with self._file:
            if not self._runs:
                return
            marks = np.sort(np.concatenate([index for _, _, index, _ in self._runs]))
            starts = np.unique(marks[::_STRIDES_A_BATCH]).tolist()
            for start, stop in zip(starts, [*starts[1:], np.iinfo(np.int64).max], strict=True):
                parts = [
                    self._span(first, count, index, start, stop)
                    for first, count, index, last in self._runs
                    if index[0] < stop and last >= start
                ]
                rows = np.concatenate(parts).view(self._dtype)
                yield in_order(rows[::-1] if reverse_ties else rows)

    def _span(self, first: int, count: int, index: Records, start: int, stop: int) -> Records:
        """The bytes of a run's records from ``start`` to just before ``stop``."""
        low, high = np.searchsorted(index, [start, stop]) * _STRIDE
        low, size = max(low - _STRIDE, 0), self._dtype.itemsize
        self._file.seek((first + low) * size)
        rows = np.frombuffer(self._file.read((min(high, count) - low) * size), self._dtype)
        return rows[slice(*np.searchsorted(rows["time"], [start, stop]))].view(np.uint8)
