"""What a backtest's scores say: gains over peers, and value-at-risk coverage."""

from importlib.util import find_spec
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import stats

from tickwise.report import garch
from tickwise_learner.mixture import Doubles
from tickwise_learner.steps import STEPS_NEEDED

MOST_GARCH_RETURNS = 25_000
"""Each refit takes all the past, so the peer's cost grows with the square of the length."""
LEVELS = (0.01, 0.025, 0.05, 0.95, 0.975, 0.99)


class Scorecard(NamedTuple):
    scores: NDArray[np.void]
    """Those after the warm-up, which is the same for all the models."""
    gains: dict[str, Doubles]
    """Log score minus each peer's, by return."""
    note: str


class Coverage(NamedTuple):
    level: float
    expected: float
    breaches: int
    p_value: float


def against_peers(scores: NDArray[np.void]) -> Scorecard:
    reason = _why_no_garch(scores)
    warm_up = min(STEPS_NEEDED, len(scores) // 2) if reason else garch.UNSCORED
    scored = scores[warm_up:]
    peers = {"EWMA": scored["ewma_log_density"]}
    if not reason:
        # GARCH's optimiser fails on returns that are not of about a percent.
        size = 100 * scores["log_return"][:warm_up].std()
        returns = scores["log_return"] / size
        peers["GJR-GARCH"] = garch.one_step(returns, garch.refits(returns))[0] - np.log(size)
    # A spike of density at zero would game the score of a point, though not of a tick's interval.
    counts = (scored["log_return"] != 0) | (scored["spread"] > 0)
    gains = {name: counts * (scored["log_density"] - peer) for name, peer in peers.items()}
    return Scorecard(scored, gains, f"The first {warm_up:,} returns are unscored. {reason}")


def coverage(pits: Doubles) -> list[Coverage]:
    rows = []
    for level in LEVELS:
        chance = min(level, 1 - level)
        breaches = int(np.sum(pits < level if level < 0.5 else pits > level))
        p_value = stats.binomtest(breaches, len(pits), chance).pvalue
        rows.append(Coverage(level, chance * len(pits), breaches, p_value))
    return rows


def _why_no_garch(scores: NDArray[np.void]) -> str:
    if scores["spread"].any():
        return "GJR-GARCH is left out, since it has no time-of-day pattern."
    if not garch.UNSCORED < len(scores) <= MOST_GARCH_RETURNS:
        return f"GJR-GARCH is compared on {garch.UNSCORED + 1:,} to {MOST_GARCH_RETURNS:,} returns."
    if not scores["log_return"][: garch.UNSCORED].any():
        return "GJR-GARCH cannot be fitted to a constant price."
    return "" if find_spec("arch") else "Install arch to compare with GJR-GARCH."
