"""A check for arbitrage that shares nothing with the search: NumPy, prices and another grid."""

import numpy as np
from scipy.special import log_ndtr

from tickwise_pricer.smile import expression


def numpy_vol(formula):
    names = [f"w{i + 1}" for i in range(len(formula.weights))]
    functions = {name: getattr(np, name) for name in expression.FUNCTIONS}
    operators = {"Add": np.add, "Sub": np.subtract, "Mult": np.multiply, "Div": np.divide}

    def value(node, scope):
        parts = [value(child, scope) for child in expression.operands(node)]
        if hasattr(node, "func"):
            return functions[node.func.id](*parts)
        if hasattr(node, "op"):
            name = type(node.op).__name__
            return {**operators, "Pow": np.power, "USub": np.negative}[name](*parts)
        return scope[node.id] if hasattr(node, "id") else float(node.value)

    def vol(t, k):
        scope = dict(zip(names, formula.weights, strict=True), k=k, t=t, x=k / np.sqrt(t))
        return value(expression.parse(formula.expression, names), scope) + 0 * k

    return vol


def faults(formula, surface, times=300, strikes=701):
    """The kinds of fault over each expiry's quoted strikes, and between expiries."""
    vol, expiries = numpy_vol(formula), np.unique(surface.t)
    t = np.union1d(expiries, np.geomspace(expiries[0], expiries[-1], times))
    ends = np.array([np.quantile(surface.k[surface.t == each], [0, 1]) for each in expiries])
    low, high = (np.interp(t, expiries, end) for end in ends.T)
    k, t = np.linspace(low - 1e-4, high + 1e-4, strikes).T, t[:, None]
    with np.errstate(all="ignore"):
        here, later = vol(t, k), vol(t * 1.0001, k)
    if not (np.isfinite(here) & (here > 0)).all():
        return {"not positive"}
    found = {"calendar"} if (later**2 * 1.0001 < here**2)[:-1].any() else set()
    for sign in 1, -1:  # Calls above the forward and puts below it, in logs for the far wings.
        deviation = here * np.sqrt(t)
        d1 = -k / deviation + deviation / 2
        asset, cash = log_ndtr(sign * d1), k + log_ndtr(sign * (d1 - deviation))
        with np.errstate(all="ignore"):
            price = np.maximum(asset, cash) + np.log(-np.expm1(-np.abs(asset - cash)))
            left, right = (np.exp(side - price[:, 1:-1]) for side in (price[:, :-2], price[:, 2:]))
        gaps, is_outside = np.diff(np.exp(k)), sign * k[:, 1:-1] >= 0
        below, above = (1 - left) / gaps[:, :-1], (right - 1) / gaps[:, 1:]
        found |= {"butterfly"} if (above < below)[is_outside].any() else set()
        found |= {"spread"} if (sign * above > 0)[is_outside].any() else set()
    return found
