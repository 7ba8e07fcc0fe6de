"""The functions that formulas are built from, and trees of them."""

import ast
import math
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from tickwise_pricer.arrays import Doubles, Integers
from tickwise_pricer.smile.expression import as_text, parse, size, substitute
from tickwise_pricer.smile.formula import Formula
from tickwise_pricer.smile.tape import ARGUMENTS, assemble
from tickwise_streamer.errors import InputError

PARAMETERS = ("a", "b", "c", "d")
MAX_PRIMITIVES, _MAX_SIZE = 100, 40

# Each with how often it is tried. A parameter with no starting value starts at random.
_LEAVES = {
    "constant() = a": 2,
    "k() = k": 4,
    "t() = t": 3,
    "x() = x": 4,
    "root_t() = sqrt(t)": 2,
    "log_t() = log(t)": 1,
    "power_t() = t^a": 0.5,
    "moneyness(a=0.5) = k/t^a": 0.5,
}
_LECTURE = {
    "plus2(u, v) = u + v": 2,
    "times2(u, v) = u*v": 1.5,
    "frac2(u, v) = u/v": 1,
    "inv(u) = 1/u": 0.5,
    "add(u, a=0) = u + a": 3,
    "normalpdf(u, b=0, d=0) = a*exp(-((u - b)*c)^2) + d": 0.2,
    "linear(u, a=1, b=0) = a*u + b": 1,
    "parabolic(u, a=0, b=1, c=0) = a*u^2 + b*u + c": 0.2,
    "sqrt(u) = sqrt(u)": 1,
    "arctan(u) = atan(a*u)": 1,
}
# Most start as the identity, so that a good formula can take one in and lose nothing.
_OTHERS = {
    "minus2(u, v) = u - v": 1.5,
    "scale(u, a=1) = a*u": 2,
    "square(u) = u^2": 1,
    "exp(u) = exp(u)": 1,
    "log(u) = log(u)": 0.5,
    "atan(u) = atan(u)": 1,
    "tanh(u) = tanh(u)": 1,
    "decay(u) = exp(a*u)": 1,
    "power(u, a=1) = u^a": 1,
    "hyperbola(u) = sqrt(u^2 + a^2)": 1,
    "softplus(u) = log(1 + exp(a*u))": 0.5,
    "tilt(u, a=0) = u*t^a": 1,
    "shift(u, v, a=0) = u + a*v": 6,
    "stretch(u, v, a=0) = u*(1 + a*v)": 2,
    "shrink(u, v, a=0) = u/(1 + a*v)": 2,
    "grow(u, v, a=0) = u*exp(a*v)": 2,
}
BUILT_IN = _LEAVES | _LECTURE | _OTHERS


class Primitive(NamedTuple):
    name: str
    arity: int
    starts: dict[str, float]
    """Each parameter's starting value, or NaN."""
    body: ast.expr

    @classmethod
    def parse(cls, text: str) -> "Primitive":
        """Read a definition such as ``wave(u, a=0) = u + a*sin(b*u)``."""
        refusal = InputError(
            f"{text[:60]!r} is not a primitive. Write one like 'wave(u, a=0) = u + a*sin(b*u)', "
            f"using each of its arguments (none, u, or u, v) and 1 to {_MAX_SIZE} symbols."
        )
        parts = re.fullmatch(r"\s*([a-z]\w{0,29})\((u, ?v|u|),?([^()]*)\)\s*=(.*)", text)
        if not parts:
            raise refusal
        arity = len(re.findall("[uv]", parts[2]))
        body = parse(parts[4].strip(), [*ARGUMENTS[:arity], *PARAMETERS])
        starts = {name: math.nan for name in PARAMETERS if uses(body, name)}
        for given in filter(str.strip, parts[3].split(",")):
            start = re.fullmatch(r"\s*([a-d]) ?= ?(-?\d{1,9}(\.\d*)?)\s*", given)
            if not start or start[1] not in starts:
                raise refusal
            starts[start[1]] = float(start[2])
        is_whole = all(uses(body, name) for name in ARGUMENTS[:arity])
        if not is_whole or not arity < size(body) <= _MAX_SIZE:
            raise refusal
        return cls(parts[1], arity, starts, body)


def uses(body: ast.expr, name: str) -> int:
    return sum(isinstance(node, ast.Name) and node.id == name for node in ast.walk(body))


ARITY, COUNT, SIZE, USES, FIRST, END = 0, 1, 2, 3, 5, 6
"""Columns of ``Grammar.facts``. ``USES`` has one for each argument."""


class Grammar(NamedTuple):
    """A library as kernels see it."""

    facts: Integers
    starts: Doubles
    code: Integers
    """The primitives' tapes, end to end."""
    numbers: Doubles


class Library:
    """A tree of primitives has a row a node, parents first: the primitive, then its parameters."""

    def __init__(self, extra: Sequence[str] = ()) -> None:
        if len(extra) > MAX_PRIMITIVES:
            raise InputError(f"Give at most {MAX_PRIMITIVES} primitives, not {len(extra)}.")
        self.primitives = [Primitive.parse(text) for text in [*BUILT_IN, *extra]]
        self.popularity = np.array([*BUILT_IN.values(), *[2.0] * len(extra)])
        self.names = [primitive.name for primitive in self.primitives]
        for name in self.names[len(BUILT_IN) :]:
            if self.names.count(name) > 1:
                raise InputError(f"There is already a primitive {name!r}. Choose another name.")
        self.grammar = self._grammar()

    def _grammar(self) -> Grammar:
        facts, tapes, end = [], [], 0
        starts = np.zeros((len(self.primitives), len(PARAMETERS)))
        for row, (_, arity, given, body) in zip(starts, self.primitives, strict=True):
            row[: len(given)] = list(given.values())
            tapes.append(assemble(body, list(given), list(given.values())))
            used = [uses(body, name) for name in ARGUMENTS]
            first, end = end, end + len(tapes[-1].code)
            facts.append([arity, len(given), size(body) - sum(used), *used, first, end])
        code, numbers = map(np.concatenate, zip(*tapes, strict=True))
        return Grammar(np.array(facts, np.int64), starts, code, numbers)

    def tree(self, names: Sequence[str], weights: Sequence[float] = ()) -> Doubles:
        """Parameters beyond the given ``weights`` get their starting values."""
        kinds = [self.names.index(name) for name in names]
        tree = np.column_stack([kinds, self.grammar.starts[kinds]])
        is_used = np.arange(len(PARAMETERS)) < self.grammar.facts[kinds, COUNT, None]
        nodes, places = (index[: len(weights)] for index in np.nonzero(is_used))
        tree[nodes, 1 + places] = weights[: len(nodes)]
        return tree

    def structure(self, tree: Doubles) -> list[str]:
        return [self.names[int(kind)] for kind in tree[:, 0]]

    def formula(self, tree: Doubles) -> Formula:
        weights: list[float] = []

        def write(nodes: Iterator[Doubles]) -> ast.expr:
            kind, *values = next(nodes).tolist()
            primitive, parts = self.primitives[int(kind)], dict[str, ast.expr]()
            for name, value in zip(primitive.starts, values, strict=False):
                weights.append(value)
                parts[name] = ast.Name(f"w{len(weights)}")
            parts |= {name: write(nodes) for name in ARGUMENTS[: primitive.arity]}
            return substitute(primitive.body, parts)

        return Formula(as_text(write(iter(tree))), tuple(weights))
