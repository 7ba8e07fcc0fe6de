"""Which objectives exist, and how a weighted sum of them is written."""

import re
from collections.abc import Callable
from importlib.metadata import entry_points
from typing import Any

from tickwise_streamer.errors import InputError

Objective = Callable[[Any], float]

BUILT_IN = (
    *("likelihood", "prior", "ks", "anderson_darling", "lp", "aic", "aicc", "bic"),
    *("kullback_leibler", "total_variation", "chi_squared", "hellinger"),
)
_TERM = re.compile(r"\s*(?:((?:\d+\.?\d*|\.\d+)(?:e-?\d\d?)?)\s*\*\s*)?([^\W\d]\w*)\s*")
_added: dict[str, Objective] = {}


def objective(function: Objective) -> Objective:
    """Add ``function(fit) -> loss`` under its own name. numba must be able to compile it."""
    if function.__name__ in BUILT_IN:
        raise InputError(f"{function.__name__} is a built-in objective. Choose another name.")
    _added[function.__name__] = function
    return function


def added_objective(name: str) -> Objective:
    if name not in _added:
        for installed in entry_points(group="tickwise.objectives", name=name):
            _added[name] = installed.load()
    if name not in _added:
        raise InputError(f"Unknown objective {name!r}. Choose from {', '.join(BUILT_IN)}.")
    return _added[name]


def parse_objective(text: str) -> dict[str, float]:
    """Return the weight of each term.

    >>> parse_objective("likelihood + 0.5*ks")
    {'likelihood': 1.0, 'ks': 0.5}
    """
    weights: dict[str, float] = {}
    for term in text.split("+"):
        if not (match := _TERM.fullmatch(term)):
            raise InputError(f"Cannot read the objective {text!r}. Write a sum: bic + 0.5*ks.")
        weight, name = match.groups("1")
        if name not in BUILT_IN:
            added_objective(name)
        weights[name] = weights.get(name, 0) + float(weight)
    return weights
