# The schema id on a record. formats/framing.py is its readable twin.

cdef enum:
    ID_TAG_SIZE = 5
    GUID_TAG_SIZE = 17


cdef inline bint unframe(Span* message, Span header, Span* tag) noexcept:
    """Find the schema's tag, and leave only Avro in the message."""
    if header.at == NULL:
        return read_fixed(message, ID_TAG_SIZE, tag) and tag.at[0] == 0
    tag[0] = header
    if length(tag) == GUID_TAG_SIZE:
        return tag.at[0] == 1
    return length(tag) == ID_TAG_SIZE and tag.at[0] == 0


cdef inline void skip_prefix(Span* message, Span prefix) noexcept:
    cdef Span rest = message[0], start
    if read_fixed(&rest, length(&prefix), &start) and same(start, prefix):
        message[0] = rest
