"""How kafka-python's clients are configured, and what their failures mean."""

import logging
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import msgspec
from kafka import KafkaAdminClient, errors

from tickwise_infra.errors import InfraError, Unavailable
from tickwise_infra.secrets import redact

TIMEOUT_MS = 5000

_PASSED_THROUGH = {
    name: default
    for name, default in KafkaAdminClient.DEFAULT_CONFIG.items()
    if name.startswith(("security_", "ssl_", "sasl_", "client_id", "proxy_"))
}
_PERMANENT = (
    errors.AuthorizationError,
    errors.IncompatibleBrokerVersion,
    errors.InvalidReplicationFactorError,
    errors.InvalidTopicError,
    errors.KafkaConfigurationError,
    errors.MessageSizeTooLargeError,
    errors.PolicyViolationError,
    errors.SaslAuthenticationFailedError,
)


class _Refusals(logging.Handler):
    """Why a connection failed. The client only logs that, and later raises a bare timeout."""

    _last = ""

    def emit(self, record: logging.LogRecord) -> None:
        for argument in record.args or ():
            if isinstance(argument, Exception):
                self._last = str(argument)

    def take(self) -> str:
        last, self._last = self._last, ""
        return last


_refusals = _Refusals(logging.WARNING)
logging.getLogger("kafka.net.manager").addHandler(_refusals)


def client_config(servers: str, options: Mapping[str, Any]) -> dict[str, Any]:
    """What every client is given: where the brokers are, short timeouts, and TLS and SASL."""
    # Neither message quotes the user: a mistyped list of options can put a password anywhere.
    if not options.keys() <= _PASSED_THROUGH.keys():
        raise InfraError(f"Unknown Kafka option. Choose from {', '.join(_PASSED_THROUGH)}.")
    if not all(server.rpartition(":")[2].isdecimal() for server in servers.split(",")):
        raise InfraError("--kafka takes HOST:PORT, or several with commas between.")
    return {
        "bootstrap_servers": [server.strip() for server in servers.split(",")],
        "bootstrap_timeout_ms": TIMEOUT_MS,
        "reconnect_backoff_max_ms": 1000,
        "client_id": "tickwise",
        **{name: _typed(name, value) for name, value in options.items()},
    }


def _typed(name: str, value: Any) -> Any:
    if not isinstance(_PASSED_THROUGH[name], bool):
        return value
    try:
        return msgspec.convert(value, bool, strict=False)
    except msgspec.ValidationError as error:
        raise InfraError(f"The Kafka option {name} is true or false.") from error


@contextmanager
def kafka_errors(config: Mapping[str, Any]) -> Iterator[None]:
    try:
        yield
    except errors.KafkaError as error:
        name = f"Kafka at {','.join(config['bootstrap_servers'])}"
        if isinstance(error, _PERMANENT):
            raise InfraError(f"{name} refuses: {error}.") from error
        cause = _refusals.take() or type(error).__name__
        raise Unavailable(f"Cannot reach {name}: {redact(cause).rstrip('.')}.") from error
