"""Quotes beside estimates, in words."""

import numpy as np
from msgspec import structs
from numpy.typing import NDArray

from tickwise_pricer.quotes.comparison import Comparison, View
from tickwise_streamer.clock import iso


def summary(comparison: Comparison) -> list[str]:
    board, fitted = comparison.board, comparison.fitted
    lines = [
        f"{board.symbol} {board.spot:.6g} at {iso(board.time)}, {board.core.sum():,} core quotes.",
        f"History alone: {count_verdicts(comparison, comparison.learned)}",
        f"With the premium: {count_verdicts(comparison, fitted)}",
        f"  --premium {premium_flag(comparison)}",
    ]
    for verdict in ("rich", "cheap"):
        for row in extremes(comparison, verdict)[:3]:
            quote = board.rows[row]
            lines.append(
                f"  {verdict}: {contract_name(quote)} at {quote['bid']:g}/{quote['ask']:g}, "
                f"estimate {fitted.price[row]:.2f}, {fitted.gap_points[row]:+.1f} points"
            )
    return lines


def premium_flag(comparison: Comparison) -> str:
    terms = structs.asdict(comparison.fit.premium)
    return ",".join(f"{name}={value:g}" for name, value in terms.items())


def rmse(comparison: Comparison, view: View) -> float:
    return float(np.sqrt(np.nanmean(view.gap_points[comparison.board.core] ** 2)))


def count_verdicts(comparison: Comparison, view: View) -> str:
    core = comparison.board.core
    rich, cheap = ((view.verdict[core] == verdict).sum() for verdict in ("rich", "cheap"))
    return (
        f"{rich:,} rich and {cheap:,} cheap; mean gap {np.nanmean(view.gap_points[core]):+.2f} "
        f"points, RMSE {rmse(comparison, view):.2f}."
    )


def extremes(comparison: Comparison, verdict: str) -> NDArray[np.intp]:
    rows = np.flatnonzero(comparison.board.core & (comparison.fitted.verdict == verdict))
    return rows[np.argsort(-abs(comparison.fitted.gap_points[rows]))]


def contract_name(quote: np.void) -> str:
    right = "call" if quote["sign"] > 0 else "put"
    return f"{iso(int(quote['expiry']))[:10]} {quote['strike']:g} {right}"
