"""The one reader of tables, whatever their format, and the one writer of CSV."""

import csv
import os
import re
import threading
from collections.abc import Collection, Iterator, Mapping
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from itertools import chain
from pathlib import Path
from typing import IO, Any

import msgspec
import numpy as np
import polars as pl
from numpy.typing import NDArray

from tickwise_streamer import blocks, numbers
from tickwise_streamer.errors import InputError
from tickwise_streamer.frames import as_frame
from tickwise_streamer.layout import Layout, find_layout, key
from tickwise_streamer.settings import SourceSettings

_CHUNK_ROWS = 1 << 18
_NAN = re.compile(r": ?NaN\b")
_SURPLUS = "\0surplus"


@dataclass(frozen=True)
class Table:
    """Rows as they were written, which know their place in their file."""

    name: str
    frame: pl.DataFrame
    lines: NDArray[np.int64]
    unit: str = "row"
    """What ``lines`` counts."""
    has_header: bool = True
    above: list[list[str]] = field(default_factory=list)
    """The rows before the header."""
    decimal: str | None = None
    doubtful_marks: str = ","
    """With no decimal mark known, those that could as well separate thousands."""
    live: bool = False
    """Whether a pipe's writer may still be adding rows."""

    def __len__(self) -> int:
        return len(self.lines)

    def __getitem__(self, rows: slice | NDArray[np.bool_]) -> "Table":
        frame = self.frame[rows] if isinstance(rows, slice) else self.frame.filter(rows)
        return replace(self, frame=frame, lines=self.lines[rows])

    @property
    def columns(self) -> list[str]:
        return self.frame.columns

    def find(self, *names: str) -> str | None:
        """The column with the first of these names, whatever its case and punctuation."""
        for name in names:
            matches = [column for column in self.columns if key(column) == key(name)]
            if len(matches) > 1:
                raise InputError(f"{self.name}: {len(matches)} columns are {name!r}. Rename one.")
            if matches:
                return matches[0]
        return None

    def require(self, *names: str) -> str:
        if column := self.find(*names):
            return column
        raise InputError(f"{self.name}: no column is named {names[0]!r}. {self.listing()}")

    def listing(self) -> str:
        shown = ", ".join(repr(column[:40]) for column in self.columns[:12])
        return f"The columns are {shown}{', ...' if len(self.columns) > 12 else '.'}"

    def error(self, row: int, message: str) -> InputError:
        return InputError(f"{self.name}, {self.unit} {self.lines[row]}: {message}")

    def quote(self, column: str, row: int) -> str:
        return repr(str(self.frame[column][int(row)])[:40])

    def texts(self, column: str) -> list[str]:
        return numbers.stripped(self.frame[column]).str.normalize("NFKC").fill_null("").to_list()

    def numbers(self, column: str) -> NDArray[np.float64]:
        """NaN stands for an empty cell, or one such as ``null`` or ``N/A``."""
        cells = self.frame[column]
        if self.decimal is None and cells.dtype == pl.String:
            self._refuse_doubtful(column)
        values = numbers.parse_numbers(cells, self.decimal)
        if values.null_count() > cells.null_count():
            rows = values.is_null().arg_true()
            for row in rows.filter(~numbers.is_missing(cells.gather(rows)))[:1]:
                cell = self.quote(column, row)
                raise self.error(row, f"{cell} in column {column!r} is not a number. Mend it.")
        return values.to_numpy()

    def without_blank_rows(self) -> "Table":
        """Also drop comments, code fences and repeats of the header."""
        cells = [numbers.stripped(column).fill_null("") for column in self.frame]
        is_blank = np.all([(column == "").to_numpy() for column in cells], axis=0)
        is_header = np.all([(column == column.name).to_numpy() for column in cells], axis=0)
        is_comment = cells[0].str.contains(r"^(```|#$|#.*[a-z ]|##)").to_numpy()
        return self[~(is_blank | is_comment | (is_header & self.has_header))]

    def _refuse_doubtful(self, column: str) -> None:
        cells = self.frame[column]
        if cells.str.contains(f"[{self.doubtful_marks}]").any():
            for row in numbers.could_be_thousands(cells, self.doubtful_marks).arg_true()[:1]:
                is_comma = self.doubtful_marks != "," and "," in cells[row]
                choice = "comma (or else point)" if is_comma else "point (or else comma)"
                raise self.error(
                    row,
                    f"the mark in {self.quote(column, row)} could be for decimals or thousands. "
                    f"Name the decimal mark: --decimal {choice}.",
                )


