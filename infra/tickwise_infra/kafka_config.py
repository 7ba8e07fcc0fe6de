"""How kafka-python's clients are configured."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import msgspec
from kafka import KafkaAdminClient
from kafka.net.sasl import SASL_MECHANISMS
from kafka.net.transport import KafkaSSLTransport

from tickwise_infra.errors import InfraError

TIMEOUT_MS = 5000

_PASSED_THROUGH = {
    name: default
    for name, default in KafkaAdminClient.DEFAULT_CONFIG.items()
    if name.startswith(("security_", "ssl_", "sasl_", "client_id", "proxy_"))
}
_PROTOCOLS = ("PLAINTEXT", "SSL", "SASL_PLAINTEXT", "SASL_SSL")


def client_config(servers: str, options: Mapping[str, Any]) -> dict[str, Any]:
    """What every client is given: where the brokers are, short timeouts, and TLS and SASL."""
    # Neither message quotes the user: a mistyped list of options can put a password anywhere.
    if not options.keys() <= _PASSED_THROUGH.keys():
        raise InfraError(f"Unknown Kafka option. Choose from {', '.join(_PASSED_THROUGH)}.")
    addresses = [re.fullmatch(r"[^@]+:([0-9]{1,5})\s*", server) for server in servers.split(",")]
    if not all(address and int(address[1]) < 2**16 for address in addresses):
        raise InfraError("--kafka takes HOST:PORT, or several with commas between.")
    typed = {name: _typed(name, value) for name, value in options.items()}
    _check_security(_PASSED_THROUGH | typed)
    return {
        "bootstrap_servers": [server.strip() for server in servers.split(",")],
        "bootstrap_timeout_ms": TIMEOUT_MS,
        "reconnect_backoff_max_ms": 1000,
        "client_id": "tickwise",
        **typed,
    }


def _check_security(options: Mapping[str, Any]) -> None:
    """The client would retry these mistakes for ever, or take a misspelt protocol for none."""
    protocol, mechanism = options["security_protocol"], options["sasl_mechanism"]
    if protocol not in _PROTOCOLS:
        raise InfraError(f"The Kafka option security_protocol is one of {', '.join(_PROTOCOLS)}.")
    if protocol.startswith("SASL"):
        if mechanism not in list(SASL_MECHANISMS):
            choices = ", ".join(SASL_MECHANISMS)
            raise InfraError(f"{protocol} needs the Kafka option sasl_mechanism: one of {choices}.")
        for name in ("sasl_plain_username", "sasl_plain_password"):
            if mechanism.startswith(("PLAIN", "SCRAM")) and not options[name]:
                raise InfraError(f"{mechanism} needs the Kafka option {name}.")
    files = [name for name in options if name.endswith("file") and options[name]]
    if not protocol.endswith("SSL"):
        if files:
            raise InfraError(
                f"{files[0]} needs the Kafka option security_protocol=SSL or SASL_SSL."
            )
        return
    for name in files:
        if not Path(str(options[name])).is_file():
            raise InfraError(f"The Kafka option {name} names no file. Check its path.")
    try:
        # With no password at all, OpenSSL would ask the terminal for one.
        KafkaSSLTransport._build_ssl_context(
            {**options, "ssl_password": options["ssl_password"] or ""}
        )
    except (OSError, TypeError) as error:
        raise InfraError(
            f"Cannot use the Kafka options {', '.join(files)}: {error}. "
            "Give PEM files, and ssl_password for an encrypted key."
        ) from error


def _typed(name: str, value: Any) -> Any:
    if not isinstance(_PASSED_THROUGH[name], bool):
        return value
    try:
        return msgspec.convert(value, bool, strict=False)
    except msgspec.ValidationError as error:
        raise InfraError(f"The Kafka option {name} is true or false.") from error
