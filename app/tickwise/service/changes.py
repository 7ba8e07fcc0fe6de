"""Changes of settings, as they travel and as they are answered."""

import time
from typing import Any, Literal, TypeVar

import msgspec
from msgspec import Struct

from tickwise_streamer.errors import InputError

FORMAT = 1


class Change(Struct, frozen=True, kw_only=True):
    format: int = FORMAT
    id: int = msgspec.field(default_factory=time.time_ns)
    """When it was made, in nanoseconds since 1970."""
    symbol: str | None = None
    """None means all symbols, those yet to come too."""
    origin: Literal["source", "flags", "set"] = "set"
    values: dict[str, Any]

    def __post_init__(self) -> None:
        if not 0 <= self.id < 2**63:
            raise ValueError("its id is out of range")


class Answer(Struct, frozen=True, kw_only=True):
    format: int = FORMAT
    id: int
    partition: int | None = None
    """The learners answer for each partition. A pricer answers for all."""
    refusal: str | None = None


Control = TypeVar("Control", Change, Answer)


def decode(data: bytes, kind: type[Control]) -> Control:
    try:
        message = msgspec.json.decode(data, type=kind)
    except (ValueError, RecursionError, msgspec.DecodeError) as error:
        raise InputError(f"Cannot read this {kind.__name__}: {error}.") from error
    if message.format > FORMAT:
        raise InputError(f"This {kind.__name__} has format {message.format}. Upgrade Tickwise.")
    return message
