"""Each symbol's series, made from its latest status and chain only when they are scraped."""

import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TypeVar

from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric, Sample
from prometheus_client.registry import Collector

from tickwise.service.settings import MOST_WATCHED
from tickwise_learner.status import Status
from tickwise_pricer.estimates import Chain, Estimate
from tickwise_streamer.cleaning import SKIPPED

WATCHED_MATURITIES = 4

Labels = dict[str, str]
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
CHAINS: Table[Chain] = {
    "estimate_stderr": (
        "The largest standard error in the symbol's chain, in price.",
        lambda chain: max([each.stderr for each in chain.estimates], default=None),
    ),
    "market_gap_volatility": (
        "The quotes' mean volatility, less that of the learned model alone.",
        lambda chain: chain.market.learned_gap if chain.market else None,
    ),
    "market_rmse_volatility": (
        "The error in the quotes' volatility that is left with the risk premium.",
        lambda chain: chain.market.rmse if chain.market else None,
    ),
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
        """Each with the moment that it was published."""

    def release(self, symbols: Iterable[str]) -> None:
        for symbol in symbols:
            self.statuses.pop(symbol, None)
            self.chains.pop(symbol, None)

    def collect(self) -> Iterator[Metric]:
        yield from self._models(self.statuses.copy())
        yield from self._prices(self.chains.copy())

    def _models(self, statuses: dict[str, Status]) -> Iterator[Metric]:
        yield from _families(MODELS, [({"symbol": name}, each) for name, each in statuses.items()])
        weights = (
            ({"symbol": name, "window": str(window)}, weight)
            for name, each in statuses.items()
            for window, weight in each.window_weights.items()
        )
        yield family("window_weight", "A window's share of the forecast.", weights)
        # A counter that began at 1 would hide its first reject from rate().
        rejects = (
            ({"symbol": name, "reason": reason}, count)
            for name, each in statuses.items()
            for reason, count in (dict.fromkeys(SKIPPED, 0) | each.counts).items()
        )
        yield family("ticks_rejected_total", "Ticks set aside or adjusted in this run.", rejects)

    def _prices(self, chains: dict[str, tuple[float, Chain]]) -> Iterator[Metric]:
        now = time.monotonic()
        ages = (({"symbol": name}, now - at) for name, (at, _) in chains.items())
        yield family("estimate_age_seconds", "Time since the symbol's last estimates.", ages)
        yield from _families(CHAINS, [({"symbol": name}, c) for name, (_, c) in chains.items()])
        watched = [name for name in dict.fromkeys(self._watch or chains) if name in chains]
        options = [row for name in watched[:MOST_WATCHED] for row in _at_the_money(chains[name][1])]
        yield from _families(WATCHED, options)


def family(name: str, text: str, rows: Iterable[tuple[Labels, float | None]]) -> Metric:
    """A counter if it is named as one, and otherwise a gauge."""
    name = f"tickwise_{name}"
    kind = CounterMetricFamily if name.endswith("_total") else GaugeMetricFamily
    metric = kind(name, text)
    metric.samples = [Sample(name, labels, value) for labels, value in rows if value is not None]
    return metric


def _families(table: Table[Item], items: list[tuple[Labels, Item]]) -> Iterator[Metric]:
    for name, (text, read) in table.items():
        yield family(name, text, ((labels, read(item)) for labels, item in items))


def _at_the_money(chain: Chain) -> Iterator[tuple[Labels, Estimate]]:
    """Labelled by the rank of their maturity, as strikes and dates would grow without bound."""
    maturities = sorted({each.years for each in chain.estimates})[:WATCHED_MATURITIES]
    nearest_last = sorted(chain.estimates, key=lambda each: -abs(each.strike - chain.spot))
    for (right, years), each in {(each.right, each.years): each for each in nearest_last}.items():
        if years in maturities:
            rank = str(maturities.index(years) + 1)
            yield {"symbol": chain.symbol, "right": right, "maturity": rank}, each
