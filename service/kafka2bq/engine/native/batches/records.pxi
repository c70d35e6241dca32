# Kafka's v2 record format, and the schema id on a record. records.py and framing.py are their readable twins.

cdef enum:
    ID_TAG_SIZE = 5
    GUID_TAG_SIZE = 17

cdef bytes VALUE_HEADER = framing.VALUE_HEADER.encode(), KEY_HEADER = framing.KEY_HEADER.encode()


cdef struct Batch:
    Span unread
    int64_t base_offset, base_timestamp, append_time
    bint has_append_time


cdef struct Entry:
    # One record. A span at NULL is a null.
    int64_t offset, timestamp
    Span whole, unread, key, value, key_header, value_header


cdef inline bint same(Span one, Span other) noexcept:
    return length(&one) == length(&other) and memcmp(one.at, other.at, length(&one)) == 0


cdef inline Span span_of(bytes data) noexcept:
    cdef const uint8_t* at = <const uint8_t*>PyBytes_AS_STRING(data)
    return Span(at, at + PyBytes_GET_SIZE(data))


cdef inline bytes copy_of(Span span):
    return span.at[: length(&span)]


cdef inline bint read_head(Batch* batch, Entry* record) noexcept:
    """As much of the next record as it takes to tell whether it is schema_ids."""
    cdef Span attributes
    cdef int64_t timestamp_delta, offset_delta
    record.whole.at = batch.unread.at
    if not (
        read_counted(&batch.unread, &record.unread)
        and read_fixed(&record.unread, 1, &attributes)
        and read_long(&record.unread, &timestamp_delta)
        and read_long(&record.unread, &offset_delta)
    ):
        return False
    record.whole.end = batch.unread.at
    record.offset = batch.base_offset + offset_delta
    record.timestamp = batch.append_time if batch.has_append_time else batch.base_timestamp + timestamp_delta
    return True


cdef inline bint read_body(Entry* record) noexcept:
    cdef Span name, value
    cdef int64_t headers, _
    if not (
        read_optional(&record.unread, &record.key)
        and read_optional(&record.unread, &record.value)
        and read_long(&record.unread, &headers)
    ):
        return False
    record.key_header = record.value_header = Span(NULL, NULL)
    for _ in range(headers):
        if not (read_counted(&record.unread, &name) and read_optional(&record.unread, &value)):
            return False
        if same(name, span_of(VALUE_HEADER)):
            record.value_header = value
        elif same(name, span_of(KEY_HEADER)):
            record.key_header = value
    return True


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
