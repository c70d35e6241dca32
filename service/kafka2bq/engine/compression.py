"""Kafka's codecs, each as a series of pieces of bounded size."""

import sys
import zlib
from collections.abc import Callable, Iterator

import cramjam
import lz4.frame

from kafka2bq.formats.wire import DecodeError, Reader
from kafka2bq.limits import MAX_BATCH_BYTES, MAX_RECORD_BYTES, MAX_SNAPPY_BLOCK_BYTES, PIECE_BYTES
from kafka2bq.units import MiB

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

_GZIP_FORMAT = 16 + zlib.MAX_WBITS
_XERIAL_MAGIC, _XERIAL_HEADER_SIZE = b"\x82SNAPPY\0", 16
_LZ4_MOST_GROWTH = 255
_VARINT_BYTES = 10
_HISTORY_BYTES = (
    8 * MiB
)  # that a codec keeps of its output: lz4's largest blocks, or zstd's window to level 19

_lz4_contexts: list[object] = []


class TooLargeError(Exception):
    """Something in a batch is past one of our limits."""

    def __init__(self, what: str, limit: int) -> None:
        super().__init__(f"{what} more than {limit // MiB:,} MiB, which is the limit")


def record_too_large() -> TooLargeError:
    return TooLargeError("holds a record of", MAX_RECORD_BYTES)


def _gzip(data: bytes | memoryview) -> Iterator[bytes]:
    while data:
        member = zlib.decompressobj(_GZIP_FORMAT)
        while not member.eof:
            if not (piece := member.decompress(data, PIECE_BYTES)):
                break
            data = member.unconsumed_tail
            yield piece
        data = member.unused_data


def _snappy(data: bytes | memoryview) -> Iterator[bytes]:
    for block in _xerial_blocks(memoryview(data)) if data[:8] == _XERIAL_MAGIC else [data]:
        if cramjam.snappy.decompress_raw_len(block) > MAX_SNAPPY_BLOCK_BYTES:
            raise TooLargeError("holds a snappy block that opens to", MAX_SNAPPY_BLOCK_BYTES)
        yield bytes(cramjam.snappy.decompress_raw(block))


def _xerial_blocks(data: memoryview) -> Iterator[memoryview]:
    """Java's snappy library frames its blocks, each after its length."""
    at = _XERIAL_HEADER_SIZE
    while at < len(data):
        start = at + 4
        at = start + int.from_bytes(data[at:start])
        yield data[start:at]


def _lz4(data: bytes | memoryview) -> Iterator[bytes]:
    """A new context costs more than a small batch does, so one that ends cleanly is used again."""
    context = _lz4_contexts.pop() if _lz4_contexts else lz4.frame.create_decompression_context()
    piece, consumed, is_whole = lz4.frame.decompress_chunk(
        context, data, -1 if len(data) * _LZ4_MOST_GROWTH < PIECE_BYTES else PIECE_BYTES
    )
    if is_whole and consumed == len(data):
        _lz4_contexts.append(context)
        return iter((piece,))
    return _lz4_from(piece, context, memoryview(data)[consumed:])


def _lz4_from(piece: bytes, context: object, data: memoryview) -> Iterator[bytes]:
    yield piece
    while data:
        piece, consumed, _ = lz4.frame.decompress_chunk(context, data, PIECE_BYTES)
        yield piece
        data = data[consumed:]


def _zstd(data: bytes | memoryview) -> Iterator[bytes]:
    while data:
        frame = zstd.ZstdDecompressor()
        yield frame.decompress(data, PIECE_BYTES)
        while not (frame.eof or frame.needs_input):
            yield frame.decompress(b"", PIECE_BYTES)
        data = frame.unused_data


def _unknown(_data: bytes | memoryview) -> Iterator[bytes]:
    raise ValueError("unknown codec")


# By the number in a batch's attributes. Each library raises errors of its own.
CODECS: tuple[Callable[[bytes | memoryview], Iterator[bytes]], ...] = (
    *(lambda _: iter(()), _gzip, _snappy, _lz4, _zstd),
    *[_unknown] * 3,
)


class LargeBatch:
    """The rest of a batch whose records did not all fit in its first piece. Both engines use it."""

    def __init__(
        self, codec: int, data: bytes | memoryview, count: int, pieces: Iterator[bytes], opened: int
    ) -> None:
        self._codec = codec
        self._data = data
        self._count = count
        self._pieces = pieces
        self._opened = opened
        self._measuring: Iterator[bytes] | None = None

    @property
    def nbytes(self) -> int:
        return min(self._opened, _HISTORY_BYTES)

    def extend(self, tail: bytes, records_read: int) -> bytes:
        """`tail` with pieces added until it starts with a whole record, or as it is if that must wait.

        Raises TooLargeError, DecodeError if the batch ends too soon, or the codec's own error.
        """
        if not self._measuring and self._opened * self._count > MAX_BATCH_BYTES * (records_read + 1):
            # Its first records suggest that it is too large. Finding out now is far quicker than writing it.
            self._measuring = _within_limit(CODECS[self._codec](self._data), opened=0)
        if self._measuring and next(self._measuring, None) is not None:
            return tail
        parts, size, needed = [tail], len(tail), _record_size(tail)
        for piece in _within_limit(self._pieces, self._opened):
            self._opened += len(piece)
            parts.append(piece)
            size += len(piece)
            if size >= max(needed, PIECE_BYTES):
                break
        if size == len(tail):
            raise DecodeError("the batch ends too soon")
        return b"".join(parts)


def _within_limit(pieces: Iterator[bytes], opened: int) -> Iterator[bytes]:
    for piece in pieces:
        if (opened := opened + len(piece)) > MAX_BATCH_BYTES:
            raise TooLargeError("opens to", MAX_BATCH_BYTES)
        yield piece


def _record_size(start: bytes) -> int:
    """With the number in front of it, or 0 if that number is not all there yet."""
    if len(start) < _VARINT_BYTES:
        return 0
    reader = Reader(start)
    if (size := reader.long()) < 0:
        raise DecodeError("a record's length is negative")
    if size > MAX_RECORD_BYTES:
        raise record_too_large()
    return reader.position + size
