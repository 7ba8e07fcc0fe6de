"""Typed structs with arrays in them, to bytes and back."""

from typing import Any, TypeVar

import msgspec
import numpy as np

from tickwise_streamer.errors import InputError

FORMAT = 1

Record = TypeVar("Record")


def pack(record: object) -> bytes:
    return msgspec.msgpack.encode((FORMAT, record), enc_hook=_pack_array)


def unpack(data: bytes, kind: type[Record]) -> Record:
    try:
        version, body = msgspec.msgpack.decode(data, type=tuple[int, msgspec.Raw])
        if version > FORMAT:
            raise ValueError(f"it has format {version}, so it needs a newer Tickwise")
        return msgspec.msgpack.decode(body, type=kind, dec_hook=_unpack_array)
    except (msgspec.DecodeError, ValueError, TypeError) as error:
        raise InputError(f"Cannot read this {kind.__name__}: {error}.") from error


def _pack_array(array: np.ndarray | np.generic) -> object:
    if isinstance(array, np.generic):
        return array.item()
    return array.dtype.str, array.shape, array.tobytes()


def _unpack_array(_kind: type, packed: Any) -> object:
    dtype, shape, data = packed
    return np.frombuffer(data, dtype).reshape(shape).copy()
