"""What a venue's module has to say about its protocol."""

import sys
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from typing import Annotated, Any, ClassVar, NamedTuple

import msgspec
from msgspec import Meta

from tickwise_streamer.stamps import parse_time

_Id = Annotated[int, Meta(ge=0, le=2**62)]
_Finite = Annotated[float, Meta(ge=-sys.float_info.max, le=sys.float_info.max)]


class Trade(NamedTuple):
    symbol: str
    time: int
    price: _Finite
    id: _Id | None
    """Only if it rises by one with each of the symbol's trades."""


class LastId(NamedTuple):
    """The id of a symbol's newest trade, which shows whether any went missing."""

    symbol: str
    id: _Id


class Send(NamedTuple):
    message: Any


Event = Trade | LastId | Send


def trade(symbol: object, time: int | float | str, price: object, id: object = None) -> Trade:
    """Check a venue's fields, whose numbers may come as text."""
    return msgspec.convert((symbol, parse_time(time), price, id), Trade, strict=False)


def last_id(symbol: object, id: object) -> LastId:
    return msgspec.convert((symbol, id), LastId, strict=False)


class BaseDialect(ABC):
    url: ClassVar[str]
    example: ClassVar[str]
    longest_silence: ClassVar[float] = float("inf")
    """Seconds without a message after which the connection is dead, for a venue with heartbeats."""
    secrets: Sequence[str] = ()

    def __init__(self, symbols: Sequence[str]) -> None:
        self.symbols = symbols

    def greeting(self) -> list[Any]:
        """The messages to send on each new connection."""
        return []

    @abstractmethod
    def read(self, message: Any) -> Iterator[Event]:
        """Raise ConnectionError to connect anew, or InputError if that would not help."""
