"""The ranges that inputs must lie in."""

from numbers import Real
from typing import Any

from tickwise_streamer.errors import InputError

MAX_CONTRACTS = 20_000
MAX_YEARS = 50
MAX_EXERCISE_DATES = 1_000
MAX_JUMPS = 1_000
"""Of dividends, and of events, ahead of one underlying."""
MAX_PRICE = 1e100
_NUMBERS: tuple[Any, ...] = (float, int, Real)  # The first two are far quicker to test for.


def check_range(name: str, value: Any, low: float, high: float, cure: str = "") -> None:
    if not (isinstance(value, _NUMBERS) and low <= value <= high):
        shown = repr(value) if isinstance(value, str) else value
        raise InputError(f"{name} is {shown}. {cure or f'Give {low:g} to {high:g}.'}")


def check_count(contracts: int) -> None:
    if contracts > MAX_CONTRACTS:
        raise InputError(f"{contracts:,} contracts are too many. Give {MAX_CONTRACTS:,} at most.")


def check_price(name: str, price: float) -> None:
    check_range(name, price, -MAX_PRICE, MAX_PRICE, "Give a number within ±1e100.")


def check_years(years: float) -> None:
    check_range("The maturity", years, 0, MAX_YEARS, f"Give 0 to {MAX_YEARS} years.")


def check_dividend(amount: float) -> None:
    check_range("The dividend", amount, 0, MAX_PRICE)


def check_move(move: float) -> None:
    check_range("The event's move", move, 0, 1, "Give 0 to 1, such as 0.05 for 5%.")
