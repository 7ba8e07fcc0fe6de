"""A file or a pipe as blocks of whole lines, decompressed and decoded."""

import bz2
import codecs
import gzip
import io
import lzma
import queue
import shutil
import sys
import tempfile
import threading
import time
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack
from typing import IO, Any, NamedTuple

import charset_normalizer

from tickwise_streamer.errors import Unreadable

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

BLOCK_SIZE = 4 << 20
DAMAGED = (
    EOFError,
    OSError,
    NotImplementedError,  # A zip of an unknown version.
    ValueError,
    lzma.LZMAError,
    zipfile.BadZipFile,
    zlib.error,
    zstd.ZstdError,
)

_OPENERS: dict[bytes, Any] = {
    b"\x1f\x8b": gzip.open,
    b"BZh": bz2.open,
    b"\xfd7zXZ": lzma.open,
    b"\x28\xb5\x2f\xfd": zstd.open,
}
_ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252"]
_FIRST_WAIT, _LATER_WAIT = 1.0, 0.05
"""Seconds for which a pipe's bytes are gathered into one block."""
_FIRST_LINES = 3
"""A pipe's first block waits for this many, to show the table's layout."""
_LONGEST_LINE = 64 << 20
_LONGEST_QUOTE = 10_000


class Block(NamedTuple):
    text: str
    live: bool
    """Whether a pipe's writer may still be adding to it."""


def unpacked(file: io.BufferedReader, cleanup: ExitStack) -> Any:
    """The stream inside a compressed file, which is known by its first bytes."""
    start = file.peek(8)
    for magic, opener in _OPENERS.items():
        if start.startswith(magic):
            return opener(file)
    if not start.startswith(b"PK\x03\x04"):
        return file
    archive = zipfile.ZipFile(seekable(file, cleanup))
    names = [name for name in archive.namelist() if not name.endswith("/")]
    names = [name for name in names if not name.startswith(("__MACOSX", "."))]
    if "[Content_Types].xml" in names or "mimetype" in names:
        raise Unreadable("this is a spreadsheet. Save it as CSV.")
    if len(names) != 1:
        raise Unreadable(f"the archive holds {len(names)} files. Unpack it and name one.")
    try:
        return archive.open(names[0])
    except RuntimeError as error:
        raise Unreadable("the archive is encrypted or unusually packed. Unpack it.") from error


def seekable(stream: IO[bytes], cleanup: ExitStack) -> IO[bytes]:
    if isinstance(stream, io.BufferedReader) and stream.seekable():
        return stream
    copy = cleanup.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
    shutil.copyfileobj(stream, copy)
    copy.seek(0)
    return copy


def text_blocks(
    stream: Any, is_pipe: bool, encoding: str | None, closed: threading.Event
) -> Iterator[Block]:
    decoder, rest = None, ""
    for data, at_end in _trickle(stream, closed) if is_pipe else _read(stream):
        decoder = decoder or _decoder(data, encoding)
        text = rest + decoder.decode(data, final=at_end)
        end = len(text) if at_end else _last_row_end(text)
        if end:
            yield Block(text[:end].lstrip("\ufeff"), live=is_pipe and not at_end)
        rest = text[end:]
        if len(rest) > _LONGEST_LINE:
            raise Unreadable(f"a line is over {_LONGEST_LINE >> 20} MB. Put a row on each line.")


def _decoder(start: bytes, encoding: str | None) -> io.IncrementalNewlineDecoder:
    if encoding is None:
        whole_characters = start[:65536].rstrip(bytes(range(128, 256)))
        fits = charset_normalizer.from_bytes(whole_characters, cp_isolation=_ENCODINGS, threshold=9)
        # Its own first choice for UTF-8 with a euro sign is Windows-1252.
        encoding = min((fit.encoding for fit in fits), key=_ENCODINGS.index, default="utf_8")
    try:
        "".encode(encoding)
    except LookupError:
        raise Unreadable(f"there is no encoding {encoding!r}. Give one such as cp1250.") from None
    characters = codecs.getincrementaldecoder(encoding)(errors="replace")
    return io.IncrementalNewlineDecoder(characters, translate=True)


def _last_row_end(text: str) -> int:
    """A line end inside quotes is not a row's end, unless the quote is never closed."""
    last = end = text.rfind("\n") + 1
    quotes = text.count('"', 0, end) if '"' in text else 0
    while quotes % 2 and last - end < _LONGEST_QUOTE:
        earlier = text.rfind("\n", 0, end - 1) + 1
        quotes, end = quotes - text.count('"', earlier, end), earlier
    return last if last - end >= _LONGEST_QUOTE else end


def _read(stream: IO[bytes]) -> Iterator[tuple[bytes, bool]]:
    while len(data := stream.read(BLOCK_SIZE)) == BLOCK_SIZE:
        yield data, False
    yield data, True


def _trickle(stream: io.BufferedReader, closed: threading.Event) -> Iterator[tuple[bytes, bool]]:
    """Yield what a pipe's writer has written so far, without waiting for a full block."""
    pieces: queue.Queue[bytes | Exception] = queue.Queue(maxsize=16)

    def pump() -> None:
        try:
            while piece := stream.read1(BLOCK_SIZE // 16):
                pieces.put(piece)
            pieces.put(b"")
        except DAMAGED as error:
            pieces.put(error)

    threading.Thread(target=pump, daemon=True).start()
    data, wait, lines_needed = bytearray(), _FIRST_WAIT, _FIRST_LINES
    deadline = time.monotonic() + wait
    while not closed.is_set():
        try:
            piece = pieces.get(timeout=_LATER_WAIT)
        except queue.Empty:
            pass
        else:
            if isinstance(piece, Exception):
                raise piece
            if not piece:
                yield bytes(data), True
                return
            deadline = deadline if data else time.monotonic() + wait
            data += piece
        is_due = time.monotonic() > deadline and data.count(b"\n") >= lines_needed
        if is_due or len(data) >= BLOCK_SIZE:
            yield bytes(data), False
            data, wait, lines_needed = bytearray(), _LATER_WAIT, 1
