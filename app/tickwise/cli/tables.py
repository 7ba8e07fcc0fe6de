"""Statuses and chains as tables for a terminal."""

from collections.abc import Iterable, Sequence
from itertools import zip_longest

from rich.text import Text

from tickwise.cli.outputs import printable
from tickwise_learner.status import Status
from tickwise_pricer.estimates import Chain, Estimate
from tickwise_streamer.clock import iso

_GREEKS = ("delta", "gamma", "vega", "theta")
_WITH_QUOTES = ("implied_vol", "gap", "delta", "vega")


def status_table(statuses: Iterable[Status]) -> Text:
    rows = []
    for status in statuses:
        cells = [printable(status.symbol), f"{status.spot:.8g}"]
        if status.ready:
            cells += [
                format(status.volatility, ".4g" if status.arithmetic else ".1%"),
                f"{status.ks:.3f}/{status.ks_threshold:.3f}",
                f"{status.complexity:.1f}/{status.setpoint:g}",
                f"{status.steps_per_year:,.0f}",
                "suspect tick" if status.suspect else "",
            ]
        else:
            cells += ["warming up", f"{status.steps}/{status.steps_needed}"]
        rows.append(cells)
    return _table(["symbol", "spot", "volatility", "K-S/limit", "complexity", "steps/year"], rows)


def chain_table(chain: Chain, most_rows: int | None = None) -> Text:
    """The chain or, if it has too many rows, those nearest the money."""
    estimates = chain.estimates
    nearest = sorted(range(len(estimates)), key=lambda row: abs(estimates[row].strike - chain.spot))
    shown = [estimates[row] for row in sorted(nearest[:most_rows])]
    extras = _WITH_QUOTES if chain.market else _GREEKS
    headings = ["option", "expiry", "strike", "price", "stderr", "90% band"]
    headings += [name.removeprefix("implied_") for name in extras]
    digits = 2 if abs(chain.spot) >= 10 else 4 if abs(chain.spot) >= 0.1 else 8
    table = _table(headings, [_cells(estimate, digits, extras) for estimate in shown])
    rate = "a curve" if isinstance(chain.rate, dict) else f"{chain.rate:.2%}"
    title = (
        f"{printable(chain.symbol)} {chain.spot:.8g} at {iso(chain.time)}, "
        f"rate {rate}, yield {chain.dividend_yield:.2%}"
    )
    notes = [
        (len(shown) < len(estimates), f"{len(shown)} of {len(estimates)} shown"),
        (chain.refreshed, "refreshed"),
        (not estimates, "all have expired"),
        (not all(each.converged for each in estimates), "some short of the tolerance"),
    ]
    title = ", ".join([title, *(note for holds, note in notes if holds)])
    return Text.assemble((title, "bold"), "\n", table)


def _cells(estimate: Estimate, digits: int, extras: tuple[str, ...]) -> list[str]:
    style = "" if estimate.style == "american" else f" {estimate.style[:3]}."
    has_band = None not in (estimate.low, estimate.high)
    greeks = (getattr(estimate, name) for name in extras)
    return [
        estimate.right + style,
        estimate.expiry[:10] if estimate.expiry else f"{estimate.years:.3g}y",
        f"{estimate.strike:.8g}",
        f"{estimate.price:.{digits}f}",
        f"{estimate.stderr:.{digits + 1}f}",
        f"{estimate.low:.{digits}f}..{estimate.high:.{digits}f}" if has_band else "",
        *("" if greek is None else _short(greek) for greek in greeks),
    ]


def _short(number: float) -> str:
    return f"{number:.{3 if abs(number) < 1 else 1 if abs(number) < 1000 else 0}f}"


def _table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> Text:
    """Laid out here, because rich's Table takes longer over a chain than its pricing does."""
    lines = [headings, *rows]
    first, *widths = (max(map(len, column)) for column in zip_longest(*lines, fillvalue=""))
    head, *body = (
        " ".join([cells[0].ljust(first), *map(str.rjust, cells[1:], widths)]) for cells in lines
    )
    return Text.assemble((head, "bold"), "\n", "\n".join(["-" * len(head), *body]))
