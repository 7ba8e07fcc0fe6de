"""The learned model with a risk premium.

The premium multiplies each step's simple return by a factor known at the step's start. A return
with mean zero keeps that mean, so the discounted price stays a martingale.
"""

import numpy as np

from tickwise_learner.forecast import Forecast
from tickwise_learner.vector_math import clip, exp, f32, log
from tickwise_pricer.arrays import Doubles, Singles
from tickwise_pricer.draws import Draws
from tickwise_pricer.learned import Learned
from tickwise_pricer.paths import Sample
from tickwise_pricer.premium import Premium
from tickwise_streamer.jit import inlined, kernel

_TERM_YEARS, _FRONT_YEARS = 0.1, 0.02
_MEMORY_YEARS = (0.005, 0.5)  # Of recent falls, and of lasting ones.
_LEVERAGE = f32(0.35)  # Lets the skew term tilt the smile of a history that shows no skew.
_TYPICAL = 0.6  # Of the mean variance, which a few wild paths raise.
_LARGEST_SHOCK = f32(4)
# No step is stretched to where a fall could pass 100%: a deviation of 0.12, or half as much again.
_WIDEST, _ALWAYS_ALLOWED = f32(0.12), f32(1.5)


class RiskNeutral(Learned):
    # Wilder paths need more of them, and a fitted premium is far less exact than this anyway.
    precision, chain_precision = 2 * Learned.precision, 2 * Learned.chain_precision

    def __init__(self, forecast: Forecast, spot: float, years: float, premium: Premium) -> None:
        super().__init__(forecast, spot, years, physical=False)
        self._premium = premium
        self._expected: dict[bytes, Doubles] = {}

    def simulate(self, lengths: Doubles, normals: Singles, draws: Draws) -> Sample:
        steps = super().simulate(lengths, normals, draws)
        return self.charge(self._premium, steps, steps)

    def charge(self, premium: Premium, steps: Sample, out: Sample) -> Sample:
        """Write ``steps`` of the learned model alone into ``out``, with a premium."""
        lengths, ends = steps.lengths, np.cumsum(steps.lengths)
        if (key := lengths.tobytes()) not in self._expected:
            totals = self._forecast.volatility(ends) ** 2 * ends
            self._expected[key] = np.diff(totals, prepend=0) / lengths
        years = ends - lengths / 2
        levels = premium.level + premium.term / (1 + years / _TERM_YEARS)
        levels += premium.front / (1 + years / _FRONT_YEARS)
        _charge(
            steps, out, levels, self._expected[key], float(premium.skew), float(premium.front_skew)
        )
        return out


@inlined
def _excess(variance: f32, expected: f32) -> f32:
    """Half the log of their ratio, but bounded, so that no premium makes the variance explode."""
    return (variance - expected) / (variance + expected + f32(1e-30))


@kernel
def _charge(
    steps: Sample, out: Sample, levels: Doubles, expected: Doubles, skew: float, front_skew: float
) -> None:
    lengths, _, log_growth, shock, variance, outlook, _ = steps
    count = shock.shape[1]
    falls, slow, factors = np.zeros((2, count), f32), np.empty(count, f32), np.empty(count, f32)
    for t in range(len(lengths)):
        level, usual, length = f32(levels[t]), f32(_TYPICAL * expected[t]), f32(lengths[t])
        for i in range(count):
            now = variance[t, i]
            swing = _excess(now, usual) + _excess(outlook[t, i], usual) + _LEVERAGE * falls[1, i]
            lasting = level + f32(skew) * swing
            most = max(_WIDEST / np.sqrt(now * length), _ALWAYS_ALLOWED)
            factors[i] = min(exp(f32(0.5) * (lasting + f32(front_skew) * falls[0, i])), most)
            slow[i] = min(exp(lasting), most * most) * outlook[t, i]
        for row in range(2):  # Ornstein-Uhlenbeck processes, each with a deviation of a half.
            span = lengths[t] / _MEMORY_YEARS[row]
            decay, gain = f32(np.exp(-span)), f32((1 - np.exp(-span)) / np.sqrt(2 * span))
            for i in range(count):
                news = clip(shock[t, i], -_LARGEST_SHOCK, _LARGEST_SHOCK)
                falls[row, i] = decay * falls[row, i] - gain * news
        # The arrays may be the same. Loops that read one and write another would not vectorise.
        for i in range(count):
            out.outlook[t, i] = slow[i]
        for i in range(count):
            slow[i] = variance[t, i] * factors[i] * factors[i]
            factors[i] *= exp(log_growth[t, i]) - f32(1)
        for i in range(count):
            out.variance[t, i] = slow[i]
            out.log_growth[t, i] = log(max(f32(1) + factors[i], f32(1e-4)))
