"""A learned forecast as a path model."""

import math
from typing import TYPE_CHECKING

import numpy as np

from tickwise_learner.forecast import Forecast
from tickwise_learner.paths import PATH_BLOCK
from tickwise_learner.vector_math import f32
from tickwise_pricer.arrays import Doubles, Singles
from tickwise_pricer.draws import Draws
from tickwise_pricer.paths import PathModel, Sample
from tickwise_streamer.errors import InputError

if TYPE_CHECKING:
    from tickwise_learner.ensemble import Ensemble

_USUAL_VOLATILITY = 0.3
_FAR = 150  # Deviations. This far from zero, a lognormal price is as good as normal.


def forecast_of(model: "Ensemble | Forecast") -> Forecast:
    if isinstance(model, Forecast):
        return model
    if not hasattr(model, "forecast"):
        raise InputError(
            f"The model is a {type(model).__name__}. Give an Ensemble or its forecast, or to "
            "price on known parameters, BlackScholes, Heston, NGARCH or Paths."
        )
    return model.forecast()


def swing(forecast: Forecast, spot: float) -> float:
    """The deviation of the price over a year, at today's volatility."""
    return forecast.status.volatility * (1 if forecast.arithmetic else spot)


class Learned(PathModel):
    """``years`` is the furthest horizon that will be simulated."""

    continuous = False
    precision = 3.5e-5
    chain_precision = 4.3e-5  # Fat tails make it dear to chase the few noisiest contracts.
    greek_paths = 1024

    def __init__(self, forecast: Forecast, spot: float, years: float, physical: bool) -> None:
        self._forecast, self._physical = forecast, physical
        self.step_years = min(forecast.step_years, 1 / 52)  # Exercise needs dates between months.
        self.roughness = min(1 + 8 * forecast.model.wander, 4)
        if physical:
            self.hedging = (0.0, 1.0)
        self._swing = swing(forecast, spot)
        if forecast.arithmetic:
            deviation = self._swing * math.sqrt(max(years, 1e-4))
            self._level = max(_FAR * deviation, 1e-3 * abs(spot), 1e-12)
            self.displacement = self._level - spot

    def scale(self, spot: float) -> float:
        """A wild asset gets a wider tolerance, so that it costs no more than a usual one."""
        return max(abs(spot), self._swing / _USUAL_VOLATILITY, 1e-12)

    def volatility_error(self, years: Doubles) -> Doubles:
        return self._forecast.volatility_error(years)

    def simulate(self, lengths: Doubles, normals: Singles, draws: Draws) -> Sample:
        drivers = normals[: len(lengths)], draws.uniforms(len(lengths))
        paths = self._forecast.simulate(
            lengths, *drivers, self._physical, draws.first // PATH_BLOCK
        )
        growth, shock, variance, outlook, news = paths
        if self._forecast.arithmetic:
            level = f32(self._level)
            growth = np.log1p(np.maximum(growth / level, f32(-0.99)))
            variance, outlook, news = variance / level**2, outlook / level**2, news / level**2
        return Sample(lengths, normals, growth, shock, variance, outlook, news)
