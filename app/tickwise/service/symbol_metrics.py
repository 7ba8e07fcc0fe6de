"""Each symbol's series, made from its latest status and chain only when they are scraped."""

import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TypeVar

from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from tickwise.service.settings import MOST_WATCHED
from tickwise_learner.status import Status
from tickwise_pricer.estimates import Chain, Estimate

WATCHED_MATURITIES = 4

Item = TypeVar("Item")
Table = dict[str, tuple[str, Callable[[Item], float | None]]]

MODELS: Table[Status] = {
    "spot": ("The latest price.", lambda s: s.spot),
    "ready": ("1 once the model has learned enough to price.", lambda s: s.ready),
    "volatility": ("The learned volatility of the next step, a year.", lambda s: s.volatility),
    "ks": ("Kolmogorov's D of the recent out-of-sample forecasts.", lambda s: s.ks),
    "ks_threshold": ("The D that rejects the model at the 5% level.", lambda s: s.ks_threshold),
    "log_score": ("The recent mean log density, out of sample.", lambda s: s.log_score),
    "complexity": ("The networks' mean parameter count.", lambda s: s.complexity),
    "complexity_setpoint": ("The complexity that is aimed at.", lambda s: s.setpoint),
    "growths_total": ("Nodes added to networks.", lambda s: s.growths),
    "prunings_total": ("Nodes taken from networks.", lambda s: s.prunings),
}
WATCHED: Table[Estimate] = {
    "option_price": ("A watched option's estimate.", lambda e: e.price),
    "option_low": ("The bottom of its 90% band.", lambda e: e.low),
    "option_high": ("The top of its 90% band.", lambda e: e.high),
    "option_strike": ("Its strike, which is the nearest to the spot.", lambda e: e.strike),
    "option_maturity_seconds": ("Its time to expiry.", lambda e: e.years * 365 * 86_400),
    "option_delta": ("Its delta.", lambda e: e.delta),
}


class SymbolMetrics(Collector):
    """With no ``watch`` list, the first symbols that are priced are watched."""

    def __init__(self, watch: Sequence[str]) -> None:
        self._watch = watch
        self.statuses: dict[str, Status] = {}
        self.chains: dict[str, tuple[float, Chain]] = {}
        self.errors: dict[str, float] = {}

    def take(self, chain: Chain) -> None:
        self.chains[chain.symbol] = time.monotonic(), chain
        if not chain.refreshed or chain.symbol not in self.errors:
            self.errors[chain.symbol] = max((each.stderr for each in chain.estimates), default=0)

    def release(self, symbols: Iterable[str]) -> None:
        for symbol in symbols:
            for table in (self.statuses, self.chains, self.errors):
                table.pop(symbol, None)

    def collect(self) -> Iterator[Metric]:
        yield from self._models(self.statuses.copy())
        yield from self._prices(self.chains.copy())

    def _models(self, statuses: dict[str, Status]) -> Iterator[Metric]:
        yield from _families(MODELS, ["symbol"], [([name], s) for name, s in statuses.items()])
        yield _family(
            "window_weight",
            "A window's share of the forecast.",
            ["symbol", "window"],
            (([n, str(w)], x) for n, s in statuses.items() for w, x in s.window_weights.items()),
        )
        yield _family(
            "ticks_rejected_total",
            "Ticks that a learner set aside or adjusted, since the run began.",
            ["symbol", "reason"],
            (([n, why], count) for n, s in statuses.items() for why, count in s.counts.items()),
        )

    def _prices(self, chains: dict[str, tuple[float, Chain]]) -> Iterator[Metric]:
        now = time.monotonic()
        yield _family(
            "estimate_age_seconds",
            "Time since the symbol's last estimates.",
            ["symbol"],
            (([name], now - at) for name, (at, _) in chains.items()),
        )
        yield _family(
            "estimate_stderr",
            "The largest standard error in the symbol's chain, in price.",
            ["symbol"],
            (([name], error) for name, error in self.errors.copy().items()),
        )
        watched = [name for name in self._watch or chains if name in chains][:MOST_WATCHED]
        options = [row for name in watched for row in _at_the_money(chains[name][1])]
        yield from _families(WATCHED, ["symbol", "right", "maturity"], options)


def _at_the_money(chain: Chain) -> Iterator[tuple[list[str], Estimate]]:
    """Labelled by the rank of their maturity, as strikes and dates would grow without bound."""
    maturities = sorted({each.years for each in chain.estimates})[:WATCHED_MATURITIES]
    nearest_last = sorted(chain.estimates, key=lambda each: -abs(each.strike - chain.spot))
    for (right, years), each in {(each.right, each.years): each for each in nearest_last}.items():
        if years in maturities:
            yield [chain.symbol, right, str(maturities.index(years) + 1)], each


def _families(
    table: Table[Item], labels: list[str], items: list[tuple[list[str], Item]]
) -> Iterator[Metric]:
    for name, (text, read) in table.items():
        yield _family(name, text, labels, ((values, read(item)) for values, item in items))


def _family(
    name: str, text: str, labels: list[str], rows: Iterable[tuple[list[str], float | None]]
) -> Metric:
    kind = CounterMetricFamily if name.endswith("_total") else GaugeMetricFamily
    family = kind(f"tickwise_{name}", text, labels=labels)
    for values, value in rows:
        if value is not None:
            family.add_metric(values, value)
    return family
