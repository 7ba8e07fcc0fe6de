"""Typed structs with arrays in them, to bytes and back.

Kernels check no bounds, so they must get only what this version packed. Every format, this one and
any later, is the MessagePack of ``[format, record]`` followed by its CRC-32.
"""

import zlib
from typing import Any, TypeVar

import msgspec
import numpy as np

from tickwise_streamer.errors import InputError

FORMAT = 1
"""Rises whenever a packed field or array changes its layout or its meaning."""
_CHECKSUM_BYTES = 4

Record = TypeVar("Record")


def pack(record: object) -> bytes:
    body = msgspec.msgpack.encode((FORMAT, record), enc_hook=_pack_array)
    return body + _checksum(body)


def unpack(data: bytes, kind: type[Record]) -> Record:
    body, name = memoryview(data)[:-_CHECKSUM_BYTES], kind.__name__.lower()
    if data[-_CHECKSUM_BYTES:] != _checksum(body):
        raise InputError(f"This {name} record is damaged, or not Tickwise's. Use another copy.")
    try:
        version, record = msgspec.msgpack.decode(body, type=tuple[int, msgspec.Raw])
        if version == FORMAT:
            return msgspec.msgpack.decode(record, type=kind, dec_hook=_unpack_array)
    except msgspec.DecodeError as error:
        raise InputError(f"Cannot read this {name}: {str(error).rstrip('.')}.") from error
    age = "a newer" if version > FORMAT else "an older"
    raise InputError(f"This {name} has format {version}, not {FORMAT}, so it needs {age} Tickwise.")


def _checksum(body: bytes | memoryview) -> bytes:
    return zlib.crc32(body).to_bytes(_CHECKSUM_BYTES, "little")


def _pack_array(array: np.ndarray | np.generic) -> object:
    if isinstance(array, np.generic):
        return array.item()
    return array.dtype.str, array.shape, array.tobytes()


def _unpack_array(_kind: type, packed: Any) -> object:
    dtype, shape, data = packed
    return np.frombuffer(data, dtype).reshape(shape).copy()