def read_table(
    source: Any, known: Collection[str] = (), settings: SourceSettings | None = None
) -> Table:
    """Read a whole table. The ``known`` column names help to find its header."""
    chunks = list(read_chunks(source, known, settings or SourceSettings(), threading.Event()))
    frame = pl.concat([chunk.frame for chunk in chunks])
    lines = np.concatenate([chunk.lines for chunk in chunks])
    return replace(chunks[0], frame=frame, lines=lines, live=False).without_blank_rows()


def read_chunks(
    source: Any, known: Collection[str], settings: SourceSettings, closed: threading.Event
) -> Iterator[Table]:
    """Read a path, ``-``, a DataFrame or an array in flat memory. Yield at least one chunk."""
    is_path = isinstance(source, str | os.PathLike)
    chunks = _file_chunks(source, known, settings, closed) if is_path else _memory_chunks(source)
    decimal: str | None = settings.decimal
    for chunk in chunks:
        if not chunk.columns:
            raise InputError(f"{chunk.name}: there are no plain columns. Give a flat table.")
        decimal = decimal or numbers.decimal_mark(chunk.frame)
        yield replace(chunk, decimal=decimal)


def write_csv(
    columns: Mapping[str, Any] | pl.DataFrame, file: str | Path | IO[Any], header: bool = True
) -> None:
    """Write times in ISO 8601, and put an apostrophe before text that could run as a formula."""
    frame = columns if isinstance(columns, pl.DataFrame) else pl.DataFrame(columns)
    safe = frame.with_columns(pl.col(pl.String).str.replace(r"^[=+\-@\t\r]", "'$0"))
    safe.write_csv(file, include_header=header, datetime_format="%Y-%m-%dT%H:%M:%S%.fZ")


def _file_chunks(
    path: Any, known: Collection[str], settings: SourceSettings, closed: threading.Event
) -> Iterator[Table]:
    name = "standard input" if path == "-" else os.fspath(path)
    try:
        with ExitStack() as cleanup:
            file = open(0 if path == "-" else path, "rb", closefd=path != "-")  # noqa: SIM115
            is_pipe = not file.seekable()
            if not is_pipe:  # Closing a pipe would wait for the thread that reads it.
                cleanup.enter_context(file)
            stream = blocks.unpacked(file, cleanup)
            if stream.peek(4).startswith(b"PAR1"):
                yield from _parquet_chunks(name, blocks.seekable(stream, cleanup))
            else:
                texts = blocks.text_blocks(stream, is_pipe, settings.encoding, closed)
                yield from _text_chunks(name, texts, known)
    except InputError as error:
        if str(error).startswith(f"{name}, "):
            raise
        raise InputError(f"{name}: {error}") from error
    except (*blocks.DAMAGED, csv.Error, pl.exceptions.PolarsError) as error:
        cause = getattr(error, "strerror", None) or str(error).partition("\n")[0][:200]
        raise InputError(f"{name}: cannot be read: {cause}. Check the file.") from error


def _parquet_chunks(name: str, file: IO[bytes]) -> Iterator[Table]:
    rows = pl.scan_parquet(file)
    for first in range(0, rows.select(pl.len()).collect().item() or 1, _CHUNK_ROWS):
        frame = rows.slice(first, _CHUNK_ROWS).collect()
        yield Table(name, _flat(frame), first + 1 + np.arange(len(frame)))


