"""What the market charges beyond what history shows, and how quotes compare with estimates."""

from msgspec import Struct, structs

from tickwise_pricer.limits import check_range

LARGEST = 6.0


class Premium(Struct, frozen=True, forbid_unknown_fields=True):
    """Each term adds to the log of the learned variance. All zeros leave the model as it is."""

    level: float = 0.0
    """At every horizon."""
    term: float = 0.0
    """Fades over months."""
    front: float = 0.0
    """Fades over a week or two."""
    skew: float = 0.0
    """Widens the variance's own swings and ties it to past falls: a deeper skew and smile."""
    front_skew: float = 0.0
    """Raises the variance for a day or two after a fall, and lowers it after a rise."""

    def __post_init__(self) -> None:
        for name, value in structs.asdict(self).items():
            check_range(f"The premium's {name}", value, -LARGEST, LARGEST)


class MarketFit(Struct, frozen=True):
    """How a symbol's latest quotes compare with its forecast. Gaps are in volatility."""

    time: int
    """Of the quotes, in nanoseconds since 1970."""
    quotes: int
    """Those near enough to the money to be fitted."""
    premium: Premium
    learned_gap: float
    """The quotes' mean volatility, less that of the learned model alone."""
    rmse: float
    """What is left with the premium."""
    smile: str | None = None
