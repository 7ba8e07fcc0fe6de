"""Sends each symbol's forecast and status, at a bounded rate."""

import math
import time
from collections.abc import Iterable
from contextlib import suppress

import msgspec

from tickwise.service.observer import Observer
from tickwise.service.topics import FORECASTS, STATUSES
from tickwise_infra.bus import Bus
from tickwise_learner.ensemble import Ensemble
from tickwise_learner.packing import pack
from tickwise_streamer.errors import InputError


class Publisher:
    """One symbol's forecasts are at least ``seconds`` apart, unless they are asked for."""

    def __init__(self, bus: Bus, seconds: float, observer: Observer) -> None:
        self._bus, self._seconds, self._observer = bus, seconds, observer
        self._waiting: dict[str, tuple[Ensemble, int | None]] = {}
        self._due: dict[str, float] = {}

    def add(self, ensemble: Ensemble, arrival: int | None = None) -> None:
        """It has moved on, by a tick that reached the bus at ``arrival`` or by other means."""
        self._waiting[ensemble.symbol] = ensemble, arrival

    def reset(self, ensembles: Iterable[Ensemble]) -> None:
        self._waiting = {ensemble.symbol: (ensemble, None) for ensemble in ensembles}

    def next_due(self) -> float:
        """On the monotonic clock."""
        return min((self._due.get(symbol, 0) for symbol in self._waiting), default=math.inf)

    def publish_due(self, by: float) -> None:
        for symbol in sorted(self._waiting):
            if self._due.get(symbol, 0) <= by:
                self.publish(symbol)

    def publish(self, symbol: str) -> None:
        if symbol not in self._waiting:
            return
        ensemble, arrival = self._waiting.pop(symbol)
        self._due[symbol] = time.monotonic() + self._seconds
        forecast = None
        with suppress(InputError):  # It is warming up.
            forecast = ensemble.forecast()
        status = forecast.status if forecast else ensemble.status()
        if forecast:
            self._bus.send(FORECASTS, symbol, pack(forecast), str(arrival or ""))
        self._bus.send(STATUSES, symbol, msgspec.json.encode(status))
        self._observer.status(status)
