"""Binance's spot trades."""

from collections.abc import Iterator, Sequence
from typing import Any

from tickwise_streamer.errors import InputError
from tickwise_streamer.feeds.dialect import BaseDialect, Event, trade


class Dialect(BaseDialect):
    url = "wss://data-stream.binance.vision/stream"
    example = "BTCUSDT"

    def __init__(self, symbols: Sequence[str]) -> None:
        super().__init__(symbols)
        if not "".join(symbols).isalnum():
            raise InputError(
                f"binance: symbols have only letters and digits, as in {self.example}."
            )

    def greeting(self) -> list[Any]:
        streams = [f"{symbol.lower()}@trade" for symbol in self.symbols]
        return [{"method": "SUBSCRIBE", "params": streams, "id": 1}]

    def read(self, message: Any) -> Iterator[Event]:
        event = message.get("data") or message.get("error") or message
        match event:
            case {"e": "trade" | "aggTrade"}:
                number = event["t" if event["e"] == "trade" else "a"]
                yield trade(event["s"], event["T"], event["p"], number)
            case {"e": "serverShutdown"}:
                raise ConnectionError("the server is shutting down")
            case {"code": _, "msg": reason}:
                raise InputError(f"{reason}. Check the symbols.")
