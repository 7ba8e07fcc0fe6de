"""Endpoints with typed queries and bodies, and the OpenAPI description that follows from them."""

import asyncio
import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import msgspec
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.routing import Route

from tickwise_infra.errors import InfraError
from tickwise_infra.secrets import redact

JSON = "application/json"
MAX_BODY_BYTES = 1_000_000
MAX_WAITING = {"GET": 256, "POST": 16}


class Problem(msgspec.Struct):
    error: str


class Refusal(Exception):
    def __init__(self, status: int, text: str) -> None:
        super().__init__(text)
        self.status = status

    def response(self) -> Response:
        headers = {401: {"www-authenticate": "Bearer"}, 429: {"retry-after": "1"}}
        body = msgspec.json.encode(Problem(str(self)))
        return Response(body, self.status, headers.get(self.status), JSON)


@dataclass
class Endpoint:
    """The handler's docstring describes it, and its parameters say what it takes.

    These are ``query`` (a Struct), ``body`` (JSON of any type) and ``request``. A handler that
    is not a coroutine runs on a thread, one call at a time.
    """

    method: str
    path: str
    handler: Callable[..., Any]
    reply: Any = None
    """The type of the JSON in a reply."""
    media: Sequence[str] = (JSON,)
    status: int = 200
    public: bool = False

    def __post_init__(self) -> None:
        parameters = inspect.signature(self.handler).parameters
        self.takes = {name: each.annotation for name, each in parameters.items()}
        self._turn, self._waiting = asyncio.Lock(), 0

    async def answer(self, request: Request) -> Response:
        arguments = {name: await _argument(request, name, t) for name, t in self.takes.items()}
        if inspect.iscoroutinefunction(self.handler):
            return self._response(await self.handler(**arguments))
        if self._waiting >= MAX_WAITING[self.method]:
            raise Refusal(429, f"{self._waiting} such requests are waiting. Try again shortly.")
        self._waiting += 1
        try:
            async with self._turn:
                return await asyncio.to_thread(lambda: self._response(self.handler(**arguments)))
        finally:
            self._waiting -= 1

    def _response(self, result: Any) -> Response:
        if isinstance(result, Response):
            return result
        return Response(msgspec.json.encode(result), self.status, media_type=JSON)


def application(endpoints: Sequence[Endpoint], bad_input: type[Exception]) -> Starlette:
    """A handler may raise ``Refusal``, or ``bad_input`` to blame the request."""

    async def refuse(request: Request, error: Exception) -> Response:
        if isinstance(error, HTTPException):
            error = Refusal(error.status_code, f"{error.detail}. See /openapi.json.")
        elif not isinstance(error, Refusal):
            error = Refusal(503 if isinstance(error, InfraError) else 400, redact(str(error)))
        return error.response()

    refused = (Refusal, HTTPException, InfraError, ClientDisconnect, bad_input)
    routes = [Route(each.path, each.answer, methods=[each.method]) for each in endpoints]
    return Starlette(routes=routes, exception_handlers=dict.fromkeys(refused, refuse))


def describe(endpoints: Sequence[Endpoint], info: Mapping[str, str]) -> dict[str, Any]:
    types = [Problem, *(t for e in endpoints for t in (e.takes.get("body"), e.reply) if t)]
    found, schemas = msgspec.json.schema_components(
        types, ref_template="#/components/schemas/{name}"
    )

    def content(kind: Any, media: str = JSON) -> dict[str, Any]:
        return {media: {"schema": found[types.index(kind)]} if kind else {}}

    paths: dict[str, dict[str, Any]] = {}
    for each in endpoints:
        summary, _, description = (inspect.getdoc(each.handler) or "").partition("\n\n")
        reply = content(each.reply, each.media[0])
        reply.update((media, {}) for media in each.media[1:])
        operation = paths.setdefault(each.path, {})[each.method.lower()] = {
            "operationId": each.handler.__name__,
            "summary": summary,
            "description": description,
            "security": [] if each.public else [{}, {"token": []}],
            "parameters": _parameters(each.takes["query"]) if "query" in each.takes else [],
            "responses": {
                str(each.status): {"description": "Done.", "content": reply},
                "default": {"description": "A refusal, and why.", "content": content(Problem)},
            },
        }
        if body := each.takes.get("body"):
            operation["requestBody"] = {"required": True, "content": content(body)}
    schemes = {"token": {"type": "http", "scheme": "bearer"}}
    components = {"schemas": schemas, "securitySchemes": schemes}
    return {"openapi": "3.1.0", "info": dict(info), "paths": paths, "components": components}


def _parameters(query: type) -> list[dict[str, Any]]:
    schema = msgspec.json.schema(query)["$defs"][query.__name__]
    return [
        {"name": name, "in": "query", "required": name in schema["required"], "schema": field}
        for name, field in schema["properties"].items()
    ]


async def _argument(request: Request, name: str, kind: Any) -> Any:
    try:
        if name == "query":
            return msgspec.convert(dict(request.query_params), kind, strict=False)
        return msgspec.json.decode(await _body(request), type=kind) if name == "body" else request
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise Refusal(400, f"Bad {name}: {str(error)[:300].rstrip('.')}.") from error


async def _body(request: Request) -> bytes:
    too_large = Refusal(413, f"The body is over {MAX_BODY_BYTES:,} bytes. Send it in parts.")
    if int(request.headers.get("content-length", 0)) > MAX_BODY_BYTES:
        raise too_large
    body = bytearray()
    async for part in request.stream():
        body += part
        if len(body) > MAX_BODY_BYTES:
            raise too_large
    return bytes(body)
