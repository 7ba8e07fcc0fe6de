"""Surfaces, and points to predict, from users' files."""

from collections.abc import Callable
from typing import Any

import numpy as np

from tickwise_pricer.arrays import Doubles, Flags
from tickwise_pricer.quotes.board import make_board
from tickwise_pricer.quotes.layouts import open_chain
from tickwise_pricer.quotes.reading import read_quotes
from tickwise_pricer.quotes.settings import QuoteSettings
from tickwise_pricer.smile.surface import Surface
from tickwise_streamer.errors import InputError
from tickwise_streamer.tables import Table, read_table

PLACE = ("expiry_years", "forward", "strike")


def read_split(
    source: Any,
    settings: QuoteSettings | None = None,
    report: Callable[[str], None] = lambda notice: None,
    rate: float | None = None,
) -> tuple[Surface, Surface | None]:
    """The quotes to fit, and any that a ``split`` column holds out, from a table or a chain."""
    opened = open_chain(source, [*PLACE, "mid_vol"])
    table = opened.table
    if not table.find("mid_vol") and not table.find("expiry_years"):
        board = make_board(read_quotes(opened, settings, report), rate)
        for notice in board.notices:
            report(notice)
        rows = board.rows[board.outside & board.in_term]
        return Surface.of(rows["years"], rows["forward"], rows["strike"], rows["mid_vol"]), None
    is_empty = np.isnan(table.numbers(table.require("mid_vol")))
    if is_empty.any():
        report(f"Skipped {is_empty.sum():,} rows with no mid_vol.")
    table = table[~is_empty]
    columns = np.array([_positive(table, name) for name in (*PLACE, "mid_vol")])
    is_test = _held_out(table)
    if is_test.all():
        raise InputError(f"{table.name}: there is no row to fit. Give a train row with a mid_vol.")
    test = Surface.of(*columns[:, is_test]) if is_test.any() else None
    return Surface.of(*columns[:, ~is_test]), test


def read_points(source: Any) -> dict[str, Doubles]:
    table = read_table(source, PLACE)
    return {name: _positive(table, name) for name in PLACE}


def _positive(table: Table, name: str) -> Doubles:
    column = table.require(name)
    values = table.numbers(column)
    for row in np.flatnonzero(~(np.isfinite(values) & (values > 0)))[:1]:
        raise table.error(row, f"{name} is {table.quote(column, row)}. Give a positive number.")
    return values


def _held_out(table: Table) -> Flags:
    if not (column := table.find("split")):
        return np.zeros(len(table), bool)
    labels = np.array([text.lower() for text in table.texts(column)])
    for row in np.flatnonzero(~np.isin(labels, ["train", "test"]))[:1]:
        raise table.error(row, f"split is {table.quote(column, row)}. Give train or test.")
    return np.asarray(labels == "test")
