"""Keeps out strangers, and the pages of other sites in the user's own browser."""

import hmac
import ipaddress
import re
from collections.abc import Collection

from starlette.datastructures import Headers
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from tickwise_infra.http.endpoints import Refusal

_HOST = re.compile(r"(?:\[([0-9a-f:]+)\]|([a-z0-9.]+))(?::\d+)?")
_HEADERS = [
    (b"cache-control", b"no-store"),
    (b"content-security-policy", b"default-src 'self'; base-uri 'none'; frame-ancestors 'none'"),
    (b"cross-origin-resource-policy", b"same-origin"),
    (b"x-content-type-options", b"nosniff"),
]


def is_loopback(name: str) -> bool:
    try:
        return ipaddress.ip_address(name).is_loopback
    except ValueError:
        return name == "localhost"


class Guard:
    """The ``public`` paths hold no data. They need no token, and other sites may link to them."""

    def __init__(self, app: ASGIApp, token: str | None, public: Collection[str]) -> None:
        self._app, self._token, self._public = app, token, public

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_guarded(message: Message) -> None:
            if message["type"] == "http.response.start":
                message["headers"] = [*message["headers"], *_HEADERS]
            await send(message)

        refusal = self._refusal(Headers(scope=scope), scope["path"] in self._public)
        await (refusal.response() if refusal else self._app)(scope, receive, send_guarded)

    def _refusal(self, headers: Headers, public: bool) -> Refusal | None:
        host = headers.get("host", "").lower()
        # Another site can point its own name at this address, but cannot know the token.
        named = _HOST.fullmatch(host)
        if not (self._token or (named and is_loopback(named[1] or named[2]))):
            return Refusal(403, "This Host is not loopback. Ask for 127.0.0.1, or set a token.")
        if public:
            return None
        own_origin = headers.get("origin") in (None, f"http://{host}", f"https://{host}")
        if not own_origin or headers.get("sec-fetch-site") in ("cross-site", "same-site"):
            return Refusal(403, "Pages from other origins may not use this API.")
        scheme, _, given = headers.get("authorization", "").partition(" ")
        if self._token and not (
            scheme.lower() == "bearer" and hmac.compare_digest(given.encode(), self._token.encode())
        ):
            return Refusal(401, "Send the token, as in: Authorization: Bearer TOKEN")
        return None
