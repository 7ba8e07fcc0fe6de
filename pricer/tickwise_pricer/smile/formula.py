"""A volatility surface in closed form."""

import ast
import math
from functools import lru_cache

import msgspec
import numpy as np
from numpy.typing import ArrayLike

from tickwise_pricer.arrays import Doubles
from tickwise_pricer.smile.arbitrage import COARSE, DENSE, Region
from tickwise_pricer.smile.expression import as_latex, as_text, number, parse, size, substitute
from tickwise_pricer.smile.fitting import MAX_WEIGHTS, NO_PROBES, fit_tape
from tickwise_pricer.smile.interpreter import blocks, evaluate
from tickwise_pricer.smile.surface import Surface, variables
from tickwise_pricer.smile.tape import FIRST_ROW, Tape, assemble
from tickwise_streamer.errors import InputError

_SHOWN_DIGITS = 7


class Formula(msgspec.Struct, frozen=True):
    """Volatility from k = ln(strike / forward), t in years, x = k / √t and weights w1, w2, ...

    >>> print(Formula("w1 + w2*x", (0.2, -0.1)))
    0.2 - 0.1*x
    """

    expression: str
    weights: tuple[float, ...]

    def __post_init__(self) -> None:
        if len(self.weights) > MAX_WEIGHTS or not all(map(math.isfinite, self.weights)):
            raise InputError(f"A formula takes up to {MAX_WEIGHTS} weights, all finite.")
        self._tree()

    def __str__(self) -> str:
        return as_text(self._filled())

    @property
    def latex(self) -> str:
        return as_latex(self._filled())

    @property
    def size(self) -> int:
        return size(self._tree())

    def vol(self, years: ArrayLike, log_moneyness: ArrayLike) -> Doubles:
        """NaN where the formula gives no positive volatility, as it may beyond the quotes."""
        t, k = np.broadcast_arrays(np.asarray(years, float), np.asarray(log_moneyness, float))
        with np.errstate(all="ignore"):
            points = blocks(*variables(t.ravel(), k.ravel()))
        vols = evaluate(*self._tape(), points)[: t.size].reshape(t.shape)
        return np.where(np.isfinite(vols) & (vols > 0), vols, np.nan)

    def rmse(self, surface: Surface) -> float:
        return surface.rmse(self.vol(surface.t, surface.k))

    def refit(self, surface: Surface, *, allow_arbitrage: bool = False) -> "Formula | None":
        """The same form with weights for new quotes, or None if it fails over their range."""
        tape = self._tape()
        probes = NO_PROBES if allow_arbitrage else Region.of(surface).probes(COARSE, DENSE)
        if math.isinf(fit_tape(tape, surface.packed(), probes)):
            return None
        weights = tape.numbers[FIRST_ROW : FIRST_ROW + len(self.weights)]
        return Formula(self.expression, tuple(weights.tolist()))

    def _tree(self) -> ast.expr:
        return _read(self.expression, len(self.weights))[0]

    def _tape(self) -> Tape:
        code, blank = _read(self.expression, len(self.weights))[1]
        numbers = blank.copy()
        numbers[FIRST_ROW : FIRST_ROW + len(self.weights)] = self.weights
        return Tape(code, numbers)

    def _filled(self) -> ast.expr:
        values = [number(weight, _SHOWN_DIGITS) for weight in self.weights]
        return substitute(self._tree(), dict(zip(_names(len(values)), values, strict=True)))


def _names(count: int) -> list[str]:
    return [f"w{place + 1}" for place in range(count)]


@lru_cache(256)
def _read(expression: str, count: int) -> tuple[ast.expr, Tape]:
    """Parsing costs more than a small fit, and one form is often fitted many times."""
    tree = parse(expression, _names(count))
    return tree, assemble(tree, _names(count), [0.0] * count)
