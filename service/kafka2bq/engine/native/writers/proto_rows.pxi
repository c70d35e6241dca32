# Walks a message and writes it as an element of `ProtoRows.serialized_rows`.
#
# It takes the same steps as json_rows.pxi, to which it hands the values of JSON columns.

cdef enum:
    # Bytes left for a length not yet known: most rows scan_range 128 bytes, and most records in them do not.
    ROW_GUESS = 2
    RECORD_GUESS = 1

cdef uint8_t ROW_TAG = ord(protobuf.ROW_TAG)


cdef bint write_proto_row(Output* out, Program program, const Origin* origin, const Entry* record) noexcept:
    cdef Py_ssize_t start = written(out) + 1
    return (
        write_byte(out, ROW_TAG)
        and open_counted(out, ROW_GUESS)
        and write_proto_message(out, record.value, program.row)
        and (program.key == NULL or write_proto_key(out, program, origin, record.key))
        and (program.metadata == NULL or write_proto_metadata(out, program, origin, record))
        and close_counted(out, start, ROW_GUESS)
    )


cdef inline bint write_proto_message(Output* out, Span avro, const Node* columns) noexcept:
    cdef Message message
    if not open_message(&message, avro):
        return False
    columns = choose(&message, columns)
    return columns != NULL and write_fields(out, &message, columns, 0) and length(&message.unread) == 0


cdef bint write_proto_key(Output* out, Program program, const Origin* origin, Span key) noexcept:
    if key.at == NULL:
        return write_proto_message(out, key, program.null_key)
    if origin.avro_keys:
        return write_proto_message(out, key, program.key)
    cdef const Child* column = &program.key.children[0]
    cdef Value value = Value(0, 0, key)
    return write_label(out, &column.label) and write_proto_scalar(out, column.node, &value)


cdef bint write_fields(Output* out, Message* message, const Node* parent, int depth) noexcept:
    cdef const uint8_t* before
    cdef const Child* member
    cdef Py_ssize_t i
    for i in range(parent.count):
        before, member = message.unread.at, &parent.children[i]
        if not (
            write_field(out, message, &member.label, choose(message, member.node), depth + 1)
            and made_progress(message, before)
        ):
            return False
    return True


cdef inline bint write_field(
    Output* out, Message* message, const Label* tag, const Node* node, int depth
) noexcept:
    """`node` is what `choose` returned."""
    cdef Value value
    if node == NULL:
        return False
    if node.kind == SCALAR:
        return (
            read_scalar(&message.unread, node, &value)
            and write_label(out, tag)
            and write_proto_scalar(out, node, &value)
        )
    if node.kind in (STRUCT, JSON):
        return write_label(out, tag) and write_nested(out, message, node, depth)
    if node.kind == REPEATED:
        return depth < MAX_DEPTH and write_elements(out, message, tag, node.children[0].node, depth)
    return node.kind != NULL_REFUSE


cdef inline bint write_nested(Output* out, Message* message, const Node* node, int depth) noexcept:
    cdef Py_ssize_t start = written(out)
    cdef bint whole
    if not open_counted(out, RECORD_GUESS):
        return False
    if node.kind == JSON:
        whole = write_value(out, message, node.children[0].node, depth)
    else:
        whole = depth < MAX_DEPTH and write_fields(out, message, node, depth)
    return whole and close_counted(out, start, RECORD_GUESS)


cdef bint write_elements(
    Output* out, Message* message, const Label* tag, const Node* item, int depth
) noexcept:
    cdef const uint8_t* before
    cdef uint64_t count, _
    while read_block(message, &count):
        if count == 0:
            return True
        for _ in range(count):
            before = message.unread.at
            if not (
                write_field(out, message, tag, choose(message, item), depth + 1)
                and made_progress(message, before)
            ):
                return False
    return False


cdef bytes prepare_proto_metadata(Output* out, const Node* metadata, Origin* origin):
    """Write the leading fields that all rows of a chunk share, once. Returns the owner of their memory.

    A field that does not fit its column is left for each row to fail on.
    """
    cdef Py_ssize_t start = written(out), end = start, count = 0
    cdef const Child* field
    while count < metadata.count:
        field = &metadata.children[count]
        if field.fact not in (OF_TOPIC, OF_PARTITION) or not write_fact(out, field, origin, NULL):
            break
        end, count = written(out), count + 1
    out.at, origin.prepared_count = out.start + start, count
    return make_label(&origin.prepared, out.start[start:end])


cdef bint write_proto_metadata(
    Output* out, Program program, const Origin* origin, const Entry* record
) noexcept:
    cdef Py_ssize_t start = written(out) + program.metadata_key.size, i
    if not (
        write_label(out, &program.metadata_key)
        and open_counted(out, RECORD_GUESS)
        and write_label(out, &origin.prepared)
    ):
        return False
    for i in range(origin.prepared_count, program.metadata.count):
        if not write_fact(out, &program.metadata.children[i], origin, record):
            return False
    return close_counted(out, start, RECORD_GUESS)


cdef inline bint write_fact(
    Output* out, const Child* field, const Origin* origin, const Entry* record
) noexcept:
    cdef Value value
    if not find_fact(field.fact, origin, record, &value):
        return True
    return write_label(out, &field.label) and write_proto_scalar(out, field.node, &value)
