"""Options in, estimates out."""

import math
import time
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import chain, repeat
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
from msgspec import structs

from tickwise_pricer.batches import Batch, batches
from tickwise_pricer.contracts import Option
from tickwise_pricer.dates import Bump
from tickwise_pricer.engine import CHUNK, Budget, Engine
from tickwise_pricer.estimates import GREEKS, Estimate, from_columns
from tickwise_pricer.learned import Learned, forecast_of
from tickwise_pricer.limits import check_count
from tickwise_pricer.market import Market
from tickwise_pricer.paths import PathModel
from tickwise_pricer.problem import Problem
from tickwise_pricer.quotes.readings import Readings, optional
from tickwise_pricer.quotes.risk_neutral import RiskNeutral
from tickwise_pricer.sensitivities import FOR_BAND, FOR_GREEKS, band, greeks
from tickwise_pricer.settings import Method, from_keywords
from tickwise_pricer.threads import cores, spread
from tickwise_streamer.errors import InputError

if TYPE_CHECKING:
    from tickwise_learner.ensemble import Ensemble
    from tickwise_learner.forecast import Forecast

Model: TypeAlias = "PathModel | Ensemble | Forecast"

_WORK = 4e9  # Contracts times dates times paths: a few seconds.
_BOUNDARY_PATHS = 4096
_DUAL = Bump(foresight=True)


def price(options: Sequence[Option], model: Model, market: Market, **method: Any) -> list[Estimate]:
    """Estimate each option's value by least-squares Monte Carlo, on shared paths.

    ``method`` takes the fields of ``Method``, such as ``seed``, ``tolerance`` and ``greeks``.

    >>> from tickwise_pricer.models import BlackScholes
    >>> [put] = price([Option("put", 40, 1)], BlackScholes(0.2), Market(spot=36, rate=0.06))
    >>> round(put.price, 2)
    4.49
    """
    return estimate(options, model, market, from_keywords(Method, method))


def estimate(
    options: Sequence[Option], model: Model, market: Market, method: Method
) -> list[Estimate]:
    problem = pose(options, model, market, method)
    estimates = solve(options, problem)
    if problem.model.displacement or not estimates:  # Price changes have no such volatility.
        return estimates
    prices, premiums = np.array([(each.price, each.premium) for each in estimates]).T
    vols = optional(Readings(options, market, premiums).vols(prices, market.spot))
    return [
        structs.replace(each, implied_vol=vol) for each, vol in zip(estimates, vols, strict=True)
    ]


def pose(options: Sequence[Option], model: Model, market: Market, method: Method) -> Problem:
    """Refuse what cannot be priced."""
    if not isinstance(options, Collection) or not all(isinstance(o, Option) for o in options):
        raise InputError("Give a list of options, as in [put].")
    if not isinstance(market, Market):
        raise InputError("Give a Market, as in Market(spot=36, rate=0.06).")
    check_count(len(options))
    problem = Problem(_path_model(model, options, market, method), market, method)
    problem.check(options)
    return problem


def solve(options: Sequence[Option], problem: Problem) -> list[Estimate]:
    """The estimates, but for their implied volatilities."""
    seconds = problem.method.seconds or math.inf
    deadline = time.monotonic() + seconds
    # Other models' batches are long simulations, too large to hold several of at once.
    threads = (problem.method.threads or cores()) if problem.model.continuous else 1

    def run(batch: Batch) -> dict[int, Estimate]:
        share = sum(map(len, batch)) / len(options)
        budget = Budget(_WORK * share, min(deadline, time.monotonic() + seconds * share * threads))
        groups = [[options[place] for place in group] for group in batch]
        return dict(zip(chain(*batch), _estimates(groups, problem, budget), strict=True))

    found: dict[int, Estimate] = {}
    for part in spread(run, batches(options, problem), threads):
        found |= part
    return [found.get(place) or _expired(option, problem) for place, option in enumerate(options)]


def _path_model(
    model: Model, options: Sequence[Option], market: Market, method: Method
) -> PathModel:
    physical = method.measure == "physical"
    if isinstance(model, PathModel):
        if physical:
            raise InputError("The physical measure needs a learned model, which has a drift.")
        if market.premium:
            raise InputError("A risk premium is for a learned model. Leave it out of the market.")
        return model
    forecast = forecast_of(model)
    years = max((option.volatile_years for option in options), default=0)
    if market.premium is None:
        return Learned(forecast, market.spot, years, physical)
    if physical or forecast.arithmetic:
        raise InputError("A risk premium needs log returns and the risk-neutral measure.")
    return RiskNeutral(forecast, market.spot, years, market.premium)


def _estimates(groups: list[list[Option]], problem: Problem, budget: Budget) -> Iterator[Estimate]:
    (model, market, method), unit = problem, problem.unit
    errors = model.volatility_error(np.array([group[0].volatile_years for group in groups]))
    bumps = FOR_GREEKS if method.greeks else () if errors is None else FOR_BAND
    engine = Engine(groups, problem, bumps + (_DUAL,) * method.upper_bound)
    values = engine.values(budget)
    if method.boundary:
        sample = engine.sample(0, int(min(_BOUNDARY_PATHS, model.paths // CHUNK * CHUNK)))

    for place, options in enumerate(groups):
        maturity, value = engine.maturities[place], values[place]
        payoffs = np.array([option.payoff(market.spot) for option in options])
        floor = payoffs * (options[0].style == "american")
        held = np.maximum(np.minimum(value.price, maturity.ceilings) * unit, floor)
        prices = np.where(value.exercise_now, payoffs, held)
        found = {
            "price": prices,
            "stderr": value.stderr * unit,
            "premium": value.premium * unit,
            "exercise_now": value.exercise_now,
            "paths": value.paths,
            "converged": value.converged,
        }
        if errors is not None:
            fall, rise = band(maturity, value.changes[bumps[0]], errors[place])
            found |= {"low": np.maximum(prices + fall, floor), "high": prices + rise}
        if method.greeks:
            found |= greeks(maturity, value)
        if method.upper_bound:
            found["upper_bound"] = prices + value.changes[_DUAL] * unit
        columns = _terms(options, market) | {name: each.tolist() for name, each in found.items()}
        if method.boundary:
            columns["boundary"] = maturity.boundaries(sample)
        yield from from_columns(columns)


def _expired(option: Option, problem: Problem) -> Estimate:
    model, market, method = problem
    payoff = option.payoff(market.spot)
    found: dict[str, Any] = {"price": payoff, "stderr": 0.0, "premium": 0.0}
    found |= {"exercise_now": payoff > 0, "paths": 0, "converged": True}
    if isinstance(model, Learned):
        found |= {"low": payoff, "high": payoff}
    if method.greeks:
        found |= dict.fromkeys(GREEKS, 0.0) | {"delta": float(option.sign * (payoff > 0))}
    if method.upper_bound:
        found["upper_bound"] = payoff
    if method.boundary:
        found["boundary"] = ()
    return from_columns(_terms([option], market) | {name: [each] for name, each in found.items()})[
        0
    ]


def _terms(options: list[Option], market: Market) -> dict[str, Iterable[Any]]:
    """The columns that repeat what was asked, for options of one maturity."""
    first = options[0]
    return {
        "right": [option.right for option in options],
        "strike": [float(option.strike) for option in options],
        "style": repeat(first.style),
        "years": repeat(float(first.years)),
        "rate": repeat(market.zero_rate(first.years)),
        "dividend_yield": repeat(market.zero_yield(first.years)),
    }
