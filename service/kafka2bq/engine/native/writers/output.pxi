# The buffer that rows are written to.
#
# A `write_` function reserves its own room, and returns False if the record must be invalid.
# A `put_` function fills room that is already reserved, and returns the position after what it wrote.

cdef enum:
    LABEL_BLOCK = 16

cdef Py_ssize_t MAX_ROW_BYTES = limits.MAX_ROW_BYTES


cdef struct Output:
    uint8_t* start
    uint8_t* at
    uint8_t* end
    Py_ssize_t row  # where the row in progress starts
    bint out_of_memory


cdef struct Label:
    # Ready-made bytes, padded so that they can be copied in whole blocks with no call to memcpy.
    const uint8_t* text
    Py_ssize_t size


cdef bytes make_label(Label* label, bytes text):
    """Returns the object that owns the label's memory."""
    cdef bytes padded = text + bytes(<Py_ssize_t>LABEL_BLOCK)
    label.text, label.size = padded, len(text)
    return padded


cdef int open_output(Output* out, Py_ssize_t capacity) except -1:
    out.start = out.at = <uint8_t*>malloc(capacity)
    if out.start == NULL:
        raise MemoryError
    out.end, out.row, out.out_of_memory = out.start + capacity, 0, False
    return 0


cdef inline Py_ssize_t written(const Output* out) noexcept:
    return out.at - out.start


cdef inline bint row_fits(const Output* out) noexcept:
    return written(out) - out.row <= MAX_ROW_BYTES


cdef inline bint reserve(Output* out, Py_ssize_t size) noexcept:
    return size <= out.end - out.at or grow(out, size)


cdef bint grow(Output* out, Py_ssize_t size) noexcept:
    # A runaway row has to come through here, so the hot path need not watch its size.
    if not row_fits(out):
        return False
    cdef Py_ssize_t used = written(out), capacity = 2 * used + size
    cdef uint8_t* start = <uint8_t*>realloc(out.start, capacity)
    if start == NULL:
        out.out_of_memory = True
        return False
    out.start, out.at, out.end = start, start + used, start + capacity
    return True


cdef inline uint8_t* put_byte(uint8_t* at, uint8_t byte) noexcept:
    at[0] = byte
    return at + 1


cdef inline uint8_t* put_bytes(uint8_t* at, const void* source, Py_ssize_t size) noexcept:
    memcpy(at, source, size)
    return at + size


cdef inline bint write_byte(Output* out, uint8_t byte) noexcept:
    if not reserve(out, 1):
        return False
    out.at = put_byte(out.at, byte)
    return True


cdef inline bint write_literal(Output* out, const char* text) noexcept:
    if not reserve(out, strlen(text)):
        return False
    out.at = put_bytes(out.at, text, strlen(text))
    return True


cdef inline bint write_label(Output* out, const Label* label) noexcept:
    cdef Py_ssize_t size = label.size, done = 0
    if not reserve(out, size + LABEL_BLOCK):
        return False
    cdef uint8_t* at = out.at
    while done < size:
        memcpy(at + done, label.text + done, LABEL_BLOCK)
        done += LABEL_BLOCK
    out.at = at + size
    return True
