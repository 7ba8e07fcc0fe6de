"""What a pricing returns, and the message that carries a symbol's chain."""

from collections.abc import Iterable, Mapping
from datetime import datetime, timedelta
from itertools import repeat
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta, Struct

from tickwise_learner.status import Status
from tickwise_pricer.contracts import Right, Style
from tickwise_pricer.premium import MarketFit
from tickwise_streamer.errors import InputError

GREEKS = ("delta", "gamma", "vega", "rho", "psi", "theta")
NINETY_PERCENT = 1.6449
"""The half-width of a band, in standard deviations."""


class Estimate(Struct, frozen=True, gc=False):
    """One option's value. What was not asked for, or does not apply, is None."""

    right: Right
    style: Style
    strike: float
    years: float
    price: float
    stderr: float
    """The standard error of the simulation."""
    low: float | None
    high: float | None
    """A 90% band for the error of having learned from finite history."""
    delta: float | None
    gamma: float | None
    vega: float | None
    rho: float | None
    psi: float | None
    """Vega, rho and psi are per 1.00 of volatility, rate and yield."""
    theta: float | None
    """Per year elapsed."""
    premium: float
    """What early exercise adds to the European value."""
    exercise_now: bool
    rate: float
    """The zero rate to expiry."""
    paths: int
    converged: bool
    """False if the budget ran out before ``stderr`` reached the tolerance."""
    upper_bound: float | None = None
    boundary: tuple[tuple[float, float], ...] | None = None
    """Years from now, and the spot at which exercise begins."""
    expiry: str | None = None
    dividend_yield: float = 0.0
    """To expiry."""
    implied_vol: float | None = None
    """The Black-Scholes volatility that gives ``price``."""
    market_vol: float | None = None
    """That of the contract's latest quote, or else of the smile through the others."""
    gap: float | None = None
    """The price at ``market_vol``, less ``price``."""


_FIELDS = Estimate.__struct_fields__


def to_columns(estimates: Iterable[Estimate]) -> dict[str, Iterable[Any]]:
    return dict(
        zip(_FIELDS, zip(*map(msgspec.structs.astuple, estimates), strict=True), strict=True)
    )


def from_columns(columns: Mapping[str, Iterable[Any]]) -> list[Estimate]:
    """A field with no column is None."""
    absent = repeat(None)
    return list(map(Estimate, *(columns.get(name, absent) for name in _FIELDS)))


class Chain(Struct, frozen=True, kw_only=True):
    """A symbol's estimates at one tick, with all that it takes to repeat them."""

    format: Literal[1] = 1
    symbol: str
    time: Annotated[int, Meta(ge=-(2**63), le=2**63 - 1)]
    """Nanoseconds since 1970, UTC."""
    rank: int
    spot: float
    revision: int
    settings_revision: int = 0
    priced_revision: int
    """The forecast of the last full pricing. A later ``revision`` is a refresh of that one."""
    seed: int
    rate: float | dict[str, float]
    dividend_yield: float
    """Over a year. Each estimate has its own."""
    status: Status
    estimates: list[Estimate]
    market: MarketFit | None = None

    @property
    def refreshed(self) -> bool:
        return self.revision != self.priced_revision

    def rows(self) -> list[dict[str, Any]]:
        """One flat record for each estimate."""
        head = {"symbol": self.symbol, "time": _iso(self.time), "spot": self.spot}
        tail = {
            "revision": self.revision,
            "seed": self.seed,
            "refreshed": self.refreshed,
            "suspect": self.status.suspect,
        }
        return [head | msgspec.structs.asdict(estimate) | tail for estimate in self.estimates]


def encode(chain: Chain) -> bytes:
    return msgspec.json.encode(chain)


def decode(data: bytes) -> Chain:
    try:
        return msgspec.json.decode(data, type=Chain)
    except (ValueError, RecursionError) as error:
        cure = " It may need a newer Tickwise." if "$.format" in str(error) else ""
        raise InputError(f"Cannot read this chain: {error}.{cure}") from error


def _iso(time: int) -> str:
    seconds, nanoseconds = divmod(time, 10**9)
    whole = (datetime(1970, 1, 1) + timedelta(seconds=seconds)).isoformat()
    return f"{whole}.{nanoseconds:09}".rstrip("0").rstrip(".") + "Z"
