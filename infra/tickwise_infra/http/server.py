"""Serves endpoints from a thread beside the process's real work."""

import asyncio
import socket
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress

import uvicorn

from tickwise_infra.errors import InfraError
from tickwise_infra.http.endpoints import Endpoint, application
from tickwise_infra.http.guard import Guard, is_loopback
from tickwise_infra.http.settings import HttpSettings

_SEND_BUFFER_BYTES = 2**17  # The kernel would keep megabytes for each client that never reads.
_PARTING_SECONDS = 0.3


def listen(settings: HttpSettings, usual_port: int) -> socket.socket:
    host = settings.host
    if not (settings.token or is_loopback(host)):
        raise InfraError(
            f"Others could reach {host or 'every address'}, so it needs a token. "
            "Set TICKWISE_TOKEN to a long random text, or give --host 127.0.0.1."
        )
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    if settings.port is None:
        with suppress(OSError):
            return socket.create_server((host, usual_port), family=family)
    try:
        return socket.create_server((host, settings.port or 0), family=family)
    except OSError as error:
        cause = str(error.strerror).partition(" (")[0]
        raise InfraError(f"Cannot listen on {host}: {cause}. Check --host and --port.") from error


def address_of(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


class _Server(uvicorn.Server):
    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        """A client that has stopped reading would hold up the end for ever."""
        asyncio.get_running_loop().call_later(_PARTING_SECONDS, self._hang_up)
        await super().shutdown(sockets)

    def _hang_up(self) -> None:
        for connection in list(self.server_state.connections):
            connection.transport.abort()


@contextmanager
def serving(
    listener: socket.socket,
    endpoints: Sequence[Endpoint],
    token: str | None,
    bad_input: type[Exception],
) -> Iterator[None]:
    listener.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, _SEND_BUFFER_BYTES)
    public = {each.path for each in endpoints if each.public}
    config = uvicorn.Config(
        Guard(application(endpoints, bad_input), token, public),
        ws="none",
        lifespan="off",
        log_config=None,
        log_level="error",
        access_log=False,
        proxy_headers=False,
        server_header=False,
    )
    server = _Server(config)
    thread = threading.Thread(target=server.run, args=[[listener]], daemon=True)
    thread.start()
    try:
        yield
    finally:
        server.should_exit = True
        thread.join(timeout=3)
