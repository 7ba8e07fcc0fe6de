"""Bids and asks for one underlying's options, at one time."""

import math
from typing import Annotated, Literal

import msgspec
from msgspec import Meta, Struct

from tickwise_pricer.contracts import Right
from tickwise_streamer.errors import InputError

MAX_QUOTES, MAX_EXPIRIES = 100_000, 500


class Quote(Struct, frozen=True, array_like=True, gc=False):
    right: Right
    strike: float
    bid: float | None
    ask: float | None


class Quotes(Struct, frozen=True, kw_only=True, omit_defaults=True, forbid_unknown_fields=True):
    format: Literal[1] = 1
    symbol: Annotated[str, Meta(max_length=200)]
    time: str
    """ISO 8601."""
    spot: float | None = None
    style: Literal["american", "european"] = "american"
    quotes: dict[str, list[Quote]]
    """By expiry, in ISO 8601. A date alone is that day's close."""

    def __len__(self) -> int:
        return sum(map(len, self.quotes.values()))

    def __post_init__(self) -> None:
        check_size(len(self))
        if (count := len(self.quotes)) > MAX_EXPIRIES:
            raise InputError(f"{count:,} expiries are too many. Give {MAX_EXPIRIES} at most.")
        if self.spot is not None and not 0 < self.spot < math.inf:
            raise InputError(f"The quotes' spot is {self.spot}. Give a positive number.")


def check_size(quotes: int) -> None:
    if quotes > MAX_QUOTES:
        raise InputError(f"{quotes:,} quotes are too many. Give {MAX_QUOTES:,} at most.")


def decode(data: bytes) -> Quotes:
    try:
        return msgspec.json.decode(data, type=Quotes)
    except (ValueError, RecursionError) as error:
        raise InputError(f"Cannot read these quotes: {error}.") from error
