"""Binance's spot trades."""

from collections.abc import Iterator
from typing import Any

from tickwise_streamer.errors import InputError
from tickwise_streamer.feeds.dialect import BaseDialect, Event, Trade
from tickwise_streamer.messages import parse_time


class Dialect(BaseDialect):
    url = "wss://data-stream.binance.vision/stream"
    example = "BTCUSDT"

    def greeting(self) -> list[Any]:
        if not "".join(self.symbols).isalnum():
            raise InputError(f"symbols have only letters and digits, as in {self.example}.")
        streams = [f"{symbol.lower()}@trade" for symbol in self.symbols]
        return [{"method": "SUBSCRIBE", "params": streams, "id": 1}]

    def read(self, message: Any) -> Iterator[Event]:
        event = message.get("data") or message.get("error") or message
        match event:
            case {"e": "trade" | "aggTrade"}:
                number = event["t" if event["e"] == "trade" else "a"]
                yield Trade(event["s"], parse_time(event["T"]), float(event["p"]), int(number))
            case {"e": "serverShutdown"}:
                raise ConnectionError("the server is shutting down")
            case {"code": _, "msg": reason}:
                raise InputError(f"{reason}. Check the symbols.")
