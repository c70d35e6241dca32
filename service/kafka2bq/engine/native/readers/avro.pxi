# Reads Avro as a program directs. Nothing here knows what the output looks like.

cdef int MAX_DEPTH = limits.MAX_DEPTH
cdef Py_ssize_t MAX_MESSAGE_BYTES = limits.MAX_MESSAGE_BYTES, MAX_ITEMS = limits.MAX_ITEMS
cdef Py_ssize_t SPARE_EMPTY_VALUES = limits.SPARE_EMPTY_VALUES


cdef struct Message:
    Span unread
    Py_ssize_t empties_left, items_left


cdef struct Value:
    # A raw scalar. Its node's wire type says which field holds it.
    int64_t integer
    double real
    Span span


cdef inline bint open_message(Message* message, Span avro) noexcept:
    message[0] = Message(avro, length(&avro) + SPARE_EMPTY_VALUES, MAX_ITEMS)
    return length(&avro) <= MAX_MESSAGE_BYTES


cdef inline bint made_progress(Message* message, const uint8_t* before) noexcept:
    """Called after each field and item. With the end of the message, this is what bounds every loop."""
    if message.unread.at != before:
        return True
    message.empties_left -= 1
    return message.empties_left >= 0


cdef inline const Node* choose(Message* message, const Node* node) noexcept:
    """The branch that was written if the node is a choice, else the node itself. NULL if there is none."""
    cdef int64_t index
    if node.kind != CHOICE:
        return node
    if read_long(&message.unread, &index) and 0 <= index < node.count:
        return node.children[index].node
    return NULL


cdef inline bint read_block(Message* message, uint64_t* count) noexcept:
    """The number of items in the next block of an array or map, which is zero after the last."""
    cdef int64_t claimed, size
    if not read_long(&message.unread, &claimed) or (claimed < 0 and not read_long(&message.unread, &size)):
        return False
    count[0] = -<uint64_t>claimed if claimed < 0 else <uint64_t>claimed
    if count[0] > <uint64_t>min(length(&message.unread) + message.empties_left, message.items_left):
        return False
    message.items_left -= count[0]
    return True


cdef inline bint read_scalar(Span* source, const Node* node, Value* value) noexcept:
    cdef uint64_t bits = 0
    cdef uint32_t narrow
    cdef float single
    cdef bint ok
    if node.wire == FROM_BYTES:
        return read_counted(source, &value.span)
    elif node.wire == FROM_FIXED:
        return read_fixed(source, node.size, &value.span)
    elif node.wire == FROM_LONG:
        return read_long(source, &value.integer)
    elif node.wire == FROM_INT:
        return read_long(source, &value.integer) and INT32_MIN <= value.integer <= INT32_MAX
    elif node.wire == FROM_BOOLEAN:
        ok = read_little_endian(source, 1, &bits) and bits <= 1
        value.integer = bits
    elif node.wire == FROM_UINT32:
        ok = read_little_endian(source, 4, &bits)
        value.integer = bits
    elif node.wire == FROM_FLOAT:
        ok = read_little_endian(source, 4, &bits)
        narrow = <uint32_t>bits
        memcpy(&single, &narrow, 4)
        value.real = single
    else:
        ok = read_little_endian(source, 8, &bits)
        memcpy(&value.real, &bits, 8)
    return ok


cdef inline double as_double(const Node* node, const Value* value) noexcept:
    return value.real if node.wire in (FROM_FLOAT, FROM_DOUBLE) else <double>value.integer
