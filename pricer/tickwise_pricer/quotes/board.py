"""Usable quotes by columns, each with its forward, rate and implied volatilities."""

from collections import Counter
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tickwise_pricer.arrays import Doubles, Flags, Integers
from tickwise_pricer.market import Market
from tickwise_pricer.quotes.cash import Cash, Dividends
from tickwise_pricer.quotes.chain import Quotes
from tickwise_pricer.quotes.implied import implied_vol, value_at
from tickwise_pricer.quotes.parity import FEWEST_PAIRS, Pairs, carry
from tickwise_streamer.clock import YEAR, to_time
from tickwise_streamer.errors import InputError

Rows = NDArray[Any]
"""Records of ``ROW``."""

ROW = np.dtype(
    [
        ("expiry", "i8"),
        *((name, "f8") for name in ("sign", "strike", "bid", "ask", "mid", "years", "forward")),
        *((name, "f8") for name in ("rate", "dividend_yield", "bid_vol", "ask_vol", "mid_vol")),
        ("other_yield", "f8"),  # What the known cash dividends leave of the dividend yield.
        ("capture", "f8"),  # What an American call gains by exercise before an ex-date.
    ]
)
_STALE = 1e-3  # How far a file's spot may be from that of parity and go unreported.
_CORE_D1 = 1.6449  # A delta of 0.05.
_CORE_YEARS = (7 / 365, 2.1)


@dataclass(frozen=True)
class Board:
    symbol: str
    time: int
    spot: float
    american: bool
    rows: Rows
    """By expiry and strike. A volatility is NaN where none gives the price."""
    set_aside: dict[str, int]
    notices: list[str]

    @cached_property
    def outside(self) -> Flags:
        """Which quotes are out of the money, and have a volatility."""
        rows = self.rows
        is_out = (rows["strike"] >= rows["forward"]) == (rows["sign"] > 0)
        return np.asarray(is_out & (rows["mid_vol"] > 0))

    @cached_property
    def in_term(self) -> Flags:
        """Which expire in a week to 2.1 years; or all, if none does."""
        years = self.rows["years"]
        within = (years > _CORE_YEARS[0] - 1e-3) & (years <= _CORE_YEARS[1])
        return np.asarray(within | ~within.any())

    @cached_property
    def core(self) -> Flags:
        """Of those outside the money and in term, the ones with a delta of 0.05 or more."""
        rows = self.rows
        deviation = rows["mid_vol"] * np.sqrt(rows["years"])
        d1 = np.log(rows["forward"] / rows["strike"]) / deviation + deviation / 2
        return np.asarray(self.outside & self.in_term & (abs(d1) <= _CORE_D1))

    def vols(self, prices: Doubles, rows: Rows) -> Doubles:
        """The volatilities that give these prices for these rows."""
        return implied_vol(prices - rows["capture"], *self._terms(rows)).vol

    def prices(self, vols: Doubles, rows: Rows) -> Doubles:
        return np.asarray(value_at(vols, *self._terms(rows)) + rows["capture"])

    def curve(self, column: str, now: int | None = None) -> dict[str, float]:
        """The rate or a yield from ``now`` to each expiry, by years."""
        points = self.rows[_firsts(self.rows)]
        years = np.append(0, points["years"])
        totals = years * np.append(0, points[column])
        past = min(max((now or self.time) - self.time, 0) / YEAR, years[-2])
        ahead = years > past
        rates = (totals[ahead] - np.interp(past, years, totals)) / (years[ahead] - past)
        keys = map(repr, (years[ahead] - past).tolist())
        return dict(zip(keys, rates.clip(-0.99, 0.99).tolist(), strict=True))

    def market(self) -> Market:
        return Market(self.spot, self.curve("rate"), self.curve("dividend_yield"))

    def _terms(self, rows: Rows) -> tuple[Any, ...]:
        contract = rows["sign"], rows["strike"], rows["years"]
        american = self.american & (rows["capture"] == 0)
        return *contract, self.spot, rows["rate"], rows["dividend_yield"], american


