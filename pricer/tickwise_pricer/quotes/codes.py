"""What an option's exchange code says of its terms."""

import re
from datetime import datetime, timedelta
from functools import lru_cache
from zoneinfo import ZoneInfo

from tickwise_streamer.times import NEW_YORK

Terms = tuple[str, str, float, str]
"""Root, right, strike and expiry."""

CODE_COLUMNS = ("contract symbol", "option", "option symbol", "contract", "calls", "puts", "symbol")

# The OCC's code, as in SPY250919C00400000, and OPRA's older one, as in SPX1119B1075-E.
_OCC = re.compile(r"([A-Z][A-Z.]*\d?) *(\d\d)(\d\d)(\d\d)([CP])(\d{8})")
_OPRA = re.compile(r".* ([\d.]+) \(([A-Z]+\d?)(\d\d)(\d\d)([A-X])[\d.]+(-\w+)?\)")
_INDEX = re.compile(r"(SPX|XSP|RUT|MRUT|NDX|XND|DJX|XEO)(W|P|PM|Q)?")
_SETTLED_AT_THE_OPEN = ("SPX", "RUT", "NDX", "DJX")
_SATURDAY = 5


def is_code(text: str) -> bool:
    return bool(_OCC.fullmatch(text) or _OPRA.fullmatch(text))


def decode(code: str) -> Terms:
    """Raises ValueError for anything else, or for a date that does not exist."""
    if occ := _OCC.fullmatch(code):
        root, year, month, day, right, strike = occ.groups()
        expiry = _settlement(root, year, int(month), day)
        return root, "call" if right == "C" else "put", int(strike) / 1000, expiry
    if opra := _OPRA.fullmatch(code):
        strike, root, year, day, letter, _ = opra.groups()
        is_put, months = divmod(ord(letter) - ord("A"), 12)
        expiry = _settlement(root, year, months + 1, day)
        return root, "put" if is_put else "call", float(strike), expiry
    raise ValueError(code)


def index_of(root: str) -> str | None:
    """The stock index that options with this root are on, if any."""
    return index[1] if (index := _INDEX.fullmatch(root)) else None


@lru_cache(1024)
def _settlement(root: str, year: str, month: int, day: str) -> str:
    date = datetime(2000 + int(year), month, int(day), tzinfo=ZoneInfo(NEW_YORK))
    if date.weekday() == _SATURDAY:  # Until 2015, monthly options bore the next day's date.
        date -= timedelta(1)
    if root in _SETTLED_AT_THE_OPEN:
        return date.replace(hour=9, minute=30).isoformat()
    return date.date().isoformat()
