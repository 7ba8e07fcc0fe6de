"""A histogram that one thread writes."""

from bisect import bisect_left
from collections.abc import Sequence
from itertools import accumulate

from prometheus_client.core import HistogramMetricFamily


class Spread:
    """prometheus-client's own takes two locks a value, which shows beside learning one tick."""

    def __init__(self, edges: Sequence[float]) -> None:
        self._edges, self._counts, self._sum = edges, [0] * (len(edges) + 1), 0.0

    def observe(self, value: float) -> None:
        self._counts[bisect_left(self._edges, value)] += 1
        self._sum += value

    def family(self, name: str, text: str) -> HistogramMetricFamily:
        buckets = zip([*map(str, self._edges), "+Inf"], accumulate(self._counts), strict=True)
        return HistogramMetricFamily(name, text, list(buckets), self._sum)
