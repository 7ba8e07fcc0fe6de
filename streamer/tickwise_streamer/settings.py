"""How a source is read. Every default is to work it out from the source."""

from typing import Annotated, Literal

from msgspec import Meta, Struct


class SourceSettings(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    symbol: Annotated[
        str | None,
        Meta(description="Symbols to take from a table, as A,B, or the name for a lone series."),
    ] = None
    time_column: Annotated[
        str | None,
        Meta(description="Column of times, by name or number from 1; DATE+CLOCK; or none."),
    ] = None
    price_column: Annotated[
        str | None, Meta(description="Column of traded prices, or BID+ASK for their mid.")
    ] = None
    adjusted_column: Annotated[
        str | None, Meta(description="Column of adjusted prices, for the returns; or none.")
    ] = None
    symbol_column: Annotated[str | None, Meta(description="Column of symbols; or none.")] = None
    date_format: Annotated[
        str | None, Meta(description="Layout of the dates, such as %d/%m/%Y.")
    ] = None
    timezone: Annotated[
        str | None,
        Meta(description="Zone of times that name none, such as America/New_York or -05:00."),
    ] = None
    calendar: Annotated[
        str | None, Meta(description="Exchange calendar, such as XNYS, XLON or 24/7.")
    ] = None
    decimal: Annotated[
        Literal["point", "comma"] | None, Meta(description="Decimal mark of the numbers.")
    ] = None
    encoding: Annotated[str | None, Meta(description="Text encoding, such as cp1250.")] = None
    splits: Annotated[
        str | None,
        Meta(description="Table of splits (date, ratio, optional symbol); none denies them all."),
    ] = None
    feed_url: Annotated[
        str | None, Meta(description="WebSocket address to use in place of a feed's own.")
    ] = None

    @property
    def symbols(self) -> list[str]:
        return [name.strip() for name in (self.symbol or "").split(",") if name.strip()]
