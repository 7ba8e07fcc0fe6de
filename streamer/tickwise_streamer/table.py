"""A table's cells, and the errors that point at them."""

from dataclasses import dataclass, field, replace

import numpy as np
import polars as pl
from numpy.typing import NDArray

from tickwise_streamer import numbers
from tickwise_streamer.errors import InputError
from tickwise_streamer.layout import key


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
