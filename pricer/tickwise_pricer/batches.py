"""Which options share a simulation, and which share an exercise rule."""

from collections.abc import Sequence

from tickwise_pricer.contracts import Option
from tickwise_pricer.problem import Problem
from tickwise_pricer.schedule import date_count
from tickwise_streamer.errors import InputError

Batch = list[list[int]]
"""The places of options that share a simulation, in groups that differ only in right and strike."""

_NOW = 1e-100  # Years. Dividing by less could overflow.
_GROUP = 48  # Options that share a maturity's work, and dates that share a simulation:
_BATCH = 1500  # together they bound the memory.
_MOST_DATES = 2_000_000  # Over all contracts.


def batches(options: Sequence[Option], problem: Problem) -> list[Batch]:
    """Those that have expired are in none."""
    alike: dict[tuple[float, float, str, int], list[int]] = {}
    for place, option in enumerate(options):
        if option.years > _NOW:
            key = (option.volatile_years, option.years, option.style, option.exercise_dates or 0)
            alike.setdefault(key, []).append(place)
    found: list[Batch] = []
    market, room, total, last = problem.market, 0, 0, None
    for (horizon, *_), places in sorted(alike.items()):
        dates = date_count(options[places[0]], market, problem.precision)
        dates += 2 * (len(market.dividends) + len(market.events))
        total += dates * len(places)
        # A continuous model takes a step to every date, so another horizon would only add steps.
        if problem.model.continuous and horizon != last:
            room, last = 0, horizon
        for first in range(0, len(places), _GROUP):
            if dates > room:
                found.append([])
                room = _BATCH
            found[-1].append(places[first : first + _GROUP])
            room -= dates
    if total > _MOST_DATES:
        raise InputError(
            f"These contracts have {total:,} dates in all, and the limit is {_MOST_DATES:,}. "
            "Price fewer at a time."
        )
    return found
