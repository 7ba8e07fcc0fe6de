"""Coinbase Exchange's trades."""

from collections.abc import Iterator
from typing import Any

from tickwise_streamer.errors import InputError
from tickwise_streamer.feeds.dialect import BaseDialect, Event, last_id, trade


class Dialect(BaseDialect):
    url = "wss://ws-feed.exchange.coinbase.com"
    example = "BTC-USD"
    longest_silence = 10.0

    def greeting(self) -> list[Any]:
        channels = ["matches", "heartbeat"]
        return [{"type": "subscribe", "product_ids": self.symbols, "channels": channels}]

    def read(self, message: Any) -> Iterator[Event]:
        match message["type"]:
            case "match":
                yield trade(*(message[key] for key in ("product_id", "time", "price", "trade_id")))
            case "last_match":  # From before the connection, and maybe minutes old.
                yield last_id(message["product_id"], message["trade_id"])
            case "heartbeat":
                yield last_id(message["product_id"], message["last_trade_id"])
            case "error" if message["message"] == "Failed to subscribe":
                raise InputError(f"{message['reason']}. Give products such as {self.example}.")
            case "error":
                raise ConnectionError(message["message"])
