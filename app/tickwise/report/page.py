"""A backtest as one HTML page that needs no other file."""

from collections.abc import Mapping, Sequence
from html import escape

import numpy as np
from numpy.typing import NDArray
from scipy import stats

from tickwise.report import charts
from tickwise.report.measures import Comparison, compare, coverage
from tickwise_learner.feedback import RECENT
from tickwise_streamer.clock import iso

MOST_SYMBOLS = 50

_STYLE = """
body { font: 15px/1.5 system-ui, sans-serif; color: #111827; max-width: 64rem; margin: 2rem auto;
       padding: 0 1rem; overflow-wrap: anywhere }
h1, h2, h3, p { margin: 0 }
h2 { margin-top: 2rem; padding-top: 1rem; border-top: 1px solid #e5e7eb }
h3 { font-size: 1rem }
p, th, .tile span { color: #4b5563; font-size: .875rem; font-weight: normal }
svg { width: 100%; height: auto }
.tiles { display: flex; flex-wrap: wrap; gap: .75rem; margin: 1rem 0 1.5rem }
.tile { flex: 1 1 10rem; background: #f3f4f6; border-radius: .5rem; padding: .75rem 1rem }
.tile b { display: block; font-size: 1.5rem }
.grid { display: grid; gap: 1.5rem; margin-top: 1.5rem;
        grid-template-columns: repeat(auto-fit, minmax(min(24rem, 100%), 1fr)) }
table { width: 100%; border-collapse: collapse; margin-top: .5rem }
th, td { text-align: right; padding: .3rem .5rem; border-bottom: 1px solid #e5e7eb }
.rejected { color: #b91c1c; font-weight: 600 }
"""


def render(source: str, scores: Mapping[str, Sequence[NDArray[np.void]]]) -> str:
    """``scores`` holds each symbol's batches of score records."""
    shown = list(scores)[:MOST_SYMBOLS]
    sections = (_section(symbol, compare(np.concatenate(scores[symbol]))) for symbol in shown)
    cut = f" Only the first {MOST_SYMBOLS} symbols are shown." if len(scores) > len(shown) else ""
    lead = f"<p>{escape(source)}. Every return was forecast before it was learned.{cut}</p>"
    return document("Tickwise backtest", lead + "".join(sections))


def document(title: str, body: str) -> str:
    return f"""<!doctype html>
<html lang="en"><meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>{escape(title)}</title><style>{_STYLE}</style>
<h1>{escape(title)}</h1>
{body}
</html>
"""


def tiles(figures: Sequence[tuple[str, str]]) -> str:
    each = (
        f'<div class="tile"><b>{value}</b><span>{label}</span></div>' for value, label in figures
    )
    return f'<div class="tiles">{"".join(each)}</div>'


def _section(symbol: str, comparison: Comparison) -> str:
    scores = comparison.scores
    test = stats.kstest(scores["pit"], "uniform")
    figures = [
        (f"{len(scores):,}", "returns scored"),
        *(
            (f"{1000 * gain.mean():+.1f}", f"mnat a return over {name}")
            for name, gain in comparison.gains.items()
        ),
        (f"{test.statistic:.3f}", f"K-S distance, p = {test.pvalue:.2f}"),
    ]
    first, last = (iso(int(time))[:10] for time in scores["time"][[0, -1]])
    return f"""<h2>{escape(symbol)}</h2>
<p>{first} to {last}. {comparison.note}</p>
{tiles(figures)}
<h3>Cumulative log score</h3>
<p>A line rises while Tickwise gives what happens a higher density than the peer does.</p>
{charts.svg(charts.log_score, comparison, 10.5)}
<div class="grid">
<div><h3>Probability integral transform</h3>
<p>If forecasts are calibrated, 19 bars in 20 end within the grey band.</p>
{charts.svg(charts.pit_histogram, comparison, 5.1)}</div>
<div><h3>Value-at-risk coverage</h3>
<p>Returns beyond each forecast quantile, with a binomial test.</p>
<table><tr><th>Quantile<th>Expected<th>Breaches<th>p-value{_coverage_rows(comparison)}</table></div>
<div><h3>K-S distance</h3>
<p>Out of sample, over the last {RECENT} returns.</p>
{charts.svg(charts.ks_statistic, comparison, 5.1)}</div>
<div><h3>Complexity</h3>
<p>The networks' mean number of parameters.</p>
{charts.svg(charts.complexity, comparison, 5.1)}</div>
</div>
"""


def _coverage_rows(comparison: Comparison) -> str:
    return "".join(
        f'<tr class="{"rejected" if row.p_value < 0.05 else ""}"><td>{row.level:.1%}'
        f"<td>{row.expected:,.1f}<td>{row.breaches:,}<td>{row.p_value:.2f}"
        for row in coverage(comparison.scores["pit"])
    )
