"""All that a pricing needs besides its options."""

from typing import NamedTuple

from tickwise_pricer.market import Market
from tickwise_pricer.paths import PathModel
from tickwise_pricer.settings import Method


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
