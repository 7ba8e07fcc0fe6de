"""Options in, estimates out."""

import math
import time
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

import msgspec
import numpy as np

from tickwise_pricer.contracts import Option, check_count
from tickwise_pricer.engine import CHUNK, Engine, relative_tolerance
from tickwise_pricer.estimates import Estimate
from tickwise_pricer.learned import Learned
from tickwise_pricer.market import Market
from tickwise_pricer.models import Paths
from tickwise_pricer.paths import PathModel
from tickwise_pricer.quotes.readings import Readings, optional
from tickwise_pricer.quotes.risk_neutral import RiskNeutral
from tickwise_pricer.schedule import Bump, date_count, trading_years
from tickwise_pricer.sensitivities import FOR_BAND, FOR_GREEKS, band, greeks
from tickwise_pricer.settings import Method
from tickwise_streamer.errors import InputError

if TYPE_CHECKING:
    from tickwise_learner.ensemble import Ensemble
    from tickwise_learner.forecast import Forecast

_GROUP = 48  # Options that share a maturity's work, and dates that share a simulation:
_BATCH = 1500  # together they bound the memory.
_MOST_DATES = 2_000_000  # Over all contracts.
_WORK = 4e9  # Contracts times dates times paths: a few seconds.
_FINEST = 1e-7  # Of the spot, because paths are in single precision.
_BOUNDARY_PATHS = 4096
_DUAL = Bump(foresight=True)


def price(
    options: Sequence[Option], model: "PathModel | Ensemble | Forecast", market: Market,
    **method: Any,
) -> list[Estimate]:  # fmt: skip
    """Estimate each option's value by least-squares Monte Carlo, on shared paths.

    ``method`` takes the fields of ``Method``, such as ``seed``, ``tolerance`` and ``greeks``.

    >>> from tickwise_pricer.models import BlackScholes
    >>> [put] = price([Option("put", 40, 1)], BlackScholes(0.2), Market(spot=36, rate=0.06))
    >>> round(put.price, 2)
    4.49
    """
    if isinstance(options, Option):
        raise InputError("Give a list of options, as in [put].")
    plain = {k: v.item() if isinstance(v, np.generic) else v for k, v in method.items()}
    try:
        settings = msgspec.convert(plain, Method)
    except msgspec.ValidationError as error:
        raise InputError(f"Bad setting: {error}.") from None
    return estimate(options, model, market, settings)


def estimate(
    options: Sequence[Option], model: "PathModel | Ensemble | Forecast", market: Market,
    method: Method,
) -> list[Estimate]:  # fmt: skip
    deadline = time.monotonic() + (method.seconds or math.inf)
    check_count(len(options))
    paths = _path_model(model, options, market, method)
    _check_request(options, paths, market, method)
    if not len(options):
        return []
    found = {i: _expired(o, market, method, paths) for i, o in enumerate(options) if not o.years}
    for batch in _batches(options, market, relative_tolerance(paths, market, method)):
        groups = [[options[index] for index in group] for group in batch]
        share = sum(map(len, batch)) / len(options)
        estimates = _estimates(groups, paths, market, method, _WORK * share, deadline)
        found.update(zip((index for group in batch for index in group), estimates, strict=True))
    ordered = [found[index] for index in range(len(options))]
    prices, premiums = np.array([(each.price, each.premium) for each in ordered]).reshape(-1, 2).T
    prices[:] = np.nan if paths.displacement else prices  # Price changes have no such volatility.
    vols = Readings(options, market, premiums).vols(prices, market.spot)
    yields = {years: market.zero_yield(years) for years in {option.years for option in options}}
    return [
        msgspec.structs.replace(each, implied_vol=vol, dividend_yield=yields[each.years])
        for each, vol in zip(ordered, optional(vols), strict=True)
    ]


def _path_model(model: Any, options: Sequence[Option], market: Market, method: Method) -> PathModel:
    physical = method.measure == "physical"
    if isinstance(model, PathModel):
        if physical:
            raise InputError("The physical measure needs a learned model, which has a drift.")
        if market.premium:
            raise InputError("A risk premium is for a learned model. Leave it out of the market.")
        return model
    if not hasattr(model, "status"):
        raise InputError("Give an Ensemble, a Forecast, BlackScholes, Heston, NGARCH or Paths.")
    forecast = model.forecast() if hasattr(model, "forecast") else model
    years = max(map(trading_years, options), default=0)
    if market.premium is None:
        return Learned(forecast, market.spot, years, physical)
    if physical or forecast.arithmetic:
        raise InputError("A risk premium needs log returns and the risk-neutral measure.")
    return RiskNeutral(forecast, market.spot, years, market.premium)


