"""What the API takes and gives, beyond the services' own messages."""

from typing import Annotated, Any, Literal

from msgspec import UNSET, Meta, Raw, Struct, UnsetType, defstruct
from msgspec.structs import fields

from tickwise_learner.settings import LearnerSettings
from tickwise_pricer.contracts import Contract
from tickwise_pricer.estimates import Estimate
from tickwise_pricer.settings import PricerSettings
from tickwise_streamer.errors import InputError

MAX_ROWS = 50_000
MAX_CONTRACTS, MAX_MATURITIES, MAX_YEARS, MAX_EXERCISE_DATES = 200, 12, 10, 365
PRICING_SECONDS = 2.0

Symbol = Annotated[str, Meta(description="Only this symbol.")]
Moment = Annotated[str, Meta(description="An ISO 8601 date or time, in UTC. It is included.")]

TickMessage = Annotated[
    Raw,
    Meta(
        description="Each tick needs a symbol, a time (RFC 3339, a date or epoch) and a price.",
        examples=[{"symbol": "SPY", "time": "2026-01-16T15:30:00Z", "price": 690.5}],
        extra_json_schema={"type": ["object", "array"]},
    ),
]


class Choice(Struct, kw_only=True, forbid_unknown_fields=True):
    symbol: Symbol | None = None


class Listed(Choice, kw_only=True):
    format: Literal["json", "csv"] = "json"


class Past(Listed, kw_only=True):
    table: Literal["estimates", "prices", "snapshots", "settings"] = "estimates"
    since: Moment | None = None
    until: Moment | None = None
    limit: Annotated[int, Meta(ge=1, le=MAX_ROWS, description="The most rows.")] = 1000


class Horizon(Choice, kw_only=True):
    seconds: Annotated[float, Meta(gt=0, le=366 * 86_400)] | None = None


class Pricing(Struct, kw_only=True, forbid_unknown_fields=True):
    """What is left out is as the symbol's pricer has it."""

    symbol: str | None = None
    contracts: Annotated[tuple[Contract, ...], Meta(min_length=1)]
    rate: float | dict[str, float] | UnsetType = UNSET
    dividend_yield: float | UnsetType = UNSET
    spot: float | UnsetType = UNSET
    tolerance: float | UnsetType = UNSET
    greeks: bool | UnsetType = UNSET
    seed: Annotated[int, Meta(ge=0, le=2**53)] | UnsetType = UNSET

    def check_work(self, longest_years: float) -> None:
        kinds = {(c.years, c.expiry, c.style, c.exercise_dates) for c in self.contracts}
        dates = max(each.exercise_dates or 0 for each in self.contracts)
        for count, most, what in [
            (len(self.contracts), MAX_CONTRACTS, "contracts"),
            (len(kinds), MAX_MATURITIES, "maturities and styles"),
            (longest_years, MAX_YEARS, "years to an expiry"),
            (dates, MAX_EXERCISE_DATES, "exercise dates"),
        ]:
            if count > most:
                raise InputError(f"This pricing has {count:g} {what}. Ask for {most} at most.")


def _optional(*structs: type[Struct]) -> list[Any]:
    types = {each.name: each.type for struct in structs for each in fields(struct)}
    return [(name, kind | UnsetType, UNSET) for name, kind in types.items()]


Changes: Any = defstruct(
    "Changes", _optional(LearnerSettings, PricerSettings), forbid_unknown_fields=True
)
Row: Any = defstruct(
    "Row",
    [("symbol", str), ("time", str), ("spot", float)]
    + [(each.name, each.type) for each in fields(Estimate)],
)


class Overview(Struct):
    symbol: str
    spot: float
    ready: bool
    fits: bool
    """The K-S test does not reject the recent forecasts."""
    estimate_age: float | None
    """Seconds since its last estimates."""


class Accepted(Struct):
    ticks: int


class Applied(Struct):
    symbol: str | None
    settings: dict[str, Any]