def _text_chunks(
    name: str, texts: Iterator[blocks.Block], known: Collection[str]
) -> Iterator[Table]:
    text, live = next(texts, ("", False))
    if not text.strip():
        raise InputError("it is empty. Give a table with a row on each line.")
    if re.search(r"[\x01-\x08]|\0.?\0", text[:1000]):
        raise InputError("it is not text. Give CSV, JSON Lines or Parquet, or name --encoding.")
    if re.match(r"(```\w*|//.*)?\s*(\{|\[\s*\{)", text):
        yield from _json_chunks(name, text, live, texts)
        return
    layout = find_layout(text, known)
    body = "".join(text.split("\n", layout.skipped_lines)[layout.skipped_lines :])
    line = layout.skipped_lines + 1
    for text, more in chain([(body, live)], texts):
        frame = _cells(text, layout)
        heights = np.ones(len(frame), np.int64)
        if '"' in text and text.count("\n") > len(frame):
            breaks = frame.select(pl.sum_horizontal(pl.all().str.count_matches("\n")))
            heights += breaks.to_series().to_numpy()
        lines = line + np.cumsum(heights) - heights
        marks = ",." if layout.separator == ";" else ","
        table = Table(
            name, frame, lines, "line", layout.has_header, layout.above, None, marks, more
        )
        if frame[_SURPLUS].null_count() < len(frame):
            is_comment = frame[:, 0].str.starts_with("#").fill_null(False)
            for row in ((numbers.stripped(frame[_SURPLUS]) != "") & ~is_comment).arg_true()[:1]:
                raise table.error(
                    row,
                    f"there are more than {len(layout.columns)} cells. "
                    f"Put quotes around any cell that holds a {layout.separator!r}.",
                )
        yield replace(table, frame=frame.drop(_SURPLUS))
        line += int(heights.sum())


def _cells(text: str, layout: Layout) -> pl.DataFrame:
    separator = layout.separator
    if separator == " ":
        text = re.sub(r"[ \t]+", " ", re.sub(r"(?m)^[ \t]+", "", text))
    is_quoted = '"' in text and (text[0] == '"' or f'{separator}"' in text or '\n"' in text)
    # A header of our own lets rows be short, and catches those that are long.
    header = separator.join(map(str, range(len(layout.columns) + 1)))
    frame = pl.read_csv(
        f"{header}\n{text}".encode(),
        separator=separator,
        quote_char='"' if is_quoted else None,
        infer_schema=False,
        truncate_ragged_lines=True,
    )
    frame.columns = [*layout.columns, _SURPLUS]
    return frame


def _json_chunks(
    name: str, start: str, live: bool, texts: Iterator[blocks.Block]
) -> Iterator[Table]:
    # Python's json module writes NaN, which is not JSON.
    texts = ((_NAN.sub(":null", text), more) for text, more in chain([(start, live)], texts))
    if start.lstrip().startswith("["):
        try:
            rows = msgspec.json.decode(
                "".join(text for text, _ in texts), type=list[dict[str, Any]]
            )
        except (msgspec.DecodeError, RecursionError) as error:
            raise InputError(f"{error}. Give a JSON array of objects.") from error
        frame = _flat(pl.DataFrame(rows, infer_schema_length=None, strict=False))
        yield Table(name, frame, 1 + np.arange(len(frame)))
        return
    schema, line = None, 1
    for text, more in texts:
        cells = pl.Series([text]).str.split("\n").explode().str.strip_chars()
        lines = line + (cells != "").arg_true().to_numpy().astype(np.int64)
        try:
            # As text, a number keeps all its digits and a column may change its type.
            keys = schema or pl.scan_ndjson(text.encode()).collect_schema()
            schema = dict.fromkeys(keys, pl.String)
            if len(lines):
                frame = pl.read_ndjson(text.encode(), schema=schema)
                yield Table(name, frame, lines, "line", decimal="point", live=more)
        except pl.exceptions.PolarsError as error:
            bad = (cells.str.json_path_match("$").is_null() & (cells != "")).arg_max() or 0
            raise InputError(
                f"{name}, line {line + bad}: this is not a JSON object. Put one on each line."
            ) from error
        line += len(cells) - 1


def _flat(frame: pl.DataFrame) -> pl.DataFrame:
    return frame.select(name for name, kind in frame.schema.items() if not kind.is_nested())


def _memory_chunks(source: Any) -> Iterator[Table]:
    frame, has_header = as_frame(source)
    for first in range(0, len(frame) or 1, _CHUNK_ROWS):
        rows = _flat(frame.slice(first, _CHUNK_ROWS))
        yield Table("the data", rows, first + 1 + np.arange(len(rows)), has_header=has_header)
