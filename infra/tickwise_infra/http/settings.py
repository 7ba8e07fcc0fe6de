"""Where a process listens, and who may ask."""

from typing import Annotated

from msgspec import Meta, Struct


class HttpSettings(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    host: Annotated[
        str, Meta(description="The address to listen on. Any but loopback needs a token.")
    ] = "127.0.0.1"
    port: Annotated[
        Annotated[int, Meta(ge=0, le=65_535)] | None,
        Meta(description="The port for HTTP. By default the usual one or, if it is taken, any."),
    ] = None
    token: Annotated[
        Annotated[str, Meta(pattern=r"^[!-~]+$")] | None,
        Meta(description="Requests must carry this bearer token. Best given as TICKWISE_TOKEN."),
    ] = None
