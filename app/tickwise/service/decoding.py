"""Reads messages that anyone may have written."""

from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

import msgspec

from tickwise.service.observer import Observer, describe
from tickwise_infra.bus import Message, Reader
from tickwise_learner.status import Status
from tickwise_streamer.errors import InputError

Content = TypeVar("Content")


def decode_json(data: bytes, kind: type[Content]) -> Content:
    try:
        return msgspec.json.decode(data, type=kind)
    except (ValueError, RecursionError) as error:
        raise InputError(f"Cannot read this {kind.__name__}: {error}.") from error


def decode_status(data: bytes) -> Status:
    return decode_json(data, Status)


def readable(
    messages: Iterable[Message], decode: Callable[[bytes], Content], observer: Observer
) -> Iterator[tuple[Message, Content]]:
    """Each message that can be read, with its content. The observer hears of the others."""
    for message in messages:
        try:
            content = decode(message.value)
        except Exception as error:  # It would come again with every restart.
            observer.warning(f"Ignoring the message {message.place}: {describe(error)}")
        else:
            yield message, content


def waiting(reader: Reader) -> Iterator[Message]:
    """All that a reader has yet to read."""
    yield from reader.poll(0)
    while reader.lag():
        yield from reader.poll(0.1)
