"""What users' tables call the terms of a contract."""

RIGHTS = {text: right for right in ("put", "call") for text in (right, right[0], f"{right}s")}

_OTHERS = {
    "right": ("option type", "type", "put call", "call put", "cp flag", "cp"),
    "strike": ("strike price",),
    "expiry": ("expiration", "expiration date", "expiry date", "exdate"),
    "symbol": ("underlying", "ticker"),
    "style": ("exercise style",),
    "ex_date": ("ex dividend date", "date"),
    "amount": ("dividend", "dividends", "cash amount"),
    "date": ("time", "event date"),
    "vol": ("volatility",),
    "dividend_yield": ("yield",),
}


def aliases(name: str) -> tuple[str, ...]:
    """The name, and then the others that its column may have."""
    return name, *_OTHERS.get(name, ())
