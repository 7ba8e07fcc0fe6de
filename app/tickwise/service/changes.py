"""Changes of settings, as they travel and as they are answered."""

import time
from typing import Any, Literal

import msgspec
from msgspec import Struct

from tickwise.service.decoding import decode_json
from tickwise_streamer.ticks import check_symbol


class Change(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    format: Literal[1] = 1
    id: int = msgspec.field(default_factory=time.time_ns)
    """When it was made, in nanoseconds since 1970."""
    symbol: str | None = None
    """None means all symbols, those yet to come too."""
    origin: Literal["source", "flags", "set"] = "set"
    values: dict[str, Any]

    def __post_init__(self) -> None:
        if not 0 <= self.id < 2**63:
            raise ValueError("its id is out of range")
        if self.symbol is not None:
            check_symbol(self.symbol)


class Answer(Struct, frozen=True, kw_only=True):
    format: Literal[1] = 1
    id: int
    partition: int | None = None
    """The learners answer for each partition. A pricer answers for all."""
    refusal: str | None = None


def decode_change(data: bytes) -> Change:
    return decode_json(data, Change)
