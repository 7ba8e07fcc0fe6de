"""How far a symbol's ensemble has got, and how well it is doing."""

import msgspec


class Status(msgspec.Struct, frozen=True, kw_only=True):
    symbol: str
    time: int
    """Of the tick that set the spot, in nanoseconds since 1970. 0 before the first."""
    rank: int
    spot: float
    revision: int
    """Rises with each usable tick and each change of settings."""
    ready: bool
    steps: int
    """Days or rows learned, or minutes while an intraday stream has too few days."""
    steps_needed: int
    volatility: float
    """Of the next step, a year. In units of price in the arithmetic mode. 0 until ready."""
    ks: float
    ks_threshold: float
    complexity: float
    setpoint: float
    steps_per_year: float
    implied_yield: float
    suspect: bool
    """The latest tick is held until the next one confirms or refutes it."""
    counts: dict[str, int]
    """Ticks set aside or adjusted, by reason."""
    notices: list[str]
    arithmetic: bool = False
    log_score: float = 0.0
    growths: int = 0
    prunings: int = 0
    window_weights: dict[int, float] = {}
    pit_histogram: list[int] = []
