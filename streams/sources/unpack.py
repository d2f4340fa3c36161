"""From a file's bytes, compressed or not, to its text and lines."""

import bz2
import gzip
import io
import lzma
import sys
import zlib
from collections.abc import Callable, Iterable, Iterator
from typing import IO, Any

import webencodings

from streams.errors import InputError
from streams.sources import limits

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

_CHUNK = 1 << 16
_SMALL_FILE = 1 << 13  # Any file may unpack to as much as one of this size.
_USUAL_RATIO = 20
_HELD_CHUNKS = 128
_MAGIC_BYTES = 10


class CountedFile:
    """A file or pipe that reports how much is read of it, and whose first bytes can be seen beforehand."""

    def __init__(self, file: IO[bytes], report: Callable[[int], None]) -> None:
        self._file, self._report = file, report
        self.head = b""
        self.consumed = 0
        self.step = _CHUNK
        while len(self.head) < _MAGIC_BYTES and (more := file.read(_MAGIC_BYTES - len(self.head))):
            self.head += more
        self._unread = self.head

    def read(self, size: int) -> bytes:
        data, self._unread = self._unread[:size], self._unread[size:]
        data = data or self._file.read(min(size, self.step))
        self.consumed += len(data)
        self._report(self.consumed)
        return data


def check_ratio(packed: int, unpacked: int) -> None:
    if unpacked > limits.UNPACKED_RATIO * max(packed, _SMALL_FILE):
        raise InputError(
            f"it unpacks to more than {limits.UNPACKED_RATIO} times its size, which is the limit. "
            "If you trust it, unpack it first."
        )


def _decompressor(file: Any) -> io.BufferedIOBase | None:
    if file.head.startswith(b"\x1f\x8b"):
        return gzip.GzipFile(fileobj=file, mode="rb")
    if file.head.startswith((b"\x28\xb5\x2f\xfd", b"\x50\x2a\x4d\x18")):
        # Reddit's dumps declare a 2 GiB window, which the decoder refuses by default.
        return zstd.ZstdFile(file, options={zstd.DecompressionParameter.window_log_max: 31})
    if file.head.startswith(b"BZh") and file.head[4:] == b"1AY&SY":
        return bz2.BZ2File(file)
    if file.head.startswith(b"\xfd7zXZ\x00"):
        return lzma.LZMAFile(file)
    return None


def byte_chunks(file: CountedFile) -> Iterator[bytes]:
    """The file's content, decompressed, each piece as soon as it has arrived."""
    decompressor = _decompressor(file)
    if decompressor is None:
        yield from iter(lambda: file.read(_CHUNK), b"")
        return
    file.step = _SMALL_FILE
    held: list[bytes] = []
    unpacked = 0
    try:
        while chunk := decompressor.read1(_CHUNK):
            unpacked += len(chunk)
            check_ratio(file.consumed, unpacked)
            held.append(chunk)
            # Reading ahead of what unpacks unusually well refuses a bomb before time is spent on it.
            if unpacked <= _USUAL_RATIO * file.consumed or len(held) == _HELD_CHUNKS:
                yield from held
                held.clear()
    except (OSError, EOFError, zlib.error, lzma.LZMAError, zstd.ZstdError) as error:
        yield from held
        step = "Allow it 2 GiB, or unpack it first." if "memory" in str(error) else "Download it again."
        raise InputError(f"it cannot be unpacked to its end ({error}). {step}") from error
    yield from held


def text_chunks(chunks: Iterable[bytes], encoding: str) -> Iterator[str]:
    """Decode the bytes. One that is not text becomes a lone surrogate, which costs only its own post."""
    try:
        yield from webencodings.iter_decode(chunks, encoding, errors="surrogateescape")[0]
    except UnicodeError as error:
        raise InputError("its text encoding is broken. Save it again as UTF-8.") from error


def lines(chunks: Iterable[str]) -> Iterator[str]:
    """Lines with their ends (LF, CRLF or CR). One past the limit comes cut off a little after the limit."""
    held: list[str] = []
    length = 0
    for chunk in chunks:
        if held and held[-1].endswith("\r") and not chunk.startswith("\n"):
            yield "".join(held)
            held, length = [], 0
        if "\r" in chunk:
            pieces = io.StringIO(chunk, newline="").readlines()
            rest = "" if chunk.endswith("\n") else pieces.pop()
        else:
            *pieces, rest = chunk.split("\n")
            pieces = [piece + "\n" for piece in pieces]
        if pieces:
            pieces[0] = "".join([*held, pieces[0]])
            held, length = [], 0
            yield from pieces
        if rest and (length <= limits.RECORD_CHARACTERS or rest.endswith("\r")):
            held.append(rest)
        length += len(rest)
        if length > limits.SKIPPED_CHARACTERS:
            raise InputError(
                f"a line runs on past {limits.SKIPPED_CHARACTERS:,} characters, and the limit is "
                f"{limits.RECORD_CHARACTERS:,}. Write one post a line."
            )
    if held:
        yield "".join(held)
