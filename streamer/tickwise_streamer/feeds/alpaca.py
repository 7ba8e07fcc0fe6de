"""Alpaca's trades in US stocks."""

import os
from collections.abc import Iterator, Sequence
from typing import Any

from tickwise_streamer.errors import InputError
from tickwise_streamer.feeds.dialect import BaseDialect, Event, Send, trade

_KEYS = ("APCA_API_KEY_ID", "APCA_API_SECRET_KEY")
_CURES = {
    400: "Check the symbols",
    402: f"Check {' and '.join(_KEYS)}",
    405: "Ask for fewer symbols",
    409: "Give a feed that your plan includes with --feed-url",
}


class Dialect(BaseDialect):
    url = "wss://stream.data.alpaca.markets/v2/iex"
    example = "AAPL"

    def __init__(self, symbols: Sequence[str]) -> None:
        super().__init__(symbols)
        self.secrets = [os.environ.get(name, "") for name in _KEYS]
        if not all(self.secrets):
            raise InputError(f"alpaca: the feed needs your keys. Set {' and '.join(_KEYS)}.")

    def read(self, message: Any) -> Iterator[Event]:
        for item in message:
            match item:
                case {"T": "t"}:
                    yield trade(item["S"], item["t"], item["p"])
                case {"T": "success", "msg": "connected"}:
                    key, secret = self.secrets
                    yield Send({"action": "auth", "key": key, "secret": secret})
                case {"T": "success", "msg": "authenticated"}:
                    yield Send({"action": "subscribe", "trades": self.symbols})
                case {"T": "error", "code": code, "msg": reason} if code in _CURES:
                    raise InputError(f"{reason}. {_CURES[code]}.")
                case {"T": "error", "msg": reason}:
                    raise ConnectionError(reason)
