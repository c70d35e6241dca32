"""Lengths and strings, for the requests that we pack ourselves.

In a flexible version a length is a varint that is one too high, and each structure ends with tagged fields.
"""

import struct

from aiokafka.protocol.types import UnsignedVarInt32
from kio.serial.readers import read_unsigned_varint

INT16, INT32 = struct.Struct(">h"), struct.Struct(">i")
MORE = 0x80  # in a byte of a varint
NO_TAGS = b"\0"
ID_BYTES = 16  # of a topic


def read_length(data: bytes | memoryview, at: int) -> tuple[int, int]:
    """Returns where it ends too."""
    value, size = read_unsigned_varint(data, at)
    return value - 1, at + size


def length(count: int) -> bytes:
    return bytes([count + 1] if count + 1 < MORE else UnsignedVarInt32.encode(count + 1))


def flexible_string(text: str) -> bytes:
    return length(len(encoded := text.encode())) + encoded


def string(text: str) -> bytes:
    return INT16.pack(len(encoded := text.encode())) + encoded


def read_string(data: memoryview, at: int) -> tuple[str, int]:
    """Returns where it ends too."""
    end = at + INT16.size + INT16.unpack_from(data, at)[0]
    return str(data[at + INT16.size : end], "utf-8"), end
