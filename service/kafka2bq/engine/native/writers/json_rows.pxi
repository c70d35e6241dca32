# Walks a message and writes it as a row of `tabledata.insertAll`.
#
# Every member and item is followed by a comma, and `write_closer` takes the last one back.


cdef bint write_json_row(Output* out, Program program, const Origin* origin, const Entry* record) noexcept:
    return (
        write_label(out, &origin.row_opening)
        and write_integer(out, record.offset, False)
        and write_literal(out, b'","json":{')
        and write_message(out, record.value, program.row)
        and (program.key == NULL or write_record_key(out, program, origin, record.key))
        and (program.metadata == NULL or write_metadata(out, program, origin, record))
        and write_closer(out, c'}')
        and write_literal(out, b"},")
    )


cdef inline bint write_message(Output* out, Span avro, const Node* columns) noexcept:
    cdef Message message
    if not open_message(&message, avro):
        return False
    columns = choose(&message, columns)
    return columns != NULL and write_members(out, &message, columns, 0) and length(&message.unread) == 0


cdef bint write_record_key(Output* out, Program program, const Origin* origin, Span key) noexcept:
    if key.at == NULL:
        return write_message(out, key, program.null_key)
    if origin.avro_keys:
        return write_message(out, key, program.key)
    cdef const Child* column = &program.key.children[0]
    cdef Value value = Value(0, 0, key)
    return write_label(out, &column.label) and write_scalar(out, column.node, &value) and write_byte(out, c',')


cdef inline bint write_closer(Output* out, uint8_t bracket) noexcept:
    if out.at[-1] == c',':
        out.at -= 1
    return write_byte(out, bracket)


cdef inline bint write_value(Output* out, Message* message, const Node* node, int depth) noexcept:
    """`node` is what `choose` returned."""
    cdef Value value
    if node == NULL:
        return False
    if node.kind == SCALAR:
        return read_scalar(&message.unread, node, &value) and write_scalar(out, node, &value)
    return write_compound(out, message, node, depth)


cdef bint write_compound(Output* out, Message* message, const Node* node, int depth) noexcept:
    cdef Py_ssize_t start = written(out)
    if node.kind == NULL_WRITE:
        return write_literal(out, b"null")
    if node.kind == NULL_EMPTY:
        return write_literal(out, b"[]")
    if node.kind == JSON:
        return write_value(out, message, node.children[0].node, depth) and quote_in_place(out, start)
    if depth == MAX_DEPTH:
        return False
    if node.kind == STRUCT:
        return write_byte(out, c'{') and write_members(out, message, node, depth) and write_closer(out, c'}')
    if node.kind == REPEATED:
        return write_byte(out, c'[') and write_items(out, message, node, depth) and write_closer(out, c']')
    if node.kind == DICTIONARY:
        return write_byte(out, c'{') and write_items(out, message, node, depth) and write_closer(out, c'}')
    return False


cdef bint write_members(Output* out, Message* message, const Node* parent, int depth) noexcept:
    cdef const uint8_t* before
    cdef const Node* node
    cdef Py_ssize_t i
    for i in range(parent.count):
        before = message.unread.at
        node = choose(message, parent.children[i].node)
        if (node == NULL or node.kind != NULL_OMIT) and not (
            write_label(out, &parent.children[i].label)
            and write_value(out, message, node, depth + 1)
            and write_byte(out, c',')
        ):
            return False
        if not made_progress(message, before):
            return False
    return True


cdef bint write_items(Output* out, Message* message, const Node* parent, int depth) noexcept:
    cdef const uint8_t* before
    cdef uint64_t count, _
    while read_block(message, &count):
        if count == 0:
            return True
        for _ in range(count):
            before = message.unread.at
            if not (
                (parent.kind == REPEATED or write_map_key(out, message))
                and write_value(out, message, choose(message, parent.children[0].node), depth + 1)
                and write_byte(out, c',')
                and made_progress(message, before)
            ):
                return False
    return False


cdef bint write_map_key(Output* out, Message* message) noexcept:
    cdef Span key
    return read_counted(&message.unread, &key) and write_text(out, key) and write_byte(out, c':')


cdef bint write_metadata(Output* out, Program program, const Origin* origin, const Entry* record) noexcept:
    cdef const Child* field
    cdef Value value
    cdef Py_ssize_t i
    if not (write_label(out, &program.metadata_key) and write_byte(out, c'{')):
        return False
    for i in range(program.metadata.count):
        field = &program.metadata.children[i]
        if find_fact(field.fact, origin, record, &value) and not (
            write_label(out, &field.label) and write_scalar(out, field.node, &value) and write_byte(out, c',')
        ):
            return False
    return write_closer(out, c'}')


cdef inline bint write_scalar(Output* out, const Node* node, const Value* value) noexcept:
    if node.form == AS_TEXT:
        return write_text(out, value.span)
    elif node.form == AS_INTEGER:
        return write_integer(out, value.integer, node.quoted)
    elif node.form == AS_FLOAT:
        return write_float(out, as_double(node, value))
    elif node.form == AS_BOOLEAN:
        return write_literal(out, b"true") if value.integer else write_literal(out, b"false")
    elif node.form == AS_SYMBOL:
        return write_symbol(out, node, value.integer)
    elif node.form in (AS_TIMESTAMP, AS_DATETIME):
        return write_moment(out, value.integer, node.per_second, node.form == AS_TIMESTAMP)
    elif node.form == AS_DATE:
        return write_date(out, value.integer)
    elif node.form == AS_TIME:
        return write_time(out, value.integer, node.per_second)
    elif node.form == AS_DECIMAL:
        return write_decimal(out, node, value)
    elif node.form == AS_BINARY:
        return write_base64(out, value.span)
    elif node.form == AS_UUID:
        return write_byte(out, c'"') and write_uuid(out, value.span) and write_byte(out, c'"')
    else:
        return write_timestamp_text(out, value.span)
