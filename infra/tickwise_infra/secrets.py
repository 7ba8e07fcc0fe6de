"""Keeps passwords out of logs, errors and stored settings."""

import re

_IN_ADDRESS = re.compile(r"(?<=://)([^\s:/@]*):.*@")
_NAMED = re.compile(
    r"""(?i)((?:password|secret|token)\w*["']?\s*[=:]\s*)("[^"]*"|'[^']*'|[^\s&,]+)"""
)


def redact(text: str) -> str:
    """Hide the password of every address in ``text``, and any value that is named as one."""
    return _NAMED.sub(r"\1***", _IN_ADDRESS.sub(r"\1:***@", text))
