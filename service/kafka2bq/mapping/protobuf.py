"""As much of protobuf's wire format as rows and descriptors need. The library would cost memory and time."""

VARINT, FIXED64, DELIMITED = 0, 1, 2


def uvarint(number: int) -> bytes:
    """A negative number goes as its two's complement, in ten bytes."""
    number %= 2**64
    encoded = bytearray()
    while number >= 0x80:
        encoded.append(number & 0x7F | 0x80)
        number >>= 7
    encoded.append(number)
    return bytes(encoded)


def tag(field_number: int, wire_type: int) -> bytes:
    return uvarint(field_number << 3 | wire_type)


def counted(data: bytes) -> bytes:
    return uvarint(len(data)) + data


def delimiter(field_number: int, size: int) -> bytes:
    """What goes before the `size` bytes of a length-delimited field."""
    return tag(field_number, DELIMITED) + uvarint(size)


def delimited(field_number: int, data: bytes) -> bytes:
    return delimiter(field_number, len(data)) + data


ROW_TAG = tag(1, DELIMITED)  # of ProtoRows.serialized_rows
