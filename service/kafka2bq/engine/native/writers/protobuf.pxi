# Rows as the elements of `ProtoRows.serialized_rows`. A label is a field's tag.

cdef enum:
    # Bytes left for a length not yet known: most rows reach 128 bytes, and most records in them do not.
    ROW_GUESS = 2
    RECORD_GUESS = 1

cdef uint8_t ROW_TAG = ord(protobuf.ROW_TAG)


cdef struct ProtoWriter:
    Output out


cdef inline bint proto_open_row(Output* out) noexcept:
    return write_byte(out, ROW_TAG) and open_counted(out, ROW_GUESS)


cdef inline bint proto_close_row(Output* out) noexcept:
    return close_counted(out, out.row + 1, ROW_GUESS)
