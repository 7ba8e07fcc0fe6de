"""A file of delimited text, JSON or Parquet as chunks of a table."""

import os
import re
import threading
from collections.abc import Collection, Iterable, Iterator
from contextlib import ExitStack
from dataclasses import replace
from itertools import chain

import msgspec
import numpy as np
import polars as pl
from numpy.typing import NDArray

from tickwise_streamer import blocks, numbers
from tickwise_streamer.blocks import Block
from tickwise_streamer.errors import InputError, Unreadable
from tickwise_streamer.frames import frame_chunks
from tickwise_streamer.layout import Layout, find_layout, unique_names
from tickwise_streamer.table import Table

_BINARY = re.compile(r"[\x01-\x08]|\0.?\0")
_JSON_START = re.compile(r"(```\w*|//.*)?\s*(\{|\[\s*\{)")
_SURPLUS = "\0surplus"
_CELLS_A_CHARACTER, _SPARE_CELLS = 8, 1 << 20
"""Short rows are filled up with empty cells, which may not take far more room than the text."""

_OBJECTS = msgspec.json.Decoder(dict[str, msgspec.Raw])
_BAD_JSON = (msgspec.DecodeError, RecursionError, ValueError)


def file_chunks(
    name: str,
    path: str | os.PathLike[str],
    known: Collection[str],
    encoding: str | None,
    closed: threading.Event,
) -> Iterator[Table]:
    with ExitStack() as cleanup:
        file = open(0 if path == "-" else path, "rb", closefd=path != "-")  # noqa: SIM115
        is_pipe = not file.seekable()
        if not is_pipe:  # Closing a pipe would wait for the thread that reads it.
            cleanup.enter_context(file)
        stream = blocks.unpacked(file, cleanup)
        if stream.peek(4).startswith(b"PAR1"):
            yield from frame_chunks(name, pl.scan_parquet(blocks.seekable(stream, cleanup)))
        else:
            texts = blocks.text_blocks(stream, is_pipe, encoding, closed)
            yield from _text_chunks(name, texts, known)


def _text_chunks(name: str, texts: Iterator[Block], known: Collection[str]) -> Iterator[Table]:
    first = next(texts, Block("", live=False))
    if not first.text.strip():
        raise Unreadable("it is empty. Give a table with a row on each line.")
    if _BINARY.search(first.text[:1000]):
        raise Unreadable("it is not text. Give CSV, JSON Lines or Parquet, or name --encoding.")
    if _JSON_START.match(first.text):
        texts = (Block(_without_nan(text), live) for text, live in chain([first], texts))
        if first.text.lstrip().startswith("["):
            return _json_lines(name, [_array_as_lines(texts)], unit="row")
        return _json_lines(name, texts, unit="line")
    layout = find_layout(first.text, known)
    body = "".join(first.text.split("\n", layout.skipped_lines)[layout.skipped_lines :])
    return _delimited(name, chain([Block(body, first.live)], texts), layout)


def _delimited(name: str, texts: Iterator[Block], layout: Layout) -> Iterator[Table]:
    line = layout.skipped_lines + 1
    for text, live in texts:
        try:
            frame = _cells(text, layout)
        except pl.exceptions.ComputeError as error:
            raise InputError(
                f"{name}, line {line + _well_quoted_lines(text, layout)}: a quotation mark is "
                "unclosed or out of place. Put quotes around whole cells."
            ) from error
        starts = line + _row_starts(text, frame)
        table = Table(
            name,
            frame,
            lines=starts[:-1],
            unit="line",
            has_header=layout.has_header,
            above=layout.above,
            doubtful_marks=",." if layout.separator == ";" else ",",
            live=live,
        )
        _refuse_long_rows(table, layout)
        yield replace(table, frame=frame.drop(_SURPLUS))
        line = int(starts[-1])


