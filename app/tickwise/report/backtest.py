"""A backtest as one HTML page that needs no other file."""

from collections.abc import Mapping, Sequence
from html import escape

import numpy as np
from numpy.typing import NDArray
from scipy import stats

from tickwise.report import backtest_charts as charts
from tickwise.report.charts import FULL, HALF, svg
from tickwise.report.markup import document, tiles
from tickwise.report.measures import Scorecard, against_peers, coverage
from tickwise_learner.feedback import RECENT
from tickwise_streamer.clock import iso

MOST_SYMBOLS = 50


def render(source: str, scores: Mapping[str, Sequence[NDArray[np.void]]]) -> str:
    """``scores`` holds each symbol's batches of score records."""
    shown = list(scores)[:MOST_SYMBOLS]
    sections = (_section(symbol, against_peers(np.concatenate(scores[symbol]))) for symbol in shown)
    cut = f" Only the first {MOST_SYMBOLS} symbols are shown." if len(scores) > len(shown) else ""
    lead = f"<p>{escape(source)}. Every return was forecast before it was learned.{cut}</p>"
    return document("Tickwise backtest", lead + "".join(sections))


def _section(symbol: str, card: Scorecard) -> str:
    scores = card.scores
    test = stats.kstest(scores["pit"], "uniform")
    figures = [
        (f"{len(scores):,}", "returns scored"),
        *(
            (f"{1000 * gain.mean():+.1f}", f"mnat a return over {name}")
            for name, gain in card.gains.items()
        ),
        (f"{test.statistic:.3f}", f"K-S distance, p = {test.pvalue:.2f}"),
    ]
    first, last = (iso(int(time))[:10] for time in scores["time"][[0, -1]])
    return f"""<h2>{escape(symbol)}</h2>
<p>{first} to {last}. {card.note}</p>
{tiles(figures)}
<h3>Cumulative log score</h3>
<p>A line rises while Tickwise gives what happens a higher density than the peer does.</p>
{svg(charts.log_score, card, FULL)}
<div class="grid">
<div><h3>Probability integral transform</h3>
<p>If forecasts are calibrated, 19 bars in 20 end within the grey band.</p>
{svg(charts.pit_histogram, card, HALF)}</div>
<div><h3>Value-at-risk coverage</h3>
<p>Returns beyond each forecast quantile, with a binomial test.</p>
<table><tr><th>Quantile<th>Expected<th>Breaches<th>p-value{_coverage_rows(card)}</table></div>
<div><h3>K-S distance</h3>
<p>Out of sample, over the last {RECENT} returns.</p>
{svg(charts.ks_statistic, card, HALF)}</div>
<div><h3>Complexity</h3>
<p>The networks' mean number of parameters.</p>
{svg(charts.complexity, card, HALF)}</div>
</div>
"""


def _coverage_rows(card: Scorecard) -> str:
    return "".join(
        f'<tr class="{"rejected" if row.p_value < 0.05 else ""}"><td>{row.level:.1%}'
        f"<td>{row.expected:,.1f}<td>{row.breaches:,}<td>{row.p_value:.2f}"
        for row in coverage(card.scores["pit"])
    )
