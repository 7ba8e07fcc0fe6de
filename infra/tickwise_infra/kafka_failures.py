"""What the failures of kafka-python's clients mean, and what they leave behind."""

import gc
import logging
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from kafka import errors

from tickwise_infra.errors import InfraError, Unavailable
from tickwise_infra.secrets import redact

_SILENT = (errors.KafkaTimeoutError, errors.Cancelled)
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
            if isinstance(argument, Exception) and not isinstance(argument, _SILENT):
                self._last = str(argument)

    def take(self) -> str:
        last, self._last = self._last, ""
        return last


_refusals = _Refusals(logging.WARNING)
logging.getLogger("kafka.net.manager").addHandler(_refusals)


def open_client(kind: Any, **config: Any) -> Any:
    """A client that finds no broker would leave a thread and four descriptors at each attempt."""
    client = kind.__new__(kind)
    try:
        client.__init__(**config)
    except errors.KafkaError:
        if connections := getattr(client, "_client", None):
            connections.close()
        gc.collect()  # It also leaves each refused socket open, in a cycle.
        raise
    return client


@contextmanager
def kafka_errors(config: Mapping[str, Any]) -> Iterator[None]:
    try:
        yield
    except errors.KafkaError as error:
        name = f"Kafka at {','.join(config['bootstrap_servers'])}"
        if isinstance(error, _PERMANENT):
            raise InfraError(f"{name} refuses: {error}.") from error
        cause = _refusals.take() or type(error).__name__
        if re.search("Handshake|Sasl", cause):
            cause = f"{cause.rstrip('.')}. Check --kafka-options against the broker's listener"
        raise Unavailable(f"Cannot reach {name}: {redact(cause).rstrip('.')}.") from error
