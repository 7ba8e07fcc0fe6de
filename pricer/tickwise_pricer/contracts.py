"""Options, and the dated contracts, dividends and events that users list."""

import math
from datetime import datetime
from typing import Literal, get_args

from msgspec import Struct

from tickwise_streamer.errors import InputError

Right = Literal["put", "call"]
Style = Literal["american", "bermudan", "european"]

_STYLES = get_args(Style)

MAX_CONTRACTS = 20_000
MAX_YEARS = 50
MAX_EXERCISE_DATES = 1_000


class Option(Struct, frozen=True):
    """A put or a call with ``years`` left to run.

    A Bermudan's ``exercise_dates`` are equally spaced, the last at expiry and none now.
    Interest runs on ``years``, and volatility on ``trading_years`` where those are given.
    """

    right: Right
    strike: float
    years: float
    style: Style = "american"
    exercise_dates: int | None = None
    trading_years: float | None = None

    def __post_init__(self) -> None:
        _check_terms(self)
        _check_years(self.years)
        _check_years(self.trading_years or 0)

    @property
    def sign(self) -> int:
        return 1 if self.right == "call" else -1

    @property
    def volatile_years(self) -> float:
        """The time that volatility runs for."""
        return self.years if self.trading_years is None else self.trading_years

    def payoff(self, spot: float) -> float:
        return max(0.0, float(self.sign * (spot - self.strike)))


class Contract(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    """An option as listed: with an ``expiry``, or a constant maturity of ``years``."""

    right: Right
    strike: float
    years: float | None = None
    expiry: str | None = None
    """ISO 8601. A date alone is that day's close."""
    style: Style = "american"
    exercise_dates: int | None = None
    symbol: str | None = None
    """None means every symbol."""
    listed: str | None = None
    """When the strike was as given. Later splits divide it."""

    def __post_init__(self) -> None:
        _check_terms(self)
        if (self.years is None) == (self.expiry is None):
            raise InputError("A contract needs either an expiry or years, and not both.")
        if self.expiry is None:
            _check_years(self.years or 0)
        else:
            _check_time(self.expiry)
        if self.listed is not None:
            _check_time(self.listed)


class Dividend(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    ex_date: str
    amount: float
    symbol: str | None = None

    def __post_init__(self) -> None:
        _check_time(self.ex_date)
        check_dividend(self.amount)


class Event(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    """News, such as earnings, that adds a log return with standard deviation ``move``."""

    date: str
    move: float
    symbol: str | None = None

    def __post_init__(self) -> None:
        _check_time(self.date)
        check_move(self.move)


def check_count(contracts: int) -> None:
    if contracts > MAX_CONTRACTS:
        raise InputError(f"{contracts:,} contracts are too many. Give {MAX_CONTRACTS:,} at most.")


def check_dividend(amount: float) -> None:
    if not 0 <= amount < math.inf:
        raise InputError(f"The dividend is {amount}. Give an amount of 0 or more.")


def check_move(move: float) -> None:
    if not 0 <= move <= 1:
        raise InputError(f"The event's move is {move}. Give 0 to 1, such as 0.05 for 5%.")


def _check_terms(terms: Option | Contract) -> None:
    if terms.right not in ("put", "call"):
        raise InputError(f"The right is {terms.right!r}. Give put or call.")
    if terms.style not in _STYLES:
        raise InputError(f"The style is {terms.style!r}. Give one of {', '.join(_STYLES)}.")
    if not math.isfinite(terms.strike):
        raise InputError(f"The strike is {terms.strike}. Give a number.")
    if terms.style != "bermudan" and terms.exercise_dates is not None:
        raise InputError(f"exercise_dates are for the bermudan style, and this is {terms.style}.")
    if terms.style == "bermudan" and terms.exercise_dates not in range(1, MAX_EXERCISE_DATES + 1):
        raise InputError(
            f"exercise_dates is {terms.exercise_dates}. "
            f"Give a Bermudan a whole number from 1 to {MAX_EXERCISE_DATES:,}."
        )


def _check_years(years: float) -> None:
    if not 0 <= years <= MAX_YEARS:
        raise InputError(f"The maturity is {years:g} years. Give 0 to {MAX_YEARS}.")


def _check_time(text: str) -> None:
    try:
        datetime.fromisoformat(text)
    except ValueError:
        raise InputError(f"Cannot read the date {text!r}. Write it as 2026-01-16.") from None
