"""Rates, forwards and the spot from put-call parity."""

from dataclasses import dataclass, replace

import numpy as np

from tickwise_pricer.arrays import Doubles, Integers
from tickwise_pricer.quotes.cash import Cash
from tickwise_pricer.quotes.implied import implied_vol, value_at

FEWEST_PAIRS = 3

_NEAREST = 10  # Strikes that give a forward.
_FOR_SLOPE = 40  # The most strikes that give an American expiry's rate.
_SHORTEST = 0.04  # Years. A nearer expiry says little about the rate.
_MOST_YIELD = 0.05
_MOST_CARRY = 0.08  # A year's worth. A spot that needs more to reach the first forward is not used.
_ROUNDS = 8


@dataclass(frozen=True)
class Pairs:
    """The strikes of one expiry at which both rights are quoted."""

    years: float
    strikes: Doubles
    prices: Doubles
    """A row of calls' mids, and one of puts'."""
    spreads: Doubles
    cash: Cash

    def __getitem__(self, rows: Integers) -> "Pairs":
        strikes, prices, spreads = self.strikes[rows], self.prices[:, rows], self.spreads[rows]
        return replace(self, strikes=strikes, prices=prices, spreads=spreads)

    def nearest(self) -> "Pairs":
        return self[np.argsort(abs(self.prices[0] - self.prices[1]))[:_NEAREST]]

    def forward(self, rate: float) -> float:
        gaps = self.prices[0] - self.prices[1]
        return float(np.median(self.strikes + gaps * np.exp(rate * self.years)))

    def rate(self) -> tuple[float, float]:
        """From the slope of call minus put against the strike; and its standard error."""
        gaps = self.prices[0] - self.prices[1]
        line, covariance = _robust_line(self.strikes, gaps, self.spreads)
        discount = max(-line[1], 1e-9)
        return -np.log(discount) / self.years, np.sqrt(covariance[1, 1]) / self.years / discount

    def as_european(self, spot: float, rate: float, forward: float) -> "Pairs":
        """Take out what early exercise adds to American prices."""
        signs, years = np.array([[1.0], [-1.0]]), self.years
        payout = rate - np.log(forward / spot) / years
        vols = implied_vol(self.prices, signs, self.strikes, years, spot, rate, payout, True).vol
        values = value_at(vols, signs, self.strikes, years, spot, rate, payout)
        prices = np.where(np.isnan(vols), self.prices, values)
        put_vols = np.where(vols[1] > 0, vols[1], vols[0])
        capture = self.cash.capture(put_vols, self.strikes, rate, forward)
        prices[0] = np.where(capture > 0, self.prices[0] - capture, prices[0])
        return replace(self, prices=prices)


@dataclass(frozen=True)
class Carry:
    """``rates`` and ``forwards`` go by expiry."""

    spot: float
    rates: Doubles
    forwards: Doubles


def carry(
    expiries: list[Pairs], american: bool, spot: float | None, rates: Doubles | None
) -> Carry | None:
    """``expiries`` rise. None if no rates are given and the quotes do not tell them."""
    near = [pairs.nearest() for pairs in expiries]
    found = _carry(near, rates if rates is not None else _rates(expiries, american), spot)
    if not american or found is None:
        return found
    # Early exercise depends on the rate and the forward. Its share is small in puts that are out
    # of the money, and calls are seldom exercised, so a few rounds on the lower strikes settle.
    lower = [
        _lower(pairs, forward) for pairs, forward in zip(expiries, found.forwards, strict=True)
    ]
    for _ in range(_ROUNDS):
        curve = rates if rates is not None else _rates(_as_european(lower, found), american=False)
        last, found = found, _carry(_as_european(near, found), curve, spot) or found
        is_steady = np.allclose(found.rates, last.rates, rtol=0, atol=2e-4)
        if is_steady and np.allclose(found.forwards, last.forwards, rtol=2e-5):
            break
    return found


def _as_european(expiries: list[Pairs], known: Carry) -> list[Pairs]:
    terms = zip(expiries, known.rates, known.forwards, strict=True)
    return [pairs.as_european(known.spot, rate, forward) for pairs, rate, forward in terms]


def _lower(pairs: Pairs, forward: float) -> Pairs:
    count = max(int(pairs.strikes.searchsorted(forward)), FEWEST_PAIRS)
    return pairs[np.arange(0, count, -(-count // _FOR_SLOPE))]


def _carry(near: list[Pairs], rates: Doubles | None, spot: float | None) -> Carry | None:
    if rates is None:
        return None
    forwards = np.array([pairs.forward(rate) for pairs, rate in zip(near, rates, strict=True)])
    whole = forwards + [pairs.cash.taken(rate) for pairs, rate in zip(near, rates, strict=True)]
    if spot and abs(np.log(whole[0] / spot)) <= _MOST_CARRY * near[0].years:
        return Carry(spot, rates, forwards)
    # Back from the first forward, at the usual pace between expiries: most pay no dividend.
    paces = np.diff(np.log(abs(whole))) / np.diff([pairs.years for pairs in near])
    pace = np.clip(np.median(paces), rates[0] - _MOST_YIELD, rates[0]) if len(paces) else rates[0]
    return Carry(float(whole[0] * np.exp(-pace * near[0].years)), rates, forwards)


def _rates(expiries: list[Pairs], american: bool) -> Doubles | None:
    """A straight line through each expiry's own rate, or a constant if they span little time."""
    years = np.array([pairs.years for pairs in expiries])
    if american:
        expiries = [_lower(pairs, pairs.nearest().forward(0)) for pairs in expiries]
    telling = [pairs for pairs in expiries if pairs.years >= min(_SHORTEST, years[-1])]
    times = years[-len(telling) :]
    rates, errors = np.array([pairs.rate() for pairs in telling]).T
    errors = np.hypot(errors, 1e-3)
    if len(times) < 4 or np.ptp(times) < 0.5:
        curve = np.full(len(years), np.average(rates, weights=errors**-2))
    else:
        curve = np.polynomial.polynomial.polyval(years, _robust_line(times, rates, errors)[0])
    return curve if np.all(abs(curve) < 0.5) else None


def _robust_line(x: Doubles, y: Doubles, errors: Doubles) -> tuple[Doubles, Doubles]:
    """Intercept and slope, by least squares reweighted to ignore outliers; and their covariance."""
    design, targets = np.array([1 / errors, x / errors]), y / errors
    weights = np.ones(len(x))
    for _ in range(5):
        inverse = np.linalg.inv(design * weights @ design.T)
        line = inverse @ (design * weights @ targets)
        misses = targets - line @ design
        scale = 1.5 * np.sort(abs(misses))[len(x) // 2] + 1e-9
        weights = 1 / (1 + (misses / (2.5 * scale)) ** 2)
    return line, inverse * scale**2
