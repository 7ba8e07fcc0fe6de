"""``tickwise compare``: option quotes beside the estimates from their underlying's history."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING

import click
import msgspec

from tickwise.cli.options import Given, settings_of, with_settings
from tickwise.cli.outputs import FILE, check_outputs, say
from tickwise_learner.settings import LearnerSettings
from tickwise_pricer.quotes.settings import QuoteSettings
from tickwise_pricer.settings import PricerSettings
from tickwise_streamer.errors import InputError
from tickwise_streamer.settings import SourceSettings

if TYPE_CHECKING:
    from tickwise_learner.ensemble import Ensemble
    from tickwise_pricer.quotes.chain import Quotes
    from tickwise_streamer.ticks import Ticks

_PRICING = ("seed", "rate", "dividend_yield", "dividends", "events", "tolerance", "threads")
_FIELDS = [settings_of(PricerSettings)[name] for name in _PRICING]
_Pricing = msgspec.defstruct("_Pricing", [(s.name, s.annotation, s.default) for s in _FIELDS])


@click.command("compare")
@click.argument("history")
@click.argument("chain")
@click.option("--out", type=FILE, help="The CSV file to write.  [default: standard output]")
@click.option("--report", type=FILE, help="An HTML page of charts to write.")
@with_settings(
    quotes=QuoteSettings, pricer=_Pricing, source=SourceSettings, learner=LearnerSettings
)
def command(
    history: str,
    chain: str,
    out: Path | None,
    report: Path | None,
    quotes: Given,
    pricer: Given,
    source: Given,
    learner: Given,
) -> None:
    """Say which quotes in CHAIN are rich or cheap, given the prices in HISTORY.

    Each quote is set beside its estimate and band, first under the learned model alone, and then
    with a risk premium fitted to the quotes. Prices later than the quotes are not learned.
    """
    import polars as pl

    from tickwise.report.verdicts import summary
    from tickwise_pricer.quotes.comparison import compare
    from tickwise_pricer.quotes.reading import read_quotes
    from tickwise_streamer.tables import write_csv

    check_outputs([out, report], [history, chain])
    PricerSettings(**pricer)  # Refuses a bad rate before the learning.
    quoted = read_quotes(chain, QuoteSettings(**quotes), say)
    comparison = compare(_learn(history, quoted, source, learner), quoted, **pricer)
    for line in [*comparison.board.notices, *summary(comparison)]:
        say(line)
    if report:
        from tickwise.report.comparison import render  # matplotlib is slow to import.

        text = render(Path(history).name, Path(chain).name, comparison)
        report.write_text(text, encoding="utf-8")
    if out or not sys.stdout.isatty():
        write_csv(pl.DataFrame(comparison.columns(), nan_to_null=True), out or sys.stdout.buffer)
    elif not report:
        say("For every quote, add --out FILE.csv or --report FILE.html.")


def _learn(history: str, quotes: "Quotes", source: Given, learner: Given) -> "Ensemble":
    from tickwise_learner.ensemble import Ensemble
    from tickwise_streamer.clock import to_time
    from tickwise_streamer.sources import open_source

    ticks = open_source(history, SourceSettings(**source), say)
    if ticks.live:
        ticks.close()
        raise InputError(f"{history} never ends. Give a file of past prices.")
    by_symbol: dict[str, list[Ticks]] = {}
    for batch in ticks:
        by_symbol.setdefault(batch.symbol, []).append(batch)
    symbol = quotes.symbol if len(by_symbol) != 1 else next(iter(by_symbol))
    if symbol not in by_symbol:
        raise InputError(f"{history} has no series named {symbol!r}. Choose one with --symbol.")
    ensemble, end = Ensemble(symbol, **learner), to_time(quotes.time)
    known = [batch[: int((batch.time <= end).sum())] for batch in by_symbol[symbol]]
    if not any(map(len, known)):
        raise InputError(f"{history} has no price before the quotes of {quotes.time}.")
    for batch in filter(len, known):
        ensemble.learn_ticks(batch)
    return ensemble
