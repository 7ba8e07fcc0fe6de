"""Lets kafka-python read a record with a header whose name is not UTF-8.

Brokers accept such a record and Kafka's own client reads it. kafka-python fails on it at every
attempt, so that one message from any producer would block its partition.
"""

from typing import Any

from kafka.record import memory_records
from kafka.record.default_records import DefaultRecordBatch


class _Lenient(bytes):
    def __getitem__(self, at: Any) -> Any:
        part = super().__getitem__(at)
        return _Lenient(part) if isinstance(at, slice) else part

    def decode(self, encoding: str = "utf-8", errors: str = "replace") -> str:
        return super().decode(encoding, errors)


class _Batch(DefaultRecordBatch):  # type: ignore[misc]
    _buffer: bytes

    def _read_msg(self) -> Any:
        try:
            return super()._read_msg()
        except UnicodeDecodeError:
            self._buffer = _Lenient(self._buffer)
            return super()._read_msg()


def tolerate_binary_names() -> None:
    memory_records.DefaultRecordBatch = _Batch
