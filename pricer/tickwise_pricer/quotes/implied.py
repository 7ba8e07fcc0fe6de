"""Implied volatility of European and American prices, in bulk."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from tickwise_pricer.arrays import Doubles, Singles
from tickwise_pricer.quotes.american import american_deviation, american_value, workspace
from tickwise_pricer.quotes.european import implied_deviation, put_value
from tickwise_streamer.errors import InputError
from tickwise_streamer.jit import exact_kernel

REASONS = (
    "",
    "an input is missing or out of range",
    "the option has expired",
    "the price is below the option's value with no volatility",
    "the price holds no time value",
    "the price is above the option's value at any volatility",
    "a negative rate and yield give the option two exercise boundaries",
)
_FOUND, _INVALID, _EXPIRED, _TOO_LOW, _NO_TIME_VALUE, _TOO_HIGH, _TWO_BOUNDARIES = range(7)
_ROUNDING = 4e-16
# Rates and yields times years. Beyond these, the American's integrals lose their digits.
_MOST_CARRY, _LEAST_PAYOUT = 20, -5


class Implied(NamedTuple):
    vol: Doubles
    """NaN where there is none."""
    code: NDArray[np.uint8]
    """Indexes ``REASONS``."""

    @property
    def reason(self) -> NDArray[np.str_]:
        """Why there is no volatility, or empty text."""
        return np.asarray(np.array(REASONS)[self.code])


def implied_vol(
    price: ArrayLike,
    right: ArrayLike,
    strike: ArrayLike,
    years: ArrayLike,
    spot: ArrayLike,
    rate: ArrayLike = 0.0,
    dividend_yield: ArrayLike = 0.0,
    american: ArrayLike = False,
) -> Implied:
    """The Black-Scholes volatility that gives each price. Arguments broadcast.

    ``right`` is "call" or "put", or else 1 or -1.

    >>> implied_vol(4.4867, "put", 40, 1, spot=36, rate=0.06, american=True).vol.round(4).item()
    0.2
    """
    inputs = _stacked(price, right, strike, years, spot, rate, dividend_yield, american)
    result = Implied(np.full(inputs.shape[1:], np.nan), np.empty(inputs.shape[1:], np.uint8))
    _invert(inputs.reshape(8, -1), workspace(), result.vol.reshape(-1), result.code.reshape(-1))
    return result


def value_at(
    vol: ArrayLike,
    right: ArrayLike,
    strike: ArrayLike,
    years: ArrayLike,
    spot: ArrayLike,
    rate: ArrayLike = 0.0,
    dividend_yield: ArrayLike = 0.0,
    american: ArrayLike = False,
) -> Doubles:
    """The reverse of ``implied_vol``."""
    inputs = _stacked(vol, right, strike, years, spot, rate, dividend_yield, american)
    values = np.full(inputs.shape[1:], np.nan)
    _value(inputs.reshape(8, -1), workspace(), values.reshape(-1))
    return values


def _stacked(first: ArrayLike, right: ArrayLike, *others: ArrayLike) -> Doubles:
    try:
        sign = np.asarray(right)
        if sign.dtype.kind in "OU":
            sign = (sign == "call") * 1 - (sign == "put")
        return np.array(np.broadcast_arrays(first, sign, *others), np.float64)
    except (ValueError, TypeError, OverflowError) as error:
        raise InputError(f"Give numbers, or arrays of one length: {error}.") from None


@exact_kernel
def _as_put(inputs: Doubles, i: int) -> tuple[float, float, float, float, bool]:
    """Spot, strike, interest and payout; and whether early exercise can pay."""
    strike, years, spot = inputs[2, i], inputs[3, i], inputs[4, i]
    interest, payout = inputs[5, i] * years, inputs[6, i] * years
    if inputs[1, i] > 0:  # A call is a put on the strike, struck at the spot.
        spot, strike, interest, payout = strike, spot, payout, interest
    return spot, strike, interest, payout, inputs[7, i] != 0 and (interest > 0 or payout < interest)


@exact_kernel
def _value(inputs: Doubles, work: Singles, values: Doubles) -> None:
    for i in range(len(values)):
        spot, strike, interest, payout, is_early = _as_put(inputs, i)
        deviation = inputs[0, i] * math.sqrt(inputs[3, i])
        if deviation > 0 and not is_early:
            forward = spot / strike * math.exp(interest - payout)
            values[i] = strike * math.exp(-interest) * put_value(forward, deviation)
        elif deviation > 0 and interest >= 0 and payout >= _LEAST_PAYOUT:
            values[i] = strike * american_value(work, spot / strike, interest, payout, deviation)


@exact_kernel
def _invert(inputs: Doubles, work: Singles, vols: Doubles, codes: NDArray[np.uint8]) -> None:
    for i in range(len(vols)):
        price, sign, years = inputs[0, i], inputs[1, i], inputs[3, i]
        spot, strike, interest, payout, is_early = _as_put(inputs, i)
        is_option = math.isfinite(price + strike + spot) and strike > 0 and spot > 0
        is_steep = is_early and payout < _LEAST_PAYOUT
        in_range = abs(interest) + abs(payout) <= _MOST_CARRY and not is_steep
        if not (is_option and in_range and abs(sign) == 1):
            codes[i] = _INVALID
            continue
        cash, stock = strike * math.exp(-interest), spot * math.exp(-payout)
        floor, ceiling = cash - stock if cash > stock else 0.0, cash
        if is_early:
            best = math.log(payout * spot / (interest * strike)) / (payout - interest)
            best = best if 0 < best < 1 else 0.0  # When to exercise, if nothing is uncertain.
            value = strike * math.exp(-interest * best) - spot * math.exp(-payout * best)
            floor = value if value > floor else floor
            floor, ceiling = strike - spot if strike - spot > floor else floor, strike
        noise = _ROUNDING * strike if floor > 0 else 1e-300 * strike
        codes[i] = _FOUND
        if years <= 0:
            codes[i] = _EXPIRED
        elif price <= floor + noise:
            codes[i] = _TOO_LOW if price < floor - noise else _NO_TIME_VALUE
        elif price >= ceiling * (1 - _ROUNDING):
            codes[i] = _TOO_HIGH
        elif not is_early:
            vols[i] = implied_deviation(price - floor, stock, cash) / math.sqrt(years)
        elif interest < 0:
            codes[i] = _TWO_BOUNDARIES
        else:
            terms = price / strike, floor / strike, spot / strike, interest, payout
            vols[i] = american_deviation(work, *terms) / math.sqrt(years)
