"""All that a pricing needs besides its options."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from tickwise_pricer.contracts import Option
from tickwise_pricer.limits import MAX_PRICE
from tickwise_pricer.market import Market
from tickwise_pricer.models import Paths
from tickwise_pricer.paths import PathModel
from tickwise_pricer.settings import Method
from tickwise_streamer.errors import InputError

# Paths are in single precision, which limits these two.
_FINEST = 1e-7  # Tolerance, as a part of the spot.
_FURTHEST = 1e9  # Strike, in spots.
_MOST_CARRY = 10  # Rate times years. Beyond it, the value turns on moments between the dates.


class Problem(NamedTuple):
    model: PathModel
    market: Market
    method: Method

    @property
    def scale(self) -> float:
        """The size of prices."""
        return self.model.scale(self.market.spot)

    @property
    def unit(self) -> float:
        """The price that paths start from, and that the kernels take as 1."""
        return self.market.spot + self.model.displacement

    @property
    def precision(self) -> float:
        """The tolerance, as a part of ``scale``."""
        return self.method.tolerance / self.scale if self.method.tolerance else self.model.precision

    def check(self, options: Sequence[Option]) -> None:
        """Refuse what the engine could not price rightly."""
        model, market, method = self
        strikes = [option.strike for option in options]
        if (lowest := min([market.spot, *strikes])) < 1 / MAX_PRICE and not model.displacement:
            raise InputError(
                f"A spot or strike is {lowest:g}. Give positive ones, or learn with --arithmetic."
            )
        if (highest := max(strikes, default=0)) > _FURTHEST * self.unit:
            raise InputError(
                f"A strike is {highest:g} and the spot {market.spot:g}. Give both in one unit."
            )
        years = max((option.years for option in options), default=0)
        rate = max(market.zero_rate(years), market.zero_yield(years), key=abs)
        if abs(rate) * years > _MOST_CARRY:
            raise InputError(
                f"A rate or yield of {rate:g} for {years:g} years is out of reach. "
                f"Keep their product within ±{_MOST_CARRY}."
            )
        finest = _FINEST * self.scale
        if method.tolerance and method.tolerance < finest:
            raise InputError(
                f"A tolerance of {method.tolerance:g} is out of reach. Give {finest:.2g} or more."
            )
        if isinstance(model, Paths) and not np.allclose(model.starts, market.spot, atol=0):
            raise InputError(f"Every path must start at the market's spot, {market.spot:g}.")