def _cells(text: str, layout: Layout) -> pl.DataFrame:
    """With one more column than the layout has, to catch rows that are too long."""
    separator, width = layout.separator, len(layout.columns)
    if width > _CELLS_A_CHARACTER:
        _refuse_sparse(text.count("\n") * width, text)
    if separator == " ":
        unindented = pl.Series([text]).str.replace_all(r"(?m)^[ \t]+", "")
        text = unindented.str.replace_all(r"[ \t]{2,}|\t", " ").item()
    # polars would trip over an inch mark within a cell.
    is_quoted = '"' in text and (text[0] == '"' or f'{separator}"' in text or '\n"' in text)
    return pl.read_csv(
        text.encode(),
        has_header=False,
        schema=dict.fromkeys([*layout.columns, _SURPLUS], pl.String),
        separator=separator,
        quote_char='"' if is_quoted else None,
        missing_columns="insert",
        extra_columns="ignore",
        truncate_ragged_lines=True,
        raise_if_empty=False,
    )


def _well_quoted_lines(text: str, layout: Layout) -> int:
    separator = re.escape(layout.separator)
    cells = re.match(rf'(?:(?:(?:"[^"]*+")++|[^"\n{separator}]*+)[\n{separator}])*+', text)
    return cells[0].count("\n") if cells else 0


def _row_starts(text: str, frame: pl.DataFrame) -> NDArray[np.int64]:
    """The line of each row, and of the one after the last. A quoted cell may span several."""
    starts = np.arange(len(frame) + 1)
    if '"' in text and text.count("\n") > len(frame):
        breaks = frame.select(pl.sum_horizontal(pl.all().str.count_matches("\n")))
        starts[1:] += breaks.to_series().cum_sum().to_numpy()
    return starts


def _refuse_long_rows(table: Table, layout: Layout) -> None:
    surplus = table.frame[_SURPLUS]
    if surplus.null_count() < len(surplus):
        is_comment = table.frame[:, 0].str.starts_with("#").fill_null(False)
        for row in ((numbers.stripped(surplus) != "") & ~is_comment).arg_true()[:1]:
            raise table.error(
                row,
                f"there are more than {len(layout.columns)} cells. "
                f"Put quotes around any cell that holds a {layout.separator!r}.",
            )


def _refuse_sparse(cells: int, text: str) -> None:
    if cells > _CELLS_A_CHARACTER * len(text) + _SPARE_CELLS:
        raise Unreadable("most rows lack most of the columns. Give each row the same ones.")


def _without_nan(text: str) -> str:
    """Python's json module writes NaN, which is not JSON."""
    return re.sub(r": ?NaN\b", ":null", text) if "NaN" in text else text


def _array_as_lines(texts: Iterable[Block]) -> Block:
    try:
        rows = msgspec.json.decode("".join(text for text, _ in texts), type=list[msgspec.Raw])
    except _BAD_JSON as error:
        raise Unreadable(f"{error}. Give a JSON array of objects.") from error
    return Block(b"\n".join(bytes(row).replace(b"\n", b"") for row in rows).decode(), live=False)


def _json_lines(name: str, texts: Iterable[Block], unit: str) -> Iterator[Table]:
    keys: list[str] = []
    line = 1
    for text, live in texts:
        rows = pl.Series([text]).str.split("\n").explode().str.strip_chars()
        lines = line + (rows != "").arg_true().to_numpy().astype(np.int64)
        try:
            if len(lines):
                keys = keys or _plain_keys(text)
                names = unique_names(keys)
                _refuse_sparse(len(lines) * len(keys), text)
                # As text, a number keeps all its digits and a column may change its type.
                frame = pl.read_ndjson(text.encode(), schema=dict.fromkeys(keys, pl.String))
                frame.columns = names
                yield Table(name, frame, lines, unit, live=live)
        except (*_BAD_JSON, pl.exceptions.PolarsError) as error:
            bad = next((number for number, row in enumerate(rows) if row and _is_bad(row)), 0)
            raise InputError(
                f"{name}, {unit} {line + bad}: this is not a JSON object. Put one on each {unit}."
            ) from error
        line += len(rows) - 1


def _plain_keys(text: str) -> list[str]:
    """polars would take quadratic time to find many keys."""
    cells = (cell for row in _OBJECTS.decode_lines(text) for cell in row.items())
    return list({key: None for key, cell in cells if memoryview(cell)[0] not in b"[{"})


def _is_bad(row: str) -> bool:
    try:
        _OBJECTS.decode(row)
    except _BAD_JSON:
        return True
    return False
