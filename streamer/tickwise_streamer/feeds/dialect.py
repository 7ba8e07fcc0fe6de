"""What a venue's module has to say about its protocol."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from typing import Any, ClassVar, NamedTuple


class Trade(NamedTuple):
    symbol: str
    time: int
    price: float
    id: int | None = None
    """Only if it rises by one with each of the symbol's trades."""


class LastId(NamedTuple):
    """The id of a symbol's newest trade, which shows whether any went missing."""

    symbol: str
    id: int


class Send(NamedTuple):
    message: Any


Event = Trade | LastId | Send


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