def _check_request(
    options: Sequence[Option], model: PathModel, market: Market, method: Method
) -> None:
    lowest = min([market.spot] + [option.strike for option in options])
    if lowest <= 0 and not model.displacement:
        raise InputError(
            f"A spot or strike is {lowest:g}. Give positive ones, or learn with --arithmetic."
        )
    finest = _FINEST * model.scale(market.spot)
    if method.tolerance and method.tolerance < finest:
        raise InputError(
            f"A tolerance of {method.tolerance:g} is out of reach. Give {finest:.2g} or more."
        )
    if isinstance(model, Paths) and not np.allclose(model.starts, market.spot, atol=0):
        raise InputError(f"Every path must start at the market's spot, {market.spot:g}.")


def _batches(options: Sequence[Option], market: Market, precision: float) -> list[list[list[int]]]:
    """The options' places, by simulation and then by maturity."""
    alike: dict[tuple[float, float, str, int], list[int]] = {}
    for index, option in enumerate(options):
        if option.years:
            key = (trading_years(option), option.years, option.style, option.exercise_dates or 0)
            alike.setdefault(key, []).append(index)
    batches: list[list[list[int]]] = []
    room = total = 0
    for _, indices in sorted(alike.items()):
        dates = date_count(options[indices[0]], market, precision)
        dates += 2 * (len(market.dividends) + len(market.events))
        total += dates * len(indices)
        for first in range(0, len(indices), _GROUP):
            if dates > room:
                batches.append([])
                room = _BATCH
            batches[-1].append(indices[first : first + _GROUP])
            room -= dates
    if total > _MOST_DATES:
        raise InputError(
            f"These contracts have {total:,} dates in all, and the limit is {_MOST_DATES:,}. "
            "Price fewer at a time."
        )
    return batches


def _estimates(
    groups: list[list[Option]], model: PathModel, market: Market, method: Method, work: float,
    deadline: float,
) -> Iterator[Estimate]:  # fmt: skip
    errors = model.volatility_error(np.array([trading_years(group[0]) for group in groups]))
    bumps = FOR_GREEKS if method.greeks else () if errors is None else FOR_BAND
    engine = Engine(groups, model, market, method, bumps + (_DUAL,) * method.upper_bound)
    values = engine.values(work, deadline)
    if method.boundary:
        sample = engine.sample(0, int(min(_BOUNDARY_PATHS, model.paths // CHUNK * CHUNK)))

    for index, (options, maturity) in enumerate(zip(groups, engine.maturities, strict=True)):
        value, unit, first = values[index], maturity.unit, options[0]
        payoffs = np.array([_payoff(option, market) for option in options])
        floor = payoffs * (first.style == "american")
        prices = np.where(value.exercise_now, payoffs, np.maximum(value.price * unit, floor))
        absent = np.full(len(options), None)
        low = high = upper = absent
        if errors is not None:
            fall, rise = band(maturity, value.changes[bumps[0]], errors[index])
            low, high = np.maximum(prices + fall, floor), prices + rise
        slopes = greeks(maturity, value) if method.greeks else [absent] * 6
        if method.upper_bound:
            upper = prices + value.changes[_DUAL] * unit
        boundaries = maturity.boundaries(sample) if method.boundary else absent
        columns = [prices, value.stderr * unit, low, high, *slopes, value.premium * unit]
        columns += [value.exercise_now, np.full(len(options), market.zero_rate(first.years))]
        columns += [value.paths, value.converged, upper]
        rows = zip(*(column.tolist() for column in columns), boundaries, strict=True)
        for option, row in zip(options, rows, strict=True):
            yield Estimate(option.right, option.style, float(option.strike), option.years, *row)


def _payoff(option: Option, market: Market) -> float:
    return max(0.0, float(option.sign * (market.spot - option.strike)))


def _expired(option: Option, market: Market, method: Method, model: PathModel) -> Estimate:
    payoff = _payoff(option, market)
    band = None if model.volatility_error(np.ones(1)) is None else payoff
    delta, zero = (float(option.sign * (payoff > 0)), 0.0) if method.greeks else (None, None)
    return Estimate(
        option.right, option.style, float(option.strike), 0.0, payoff, stderr=0.0, low=band,
        high=band, delta=delta, gamma=zero, vega=zero, rho=zero, psi=zero, theta=zero, premium=0.0,
        exercise_now=payoff > 0, rate=market.zero_rate(0), paths=0, converged=True,
        upper_bound=payoff if method.upper_bound else None,
        boundary=() if method.boundary else None,
    )  # fmt: skip
