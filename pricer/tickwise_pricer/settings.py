"""What to price and how exactly."""

import math
from collections.abc import Mapping
from typing import Annotated, Any, Literal, TypeVar

from msgspec import Meta, Struct, ValidationError, convert

from tickwise_pricer.contracts import Contract, Dividend, Event
from tickwise_pricer.limits import check_count, check_range
from tickwise_pricer.premium import Premium
from tickwise_streamer.errors import InputError

Basis = Literal["chebyshev", "laguerre", "hermite", "monomial"]
Measure = Literal["risk-neutral", "physical"]


Settings = TypeVar("Settings", bound=Struct)

_MOST_THREADS = 1024


def from_keywords(kind: type[Settings], given: Mapping[str, Any]) -> Settings:
    """Check names, types and ranges, which a struct's constructor does not."""
    plain = {name: _plain(value) for name, value in given.items()}
    try:
        return convert(plain, kind)
    except (ValidationError, UnicodeError) as error:
        raise InputError(f"Bad setting: {str(error).rstrip('.')}.") from None


def _plain(value: Any) -> Any:
    """With Python's own numbers for NumPy's, and text for the years of a curve."""
    if isinstance(value, dict):
        return {str(key): _plain(each) for key, each in value.items()}
    return value.item() if getattr(value, "ndim", None) == 0 else value


def _from_file(description: str, reader: str) -> Meta:
    return Meta(description=description, extra={"reader": f"tickwise_pricer.files:{reader}"})


class Method(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """How the simulation is run."""

    seed: Annotated[int, Meta(ge=0, description="Seeds every random number.")] = 0
    tolerance: Annotated[
        float | None,
        Meta(description="The standard error to reach, in price. By default it follows the spot."),
    ] = None
    seconds: Annotated[
        float | None, Meta(description="Add no more paths to a pricing after this long.")
    ] = None
    greeks: Annotated[
        bool, Meta(description="Estimate delta, gamma, vega, rho, psi and theta.")
    ] = False
    boundary: Annotated[bool, Meta(description="Report each exercise boundary.")] = False
    upper_bound: Annotated[
        bool, Meta(description="Audit the exercise rule with a dual upper bound.")
    ] = False
    basis: Annotated[Basis, Meta(description="The polynomials of the regression.")] = "chebyshev"
    antithetic: Annotated[bool, Meta(description="Pair each path with its mirror image.")] = False
    measure: Annotated[
        Measure,
        Meta(description="physical keeps the learned drift, as the dissertation does."),
    ] = "risk-neutral"
    threads: Annotated[
        int | None, Meta(description="Threads for a pricing. By default, one for each core.")
    ] = None

    def __post_init__(self) -> None:
        for name in ("tolerance", "seconds"):
            value = getattr(self, name)
            if value is not None and not 0 < value < math.inf:
                raise InputError(f"{name} is {value}. Give a positive number, or leave it out.")
        if self.threads is not None:
            check_range("threads", self.threads, 1, _MOST_THREADS)


class PricerSettings(Method, frozen=True, kw_only=True):
    """The method, and the market and contracts of a symbol."""

    greeks: Annotated[
        bool,
        Meta(description="Estimate the Greeks, which also keep prices fresh between pricings."),
    ] = True
    period: Annotated[
        float, Meta(ge=0, description="Seconds between full pricings of one symbol.")
    ] = 1.0
    rate: Annotated[
        float | dict[str, float] | None,
        Meta(
            description="The continuously compounded interest rate, such as 0.04, or zero rates "
            "by years, such as 0.25=0.04,2=0.035."
        ),
    ] = None
    dividend_yield: Annotated[
        float | dict[str, float] | None,
        Meta(description="By default what quotes or adjusted closes imply; 0 with cash dividends."),
    ] = None
    premium: Annotated[
        Premium | None,
        Meta(description="A risk premium, as in level=0.2,skew=0.5. By default, that of quotes."),
    ] = None
    contracts: Annotated[
        tuple[Contract, ...],
        _from_file(
            "A table of right, strike, and expiry or years; optionally symbol and style.",
            "read_contracts",
        ),
    ] = ()
    dividends: Annotated[
        tuple[Dividend, ...],
        _from_file("A table of cash dividends: symbol, ex_date, amount.", "read_dividends"),
    ] = ()
    events: Annotated[
        tuple[Event, ...],
        _from_file("A table of known events: symbol, date, move (0.05 is 5%).", "read_events"),
    ] = ()
    as_of: Annotated[
        str | None, Meta(description="Price as of this date or time, after the last tick.")
    ] = None
    spot: Annotated[float | None, Meta(description="Price at this spot.")] = None

    def __post_init__(self) -> None:
        from tickwise_pricer.market import Market  # These two load numpy.
        from tickwise_streamer.clock import to_time

        super().__post_init__()
        check_count(len(self.contracts))
        Market(self.spot or 1.0, self.rate or 0.0, self.dividend_yield or 0.0)
        if self.as_of is not None:
            to_time(self.as_of)
