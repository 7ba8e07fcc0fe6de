"""A chain as a clean table of implied volatilities."""

from collections.abc import Callable
from typing import Any

import numpy as np

from tickwise_pricer.quotes.board import make_board
from tickwise_pricer.quotes.reading import read_quotes
from tickwise_pricer.quotes.settings import QuoteSettings


def read_surface(
    source: Any,
    settings: QuoteSettings | None = None,
    report: Callable[[str], None] = lambda notice: None,
    rate: float | None = None,
) -> dict[str, np.ndarray]:
    """The quotes that are out of the money and expire in a week to 2.1 years."""
    board = make_board(read_quotes(source, settings, report), rate)
    for notice in board.notices:
        report(notice)
    kept = board.outside & board.in_term
    rows = board.rows[kept]
    names = ("forward", "strike", "bid_vol", "ask_vol", "mid_vol")
    columns = {name: rows[name].copy() for name in names}
    return {"expiry_years": rows["years"].copy(), **columns, "core": board.core[kept]}
