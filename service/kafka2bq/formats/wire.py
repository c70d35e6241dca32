"""Strict reading of the zigzag varints and counted bytes that both Avro and Kafka are made of."""

from collections.abc import Iterator
from contextlib import contextmanager


class DecodeError(Exception):
    """Bytes that cannot become a row. On its way up, it collects the path of the field at fault."""

    def __init__(self, problem: str) -> None:
        super().__init__(problem)
        self.path: list[str] = []

    def __str__(self) -> str:
        problem = super().__str__()
        return f"{'.'.join(self.path):.300}: {problem}" if self.path else problem


class KeyDecodeError(DecodeError):
    """The record's key is at fault, and not its value."""


@contextmanager
def blaming_the_key() -> Iterator[None]:
    try:
        yield
    except DecodeError as error:
        raise KeyDecodeError(f"in the key, {error}") from None


class Reader:
    __slots__ = ("_data", "position")

    def __init__(self, data: bytes | memoryview) -> None:
        self._data = data
        self.position = 0

    @property
    def remaining(self) -> int:
        return len(self._data) - self.position

    def long(self) -> int:
        number = 0
        for shift in range(0, 70, 7):
            try:
                byte = self._data[self.position]
            except IndexError:
                raise DecodeError("the message ends too soon") from None
            self.position += 1
            number |= (byte & 0x7F) << shift
            if byte < 0x80 and number < 2**64:
                return (number >> 1) ^ -(number & 1)
        raise DecodeError("a number is longer than 64 bits")

    def take(self, size: int) -> bytes:
        if size < 0:
            raise DecodeError(f"a length is negative ({size})")
        if size > self.remaining:
            raise DecodeError(
                f"the message ends too soon: {size} bytes are due and {self.remaining} are left"
            )
        self.position += size
        return bytes(self._data[self.position - size : self.position])


def varint(number: int) -> bytes:
    number = (number << 1) ^ (number >> 63)
    encoded = bytearray()
    while number >= 0x80:
        encoded.append(number & 0x7F | 0x80)
        number >>= 7
    encoded.append(number)
    return bytes(encoded)