def make_board(
    quotes: Quotes, rate: float | dict[str, float] | None = None, dividends: Dividends = ()
) -> Board:
    """Set aside what cannot be used, and imply the rest. A ``rate`` overrules that of parity."""
    time, american = to_time(quotes.time), quotes.style == "american"
    rows, set_aside = _usable(quotes, time)
    groups = [(part, _pairs(part, dividends)) for part in _by_expiry(rows) if len(part)]
    groups = [(part, pairs) for part, pairs in groups if len(pairs.strikes) >= FEWEST_PAIRS]
    if not groups:
        raise InputError(
            f"No expiry has a call and a put quoted at {FEWEST_PAIRS} strikes{_aside(set_aside)}, "
            "so no forward can be implied. Give a fuller chain, with its right time."
        )
    expiries = [pairs for _, pairs in groups]
    given = None if rate is None else [Market(1, rate).zero_rate(each.years) for each in expiries]
    found = None
    with suppress(np.linalg.LinAlgError), np.errstate(all="ignore"):
        found = carry(expiries, american, quotes.spot, None if given is None else np.array(given))
    if found is None or not np.all(found.forwards > 0):
        raise InputError("These quotes imply no sound rate or forward. Check them, or give --rate.")

    spot, notices = found.spot, []
    if quotes.spot and abs(gap := quotes.spot / spot - 1) > _STALE:
        notices.append(
            f"The spot of {quotes.spot:g} is stale, {gap:+.2%} from the {spot:.6g} that "
            "put-call parity gives. Took that one."
        )
    for (part, pairs), zero_rate, forward in zip(groups, found.rates, found.forwards, strict=True):
        part["rate"], part["forward"] = zero_rate, forward
        for name, cash in (("dividend_yield", 0), ("other_yield", pairs.cash.taken(zero_rate))):
            part[name] = zero_rate - np.log((forward + cash) / spot) / pairs.years
    kept = np.concatenate([part for part, _ in groups])
    set_aside["with no forward"] = len(rows) - len(kept)
    board = Board(quotes.symbol, time, spot, american, kept, +set_aside, notices)
    for part, pairs in zip(_by_expiry(kept), expiries, strict=True):
        if american and pairs.cash.paid:
            _note_captures(board, part, pairs.cash)
    for side in ("bid", "ask", "mid"):
        kept[f"{side}_vol"] = board.vols(kept[side], kept)
    notices.append(f"Took {len(kept):,} of {len(quotes):,} quotes{_aside(set_aside)}.")
    return board


def _note_captures(board: Board, rows: Rows, cash: Cash) -> None:
    """Each call takes the volatility of the puts at its strike, which have nothing to capture."""
    calls, puts = rows["sign"] > 0, rows[rows["sign"] < 0]
    vols = board.vols(puts["mid"], puts)
    if (known := vols > 0).any():
        strikes = rows["strike"][calls]
        vols = np.interp(strikes, puts["strike"][known], vols[known])
        rows["capture"][calls] = cash.capture(vols, strikes, rows["rate"][0], rows["forward"][0])


def _usable(quotes: Quotes, time: int) -> tuple[Rows, Counter[str]]:
    listed, rows = list(chain(*quotes.quotes.values())), np.zeros(len(quotes), ROW)
    counts = list(map(len, quotes.quotes.values()))
    rows["expiry"] = np.repeat(list(map(to_time, quotes.quotes)), counts)
    rows["sign"] = [1 if quote.right == "call" else -1 for quote in listed]
    for name in ("strike", "bid", "ask"):
        rows[name] = [getattr(quote, name) or 0 for quote in listed]
    rows["mid"] = rows["bid"] / 2 + rows["ask"] / 2
    rows["years"] = (rows["expiry"].astype(float) - time) / YEAR
    rows = rows[np.lexsort((rows["sign"], rows["strike"], rows["expiry"]))]
    terms = rows[["expiry", "strike", "sign"]]
    numbers = np.array([rows["bid"], rows["ask"], rows["strike"]])
    faults = {
        "expired": rows["years"] <= 0,
        "empty": ~((numbers > 0) & np.isfinite(numbers)).all(axis=0),
        "crossed": rows["bid"] > rows["ask"],
        "repeated": np.append(terms[:-1] == terms[1:], False)[: len(rows)],
    }
    reasons = np.select(list(faults.values()), list(faults), "")
    return rows[reasons == ""], Counter(reasons[reasons != ""].tolist())


def _firsts(rows: Rows) -> Integers:
    return np.unique(rows["expiry"], return_index=True)[1]


def _by_expiry(rows: Rows) -> list[Rows]:
    return np.split(rows, _firsts(rows)[1:])


def _pairs(rows: Rows, dividends: Dividends) -> Pairs:
    both = np.flatnonzero(rows["strike"][1:] == rows["strike"][:-1])
    puts, calls = rows[both], rows[both + 1]
    spreads = calls["ask"] - calls["bid"] + puts["ask"] - puts["bid"] + 1e-5 * calls["strike"]
    prices = np.array([calls["mid"], puts["mid"]])
    years = float(rows["years"][0])
    return Pairs(years, calls["strike"], prices, spreads, Cash(years, dividends))


def _aside(counts: Counter[str]) -> str:
    listing = ", ".join(f"{count:,} {reason}" for reason, count in counts.most_common() if count)
    return f" (set aside: {listing})" if listing else ""
