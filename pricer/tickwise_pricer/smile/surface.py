"""Implied volatilities at log-moneyness ``k = ln(strike / forward)`` and ``t`` years."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from tickwise_pricer.arrays import Doubles, Integers
from tickwise_pricer.smile.interpreter import LANES, blocks
from tickwise_streamer.errors import InputError

MAX_QUOTES = 200_000


@dataclass(frozen=True)
class Surface:
    t: Doubles
    k: Doubles
    vol: Doubles

    @classmethod
    def of(
        cls, expiry_years: ArrayLike, forward: ArrayLike, strike: ArrayLike, vol: ArrayLike
    ) -> "Surface":
        columns = np.broadcast_arrays(expiry_years, forward, strike, vol)
        table = np.array(columns, np.float64).reshape(4, -1)
        if not 1 <= table.shape[1] <= MAX_QUOTES:
            raise InputError(f"A surface takes 1 to {MAX_QUOTES:,} quotes, not {table.shape[1]:,}.")
        if not (np.isfinite(table) & (table > 0)).all():
            raise InputError("Give positive, finite expiries, forwards, strikes and volatilities.")
        surface = cls(table[0], np.log(table[2]) - np.log(table[1]), table[3])
        if surface.vol.max() > 100:
            raise InputError(f"A volatility is {surface.vol.max():g}. Give none over 100.")
        if not 1e-4 <= surface.level <= 5:
            raise InputError(f"The median volatility is {surface.level:g}. Write 20% as 0.2.")
        check_scale(surface.t, surface.k)
        return surface

    def __len__(self) -> int:
        return len(self.t)

    def __getitem__(self, rows: Any) -> "Surface":
        return Surface(self.t[rows], self.k[rows], self.vol[rows])

    @property
    def level(self) -> float:
        return float(np.median(self.vol))

    def by_expiry(self) -> dict[float, Integers]:
        """The rows of each."""
        order = self.t.argsort(kind="stable")
        years, firsts = np.unique(self.t[order], return_index=True)
        return dict(zip(years.tolist(), np.split(order, firsts[1:]), strict=True))

    def rmse(self, vols: Doubles) -> float:
        return float(np.sqrt(np.mean((vols - self.vol) ** 2)))

    def packed(self, shares: Doubles | None = None) -> Doubles:
        """Blocks of k, t, x, volatility and a factor whose squares add up to one."""
        factors = np.zeros(len(self) + -len(self) % LANES)
        factors[: len(self)] = np.sqrt(1 / len(self) if shares is None else shares / shares.sum())
        return np.hstack([blocks(*variables(self.t, self.k), self.vol), blocks(factors)])


def check_scale(t: Doubles, k: Doubles) -> None:
    if not ((t >= 1e-7) & (t <= 100)).all():
        raise InputError("Give expiries in years, from 1e-7 to 100.")
    if not (np.abs(k) <= 20).all():
        raise InputError("A strike is over e^20 times off its forward. Give both in one unit.")


def variables(t: Doubles, k: Doubles) -> tuple[Doubles, Doubles, Doubles]:
    return k, t, k / np.sqrt(t)
