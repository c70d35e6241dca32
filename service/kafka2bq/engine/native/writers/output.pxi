# The buffer that rows are written to.
#
# A `write_` function reserves its own room, and returns False if the record must be invalid.
# A `put_` function fills room that is already reserved, and returns the position after what it wrote.

cdef extern from "Python.h":
    PyObject* new_bytes "PyBytes_FromStringAndSize"(const char*, Py_ssize_t)
    int resize_bytes "_PyBytes_Resize"(PyObject**, Py_ssize_t) except -1
    void PyErr_Clear()

cdef extern from *:
    void prefetch "__builtin_prefetch"(const void*, bint for_writing)

cdef enum:
    LABEL_BLOCK = 16
    CACHE_LINE = 64
    FETCH_AHEAD = 2048

cdef Py_ssize_t MAX_ROW_BYTES = limits.MAX_ROW_BYTES


cdef struct Output:
    uint8_t* start
    uint8_t* at
    uint8_t* end
    Py_ssize_t row  # where the row in progress starts
    bint out_of_memory
    PyObject* owner  # It is `bytes`, so that what was written can be handed on without a copy.
    Span source  # memory that is safe to read, and likely to hold the text that is being written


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
    memset(out, 0, sizeof(Output))
    if not move_output(out, capacity):
        raise MemoryError
    return 0


cdef void close_output(Output* out) noexcept:
    Py_XDECREF(out.owner)
    memset(out, 0, sizeof(Output))


cdef bytes take_output(Output* out):
    """It is closed."""
    resize_bytes(&out.owner, written(out))
    cdef bytes taken = <bytes>out.owner
    close_output(out)
    return taken


cdef bytes keep_output(Output* out):
    """The same, for bytes that live long. A few of them at the start of each large gap would fragment the heap."""
    if written(out) < out.end - out.at and not move_output(out, written(out)):
        raise MemoryError
    return take_output(out)


cdef bint move_output(Output* out, Py_ssize_t capacity) noexcept:
    cdef PyObject* owner = new_bytes(NULL, capacity)
    if owner == NULL:
        PyErr_Clear()
        out.out_of_memory = True
        return False
    cdef uint8_t* start = <uint8_t*>PyBytes_AS_STRING(<object>owner)
    out.at = put_bytes(start, out.start, written(out)) if out.owner != NULL else start
    Py_XDECREF(out.owner)
    out.owner, out.start, out.end = owner, start, start + capacity
    return True


cdef inline Py_ssize_t written(const Output* out) noexcept:
    return out.at - out.start


cdef inline bint row_fits(const Output* out) noexcept:
    return written(out) - out.row <= MAX_ROW_BYTES


cdef inline bint reserve(Output* out, Py_ssize_t size) noexcept:
    return size <= out.end - out.at or grow(out, size)


cdef bint grow(Output* out, Py_ssize_t size) noexcept:
    # A runaway row has to come through here, so the hot path need not watch its size.
    return row_fits(out) and move_output(out, 2 * written(out) + size)


cdef inline void start_next_row(Output* out) noexcept:
    """Rows are held until they are stored, so the memory ahead has left the cache. Fetch it at their pace."""
    cdef uintptr_t line = <uintptr_t>out.start + out.row + <int>FETCH_AHEAD
    while line < <uintptr_t>out.at + <int>FETCH_AHEAD:
        prefetch(<const void*>line, True)
        line += <int>CACHE_LINE
    out.row = written(out)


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
    if not reserve(out, label.size + LABEL_BLOCK):
        return False
    out.at = put_label(out.at, label)
    return True


cdef inline uint8_t* put_label(uint8_t* at, const Label* label) noexcept:
    cdef const uint8_t* text = label.text
    cdef Py_ssize_t size = label.size, done = LABEL_BLOCK
    memcpy(at, text, LABEL_BLOCK)
    while done < size:
        memcpy(at + done, text + done, LABEL_BLOCK)
        done += LABEL_BLOCK
    return at + size
