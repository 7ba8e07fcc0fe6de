"""Where a text table's cells and header are, worked out from its first lines."""

import csv
import re
from collections import Counter
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from statistics import median_high

from tickwise_streamer.errors import Unreadable

MOST_COLUMNS = 10_000

_SEPARATORS = "\t;|,"
_SAMPLE_CHARACTERS, _SAMPLE_ROWS, _PREAMBLE_ROWS = 1 << 20, 300, 60
_LONGEST_NAME = 200
_VALUE = re.compile(r"\W*\d[\W\dTZE]*|.*\d\d:\d\d.*|(\d+\W)?[a-z]{3,9}\W+\d[\W\d]*", re.IGNORECASE)
_ASIDE = re.compile(r"\(.*\)$|\[.*\]$|^\d+\w?\. ")
_SPACED_VALUE = re.compile(
    r"(?i:\b(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]* \d+\b(?!\.))|^[A-Z]{3} [\d.]+$"
)
_LONE_DECIMAL_COMMAS = re.compile(r"[^\d,]+(\n[\d.]+(,\d+)?)+\s*")


@dataclass(frozen=True)
class Layout:
    separator: str
    """A space stands for any run of blanks."""
    columns: list[str]
    """The header's names, made unique, or else numbers from 1."""
    has_header: bool
    above: list[list[str]]
    """The rows before the header."""
    skipped_lines: int


def key(name: str) -> str:
    """A column's name without its case, spaces, punctuation and unit."""
    return re.sub(r"[\W_]", "", _ASIDE.sub("", name.strip()[:_LONGEST_NAME]) or name).casefold()


def is_initial(name: str) -> bool:
    """A capital letter alone is a ticker, and not short for a field."""
    return len(name) == 1 and name.isupper()


def unique_names(names: Iterable[str]) -> list[str]:
    unique: dict[str, None] = {}
    for number, name in enumerate(names, 1):
        if number > MOST_COLUMNS:
            raise Unreadable(
                f"there are over {MOST_COLUMNS:,} columns. Give a row for each time and symbol."
            )
        name = name.strip()[:_LONGEST_NAME] or str(number)
        # polars takes some names as patterns.
        while name in unique or re.fullmatch(r"\*|\^.*\$", name):
            name = f"{name} ({number})"
        unique[name] = None
    return list(unique)


def find_layout(text: str, known: Collection[str]) -> Layout:
    lines = text[:_SAMPLE_CHARACTERS].split("\n")[:_SAMPLE_ROWS]
    separator = _separator(lines)
    rows, ends = _split(lines, separator)
    header = _header_row(rows, {key(name) for name in known})
    if header is not None:
        columns = unique_names(rows[header])
        return Layout(separator, columns, True, rows[:header], ends[header])
    width = _usual_width(rows)
    first = next((i for i, row in enumerate(rows) if len(row) >= width and _values(row)), 0)
    skipped = ends[first - 1] if first else 0
    return Layout(separator, unique_names([""] * width), False, rows[:first], skipped)


def _separator(lines: list[str]) -> str:
    sample = "\n".join(lines)
    if "," in sample and _LONE_DECIMAL_COMMAS.fullmatch(sample):
        return ";"  # Under a lone name, commas are decimal marks.
    regularity = {mark: _regularity(lines, mark) for mark in _SEPARATORS if mark in sample}
    if any(regularity.values()):
        return max(regularity, key=regularity.__getitem__)
    # The space in a date such as Jan 31 2024, or in USD 12.5, parts no cells.
    parted = [line for line in lines if not _SPACED_VALUE.search(line)]
    return " " if 2 * _regularity(parted, " ") > sum(map(bool, lines)) else ","


def _split(lines: list[str], separator: str) -> tuple[list[list[str]], list[int]]:
    """The rows' cells, and the line on which each row ends."""
    if separator == " ":
        lines = [" ".join(line.split()) for line in lines]
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    rows, ends = [], []
    for row in reader:
        rows.append([cell.strip() for cell in row])
        ends.append(reader.line_num)
    return rows, ends


def _usual_width(rows: list[list[str]]) -> int:
    widths = Counter(len(row) for row in reversed(rows) if any(row))
    return widths.most_common(1)[0][0] if widths else 1


def _regularity(lines: list[str], separator: str) -> int:
    """How many rows this separator cuts into the usual number of cells."""
    rows, _ = _split(lines, separator)
    width = _usual_width(rows)
    return sum(len(row) in (width, width - 1) for row in rows if len(row) > 1) * (width > 1)


def _values(row: list[str]) -> int:
    return sum(bool(_VALUE.fullmatch(cell)) for cell in row)


def _header_row(rows: list[list[str]], known: set[str]) -> int | None:
    """Of the rows above the values, the one with the most known names, or else the fullest."""
    width = _usual_width(rows)
    counts = [_values(row) for row in rows]
    usual_values = median_high([count for count in counts if count] or [1])
    best, best_score = None, (0, 0)
    for index, (row, values) in enumerate(zip(rows[:_PREAMBLE_ROWS], counts, strict=False)):
        hits = sum(key(cell) in known and not is_initial(cell) for cell in row)
        names = 1 + sum(map(bool, row[1:]))
        if values >= usual_values and not hits:
            if best is not None or len(row) >= width:
                break
        elif any(row) and (hits or (not values and 2 * names > width)):
            score = (hits, names)
            if score > best_score and (len(row) >= width - 1 or index == 0 or hits > 1):
                best, best_score = index, score
    return best
