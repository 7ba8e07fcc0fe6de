"""Options, and the dated contracts, dividends and events that users list."""

from datetime import datetime
from typing import Literal, get_args

from msgspec import Struct

from tickwise_pricer.limits import (
    MAX_EXERCISE_DATES,
    check_dividend,
    check_move,
    check_price,
    check_years,
)
from tickwise_streamer.errors import InputError

Right = Literal["put", "call"]
Style = Literal["american", "bermudan", "european"]

_STYLES = get_args(Style)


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
        check_years(self.years)
        if self.trading_years is not None:
            check_years(self.trading_years)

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
        if self.years is not None:
            check_years(self.years)
        for time in (self.expiry, self.listed):
            if time is not None:
                _check_time(time)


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


def _check_terms(terms: Option | Contract) -> None:
    if terms.right not in ("put", "call"):
        raise InputError(f"The right is {terms.right!r}. Give put or call.")
    if terms.style not in _STYLES:
        raise InputError(f"The style is {terms.style!r}. Give one of {', '.join(_STYLES)}.")
    check_price("The strike", terms.strike)
    if terms.style != "bermudan" and terms.exercise_dates is not None:
        raise InputError(f"exercise_dates are for the bermudan style, and this is {terms.style}.")
    if terms.style == "bermudan" and terms.exercise_dates not in range(1, MAX_EXERCISE_DATES + 1):
        raise InputError(
            f"exercise_dates is {terms.exercise_dates}. "
            f"Give a Bermudan a whole number from 1 to {MAX_EXERCISE_DATES:,}."
        )


def _check_time(text: str) -> None:
    try:
        datetime.fromisoformat(text)
    except (ValueError, TypeError):
        raise InputError(f"Cannot read the date {text!r}. Write it as 2026-01-16.") from None
