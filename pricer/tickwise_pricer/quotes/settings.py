"""What a chain's file may leave unsaid."""

from typing import Annotated, Literal

from msgspec import Meta, Struct


class QuoteSettings(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    quote_time: Annotated[
        str | None, Meta(description="The date or time of the quotes. By default, the file's.")
    ] = None
    quote_spot: Annotated[
        float | None,
        Meta(description="The spot at that time. By default, what put-call parity gives."),
    ] = None
    style: Annotated[
        Literal["american", "european"] | None,
        Meta(description="Of the quoted options. By default American, but for known indices."),
    ] = None
