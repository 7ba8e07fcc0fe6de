"""A formula as a list of instructions, each of which fills one row from earlier rows."""

import ast
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from tickwise_pricer.arrays import Doubles, Integers
from tickwise_pricer.smile.expression import FUNCTIONS, VARIABLES, operands

INPUT, WEIGHT, NUMBER, ADD, SUB, MUL, DIV, SQRT, EXP, LOG, ATAN, TANH, SIN, COS = range(14)
ARGUMENTS = ("u", "v")
FIRST_ARGUMENT = len(VARIABLES)
FIRST_ROW = FIRST_ARGUMENT + len(ARGUMENTS)
_BINARY = {ast.Add: ADD, ast.Sub: SUB, ast.Mult: MUL, ast.Div: DIV}


class Tape(NamedTuple):
    """The first rows are the variables and a primitive's arguments; the last is the result."""

    code: Integers
    """For each row: the operation, its two operands' rows, and whether a weight affects it."""
    numbers: Doubles
    """The value of each row that is a weight or a fixed number."""


def assemble(tree: ast.expr, names: Sequence[str], weights: Sequence[float]) -> Tape:
    """The weights take the rows from ``FIRST_ROW`` on, in the order of their ``names``."""
    rows = {name: row for row, name in enumerate([*VARIABLES, *ARGUMENTS, *names])}
    code = [(INPUT, 0, 0, 0)] * FIRST_ROW + [(WEIGHT, 0, 0, 1)] * len(names)
    numbers = [0.0] * FIRST_ROW + list(weights)

    def emit(operation: int, a: int = 0, b: int = 0, value: float = 0.0) -> int:
        code.append((operation, a, b, code[a][3] | code[b][3]))
        numbers.append(value)
        return len(code) - 1

    def visit(node: ast.expr) -> int:
        match node:
            case ast.Name(id=name):
                return rows[name]
            case ast.Constant(value=int() | float() as value):
                return emit(NUMBER, value=value)
            case ast.Call(func=ast.Name(id=name), args=[inner]):
                return emit(SQRT + FUNCTIONS.index(name), visit(inner))
            case ast.BinOp(base, ast.Pow(), ast.Constant(value=int(power))) if 1 <= power <= 8:
                product = factor = visit(base)
                for _ in range(power - 1):
                    product = emit(MUL, product, factor)
                return product
            case ast.BinOp(base, ast.Pow(), exponent):
                return emit(EXP, emit(MUL, emit(LOG, visit(base)), visit(exponent)))
            case ast.BinOp(left, operator, right):
                return emit(_BINARY[type(operator)], visit(left), visit(right))
        return emit(SUB, emit(NUMBER), visit(operands(node)[0]))

    result = visit(tree)
    if result != len(code) - 1:
        emit(ADD, result, emit(NUMBER))
    return Tape(np.array(code, np.int64), np.array(numbers, np.float64))
