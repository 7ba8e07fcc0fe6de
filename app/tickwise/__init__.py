"""American option estimates, learned from ticks."""

from importlib import import_module
from typing import Any

# Imported on first use, so that the command line starts without numpy and numba.
_HOMES = {
    "BlackScholes": "tickwise_pricer.models",
    "Ensemble": "tickwise_learner.ensemble",
    "Estimate": "tickwise_pricer.estimates",
    "Heston": "tickwise_pricer.models",
    "InputError": "tickwise_streamer.errors",
    "implied_vol": "tickwise_pricer.quotes.implied",
    "compare": "tickwise_pricer.quotes.comparison",
    "Premium": "tickwise_pricer.premium",
    "read_quotes": "tickwise_pricer.quotes.reading",
    "Market": "tickwise_pricer.market",
    "NGARCH": "tickwise_pricer.models",
    "Option": "tickwise_pricer.contracts",
    "Paths": "tickwise_pricer.models",
    "objective": "tickwise_learner.objective_names",
    "price": "tickwise_pricer.pricing",
    "read_ticks": "tickwise_streamer.sources",
    "subscribe": "tickwise.service.subscription",
}

__all__ = sorted(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'tickwise' has no attribute {name!r}")
    value = globals()[name] = getattr(import_module(_HOMES[name]), name)
    return value


def __dir__() -> list[str]:
    return __all__
