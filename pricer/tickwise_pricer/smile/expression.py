"""Formulas as text: a parser that admits arithmetic alone, and printers. Nothing is executed."""

import ast
import math
import re
from collections.abc import Collection, Mapping

from tickwise_streamer.errors import InputError

VARIABLES = ("k", "t", "x")
FUNCTIONS = ("sqrt", "exp", "log", "atan", "tanh", "sin", "cos")
MAX_CHARACTERS, MAX_SIZE, MAX_DEPTH = 2000, 400, 100
_ALPHABET = re.compile(r"[a-z0-9_+\-*/^(). ]*")
_OPERATORS = ast.Add | ast.Sub | ast.Mult | ast.Div | ast.Pow


def _syntax(text: str) -> ast.expr:
    if len(text) > MAX_CHARACTERS:
        raise InputError(f"A formula may have {MAX_CHARACTERS} characters, not {len(text):,}.")
    refusal = InputError(f"{text[:60]!r} is not a formula. Write one like 0.2 + sqrt(x^2 + 1).")
    if not _ALPHABET.fullmatch(text) or re.search(r"\b\d[\d.]*([a-df-z_]|e[a-z])", text):
        raise refusal
    try:
        return ast.parse(text.strip().replace("^", "**"), mode="eval").body
    except (SyntaxError, RecursionError, MemoryError):
        raise refusal from None


def parse(text: str, names: Collection[str] = ()) -> ast.expr:
    """Read arithmetic on numbers, the variables and ``names``."""
    tree, known = _syntax(text), [*VARIABLES, *names]
    level = [tree]
    for _ in range(MAX_DEPTH):
        for node in level:
            if not _is_allowed(node, known):
                raise InputError(
                    f"{text[:60]!r} may hold only numbers, + - * / ^, the functions "
                    f"{', '.join(FUNCTIONS)}, and the names {', '.join(known)}."
                )
        level = [child for node in level for child in operands(node)]
    if level or size(tree) > MAX_SIZE:
        raise InputError(f"A formula may have {MAX_SIZE} symbols, nested {MAX_DEPTH} deep.")
    return tree


def _is_allowed(node: ast.expr, names: Collection[str]) -> bool:
    match node:
        case ast.Constant(value=int() | float() as value):
            return abs(value) < 1e300
        case ast.Name(id=name):
            return name in names
        case ast.Call(func=ast.Name(id=name), args=[_], keywords=[]):
            return name in FUNCTIONS
        case ast.BinOp(op=operator):
            return isinstance(operator, _OPERATORS)
    return isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.USub)


def operands(node: ast.expr) -> list[ast.expr]:
    if isinstance(node, ast.Call):
        return node.args
    return [child for child in ast.iter_child_nodes(node) if isinstance(child, ast.expr)]


def size(node: ast.expr) -> int:
    """How many numbers, variables, operators and functions are written."""
    return 1 + sum(map(size, operands(node)))


def substitute(node: ast.expr, values: Mapping[str, ast.expr]) -> ast.expr:
    parts = [substitute(child, values) for child in operands(node)]
    match node:
        case ast.Name(id=name):
            return values.get(name, node)
        case ast.BinOp(op=operator):
            return ast.BinOp(parts[0], operator, parts[1])
        case ast.UnaryOp(op=sign):
            return ast.UnaryOp(sign, parts[0])
        case ast.Call(func=function):
            return ast.Call(function, parts, [])
    return node


def number(value: float, digits: int) -> ast.expr:
    magnitude = ast.Constant(float(f"{abs(value):.{digits}g}"))
    return ast.UnaryOp(ast.USub(), magnitude) if math.copysign(1, value) < 0 else magnitude


def as_text(node: ast.expr) -> str:
    return _fold_signs(re.sub(r" ([*/^]) ", r"\1", ast.unparse(node).replace("**", "^")))


def as_latex(node: ast.expr) -> str:
    return _fold_signs(_latex(node))


def _fold_signs(text: str) -> str:
    return text.replace("--", "").replace("+ -", "- ").replace("- -", "+ ")


def _latex(node: ast.expr) -> str:
    match node:
        case ast.Call(func=ast.Name(id="sqrt"), args=[inner]):
            return rf"\sqrt{{{_latex(inner)}}}"
        case ast.Call(func=ast.Name(id=name), args=[inner]):
            return "\\" + {"atan": "arctan", "log": "ln"}.get(name, name) + _bracketed(inner)
        case ast.UnaryOp(operand=inner):
            return "-" + _factor(inner)
        case ast.BinOp(left, ast.Add(), right):
            return f"{_latex(left)} + {_latex(right)}"
        case ast.BinOp(left, ast.Sub(), right):
            return f"{_latex(left)} - {_factor(right)}"
        case ast.BinOp(left, ast.Mult(), right):
            return rf"{_factor(left)} \cdot {_factor(right)}"
        case ast.BinOp(left, ast.Div(), right):
            return rf"\frac{{{_latex(left)}}}{{{_latex(right)}}}"
        case ast.BinOp(left, ast.Pow(), right):
            base = _latex(left) if isinstance(left, ast.Name) else _bracketed(left)
            return f"{base}^{{{_latex(right)}}}"
    return re.sub(r"e\+?(-?)0*(\d+)", r" \\cdot 10^{\1\2}", ast.unparse(node))


def _factor(node: ast.expr) -> str:
    is_sum = isinstance(node, ast.BinOp) and isinstance(node.op, ast.Add | ast.Sub)
    return _bracketed(node) if is_sum else _latex(node)


def _bracketed(node: ast.expr) -> str:
    return rf"\left({_latex(node)}\right)"
