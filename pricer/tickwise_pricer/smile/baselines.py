"""Fixed forms to compare a searched formula with, or to use when there is no time to search."""

import math
from collections.abc import Iterable
from itertools import product

import numpy as np

from tickwise_pricer.arrays import Doubles
from tickwise_pricer.smile.formula import Formula
from tickwise_pricer.smile.surface import Surface

RTS = "w1 + w2*(1 - exp(-w3*x^2)) + w4*atan(w5*x)/w5"
SVI = "sqrt((w1 + w2*(w3*(k - w4) + sqrt((k - w4)^2 + w5^2)))/t)"
SVI_WEIGHTS = 5
_STANDARD = "(w1 + w2*sqrt((k/t^w3 - w4)^2 + w5^2) + w6*atan(w7*x))*t^w8*exp(w9*sqrt(t))"


def rts(surface: Surface, *, allow_arbitrage: bool = True) -> Formula | None:
    """The Russian Trading System's formula, with one set of weights for all expiries."""
    level = surface.level
    starts = [(level, level, bend, -0.1, turn) for bend, turn in product((0.3, 3), (0.5, 5))]
    return _best((Formula(RTS, start) for start in starts), surface, allow_arbitrage)


def svi(surface: Surface) -> dict[float, Formula]:
    """Raw SVI for each expiry with five quotes or more. Nothing keeps it from arbitrage."""
    slices = {}
    for t, rows in surface.by_expiry().items():
        if len(rows) >= SVI_WEIGHTS:
            quotes = surface[rows]
            s = quotes.level * math.sqrt(t)
            starts = [
                Formula(SVI, (s * s / 2, s / 2, skew, centre * s, width * s))
                for skew, centre, width in product((-0.7, 0.2), (-0.5, 0.5), (0.3, 1.5))
            ]
            if fitted := _best(starts, quotes, allow_arbitrage=True):
                slices[t] = fitted
    return slices


def svi_vol(slices: dict[float, Formula], surface: Surface) -> Doubles:
    """NaN at an expiry with no slice."""
    vols = np.full(len(surface), math.nan)
    for t, rows in surface.by_expiry().items():
        if t in slices:
            vols[rows] = slices[t].vol(t, surface.k[rows])
    return vols


def standard(surface: Surface) -> Formula:
    """Free of arbitrage, with no search: a hyperbola with a term structure, RTS, or a constant."""
    level = surface.level
    start = (0.7 * level, 0.3, 0.5, 0, level, -level / 4, 1 / level, 0, 0)
    fitted = [Formula(_STANDARD, start).refit(surface)] if len(surface) >= 2 * len(start) else []
    if not any(fitted) and len(surface) >= 10:
        fitted = [rts(surface, allow_arbitrage=False)]
    return next(filter(None, fitted), Formula("w1", (float(surface.vol.mean()),)))


def _best(starts: Iterable[Formula], surface: Surface, allow_arbitrage: bool) -> Formula | None:
    fitted = filter(None, (s.refit(surface, allow_arbitrage=allow_arbitrage) for s in starts))
    return min(fitted, key=lambda f: np.nan_to_num(f.rmse(surface), nan=math.inf), default=None)
