"""Numbers as people and spreadsheets write them."""

import polars as pl

MISSING = ["", ".", "-", "--", "—", "na", "n/a", "n.a.", "#n/a", "#na", "#n/a n/a", "nd", "nan"]
MISSING += ["null", "none", "nil", "nat", "\\n", "<na>"]

_DECORATION = r"""[A-Z]{0,2}\p{Sc}|^(USD|EUR|GBP|JPY|CHF) | [A-Z]{3}$|^='?|["'\u2019%]"""
_GROUPED = r"^[-+]?(\d*|[1-9]\d{0,2}(,\d{2,3})*,\d{3})(\.\d*)?([eE][-+]?\d+)?$"
_SAMPLE_ROWS = 1000
_MARKS = {"point": (r"\.", ","), "comma": (",", r"\.")}


def stripped(cells: pl.Series) -> pl.Series:
    return cells.cast(pl.String).str.strip_chars(' \t\0"\xa0\u200b\ufeff')


def is_missing(cells: pl.Series) -> pl.Series:
    return stripped(cells).str.to_lowercase().is_in(MISSING).fill_null(True)


def decimal_mark(frame: pl.DataFrame) -> str | None:
    """The mark that most cells insist on. 1,234 and 1.234 could have either."""
    texts = [column for column in frame.head(_SAMPLE_ROWS) if column.dtype == pl.String]
    cells = _bare(pl.concat(texts)) if texts else pl.Series(dtype=pl.String)
    votes = {
        name: cells.str.contains(
            rf"^[-+]?(\d*{mark}(\d\d?|\d{{4,}})|(0|\d{{4,}}){mark}\d+"
            rf"|\d+({group}\d{{3}})+({mark}\d+|{group}\d{{3}}))([eE][-+]?\d+)?$"
        ).sum()
        for name, (mark, group) in _MARKS.items()
    }
    return max(votes, key=votes.__getitem__) if any(votes.values()) else None


def could_be_thousands(cells: pl.Series, marks: str) -> pl.Series:
    return _bare(cells).str.contains(rf"^[-+]?[1-9]\d{{0,2}}[{marks}]\d{{3}}$").fill_null(False)


def parse_numbers(cells: pl.Series, decimal: str | None) -> pl.Series:
    """Return floats, with null for every cell that is not a finite number."""
    if cells.dtype.is_numeric():
        numbers = cells.cast(pl.Float64)
    else:
        cells = cells.cast(pl.String)
        if decimal == "comma":
            cells = cells.str.replace_many([",", "."], [".", ","])
        numbers = cells.cast(pl.Float64, strict=False)
        if numbers.null_count() > cells.null_count():
            rows = numbers.is_null().arg_true()
            numbers = numbers.scatter(rows, _parse_decorated(cells.gather(rows)))
    is_finite = numbers.is_finite()
    return numbers if is_finite.all() else numbers.set(~is_finite.fill_null(True), None)


def _bare(cells: pl.Series) -> pl.Series:
    """Without currency, quotes or spaced thousands, and with a plain minus in front."""
    cells = stripped(cells).str.normalize("NFKC").str.replace_all(_DECORATION, "").str.strip_chars()
    cells = cells.str.replace_all(r"\b\s(\d{3})", "$1")
    return cells.str.replace(r"^\((.*)\)$|^[\u2212\u2013](.*)|^(.+)-$", "-$1$2$3")


def _parse_decorated(cells: pl.Series) -> pl.Series:
    text = _bare(cells).str.extract(_GROUPED, 0).str.replace_all(",", "")
    divisor = pl.select(pl.when(stripped(cells).str.ends_with("%")).then(100).otherwise(1))
    return text.cast(pl.Float64, strict=False) / divisor.to_series()
