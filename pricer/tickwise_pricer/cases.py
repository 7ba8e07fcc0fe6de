"""Options that each come with a model and a market of their own."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from tickwise_pricer.contracts import Option
from tickwise_pricer.estimates import Estimate
from tickwise_pricer.market import Market
from tickwise_pricer.paths import PathModel
from tickwise_pricer.pricing import pose, solve
from tickwise_pricer.settings import Method
from tickwise_pricer.threads import spread
from tickwise_streamer.errors import InputError


class Case(NamedTuple):
    """A row of a table to price."""

    id: str
    option: Option
    model: PathModel
    market: Market


def price_cases(
    cases: Sequence[Case], method: Method, report: Callable[[int], None]
) -> list[Estimate]:
    """Those with one model and market share paths. ``report`` hears how many more are done."""
    alike: dict[tuple[PathModel, Market], list[int]] = {}
    for place, case in enumerate(cases):
        alike.setdefault((case.model, case.market), []).append(place)

    def run(places: list[int]) -> dict[int, Estimate]:
        first, options = cases[places[0]], [cases[place].option for place in places]
        try:
            estimates = solve(options, pose(options, first.model, first.market, method))
        except InputError as error:
            raise InputError(f"from id {first.id!r:.40}: {error}") from None
        report(len(places))
        return dict(zip(places, estimates, strict=True))

    found: dict[int, Estimate] = {}
    for part in spread(run, list(alike.values()), method.threads):
        found |= part
    return [found[place] for place in range(len(cases))]
