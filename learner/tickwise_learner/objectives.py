"""Objectives: each turns a network's fit to a window into a loss, scaled like a sum of nats."""

import math
from functools import cache
from typing import Any

import numba
import numpy as np
from numba import types
from numba.extending import intrinsic
from numpy.typing import NDArray

from tickwise_learner.objective_names import BUILT_IN, Objective, added_objective, parse_objective
from tickwise_learner.vector_math import f32, log
from tickwise_streamer.errors import InputError
from tickwise_streamer.jit import callback, inner_kernel, kernel

BINS = 256
_DIVERGENCE_BINS = 16
FIT = np.dtype(
    [
        ("count", "f8"),
        ("log_likelihood", "f8"),
        ("error", "f8"),  # The sum of |target - forecast mean| ** error_power.
        ("parameters", "f8"),
        ("squared_weights", "f8"),  # In units of their prior deviations.
        ("histogram", "i4", (BINS,)),  # Of the probability integral transforms.
    ]
)
TERM = np.dtype([("address", "i8"), ("weight", "f8")])
_SIGNATURE = types.float64(numba.from_dtype(FIT))

Fit = Any
"""One record of ``FIT``."""


def likelihood(fit: Fit) -> float:
    return float(-fit.log_likelihood)


def prior(fit: Fit) -> float:
    return float(fit.squared_weights / 2)


def lp(fit: Fit) -> float:
    return float(fit.error)


def aic(fit: Fit) -> float:
    return float(2 * fit.parameters - 2 * fit.log_likelihood)


def aicc(fit: Fit) -> float:
    k = fit.parameters
    return float(2 * k - 2 * fit.log_likelihood + 2 * k * (k + 1) / max(fit.count - k - 1, 1))


def bic(fit: Fit) -> float:
    return float(fit.parameters * math.log(fit.count) - 2 * fit.log_likelihood)


def ks(fit: Fit) -> float:
    return float(fit.count * ks_distance(fit) ** 2)


def anderson_darling(fit: Fit) -> float:
    total, below = 0.0, 0
    for b in range(BINS):
        here, middle = fit.histogram[b], f32((b + 0.5) / BINS)
        ranks = (2 * below + here) / fit.count
        total += here * (ranks * log(middle) + (2 - ranks) * log(f32(1) - middle))
        below += here
    return float(-fit.count - total)


def kullback_leibler(fit: Fit) -> float:
    ratios = _density_ratios(fit)
    return float(fit.count * np.mean(ratios * np.log(np.maximum(ratios, 1e-300))))


def total_variation(fit: Fit) -> float:
    return float(fit.count * np.mean(np.abs(_density_ratios(fit) - 1)))


def chi_squared(fit: Fit) -> float:
    return float(fit.count * np.mean((_density_ratios(fit) - 1) ** 2))


def hellinger(fit: Fit) -> float:
    return float(fit.count * np.mean((np.sqrt(_density_ratios(fit)) - 1) ** 2))


@kernel
def _density_ratios(fit: Fit) -> NDArray[np.float64]:
    """The density of the transforms over the uniform one, in bins wide enough to hold several."""
    ratios = np.zeros(_DIVERGENCE_BINS)
    for b in range(BINS):
        ratios[b * _DIVERGENCE_BINS // BINS] += fit.histogram[b] * _DIVERGENCE_BINS / fit.count
    return ratios


@inner_kernel
def ks_distance(fit: Fit) -> float:
    """Kolmogorov's D at the histogram's edges."""
    count, excess, largest = np.int64(fit.count), 0, 0
    for b in range(BINS):
        excess += fit.histogram[b] * BINS - count
        largest = max(largest, abs(excess))
    return float(largest / (BINS * fit.count))


@inner_kernel
def weighted_loss(terms: NDArray[np.void], fit: Fit) -> float:
    total = 0.0
    for i in range(len(terms)):
        total += terms[i]["weight"] * _call(terms[i]["address"], fit)
    return total


def compile_objective(text: str) -> NDArray[np.void]:
    """Return the terms of a weighted sum, as ``weighted_loss`` takes them."""
    terms = [
        (_compiled(globals()[name] if name in BUILT_IN else added_objective(name)).address, weight)
        for name, weight in parse_objective(text).items()
    ]
    return np.array(terms, TERM)


@cache
def _compiled(function: Objective) -> Any:
    try:
        if function.__name__ not in BUILT_IN:
            typical = np.array([(BINS, -1.4 * BINS, BINS, 50, 50, np.ones(BINS))], FIT)
            if not math.isfinite(function(typical.view(np.recarray)[0])):
                raise ValueError("its loss is not a finite number")
        return callback(function, _SIGNATURE)
    except Exception as error:  # The user's own code can raise anything.
        cause = str(error).partition("\n")[0].rstrip(".")
        raise InputError(f"Cannot use the objective {function.__name__}: {cause}.") from error


@intrinsic  # type: ignore[untyped-decorator]
def _call(_context: Any, address: Any, fit: Any) -> Any:
    """Call an objective by its address, so that the kernels stay cached whatever users add."""

    def generate(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        pointer = context.get_function_pointer_type(types.ExternalFunctionPointer(_SIGNATURE, id))
        return builder.call(builder.inttoptr(arguments[0], pointer), arguments[1:])

    return types.float64(address, fit), generate
