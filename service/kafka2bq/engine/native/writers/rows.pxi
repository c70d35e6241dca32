# Gathers the rows of one step, each with the record that it came from.

cdef Py_ssize_t ROW_OVERHEAD = rows.ROW_OVERHEAD
cdef array.array NUMBERS = array.array("q")


cdef struct RowEntry:
    int64_t end, offset, timestamp
    Span record


@cython.final
cdef class RowsBuilder:
    cdef Output out  # A row is written here, and then kept or dropped.
    cdef Output entries
    cdef list windows  # own the memory of the records
    cdef Py_ssize_t count, record_bytes

    def __init__(self, Py_ssize_t room):
        open_output(&self.out, room + room // 8 + 1)
        open_output(&self.entries, 1024 * sizeof(RowEntry))
        self.windows = [None]

    def __dealloc__(self):
        free(self.out.start)
        free(self.entries.start)

    cdef inline Py_ssize_t nbytes(self) noexcept:
        return self.out.row + self.record_bytes + ROW_OVERHEAD * self.count

    cdef inline int keep_row(self, const Entry* record, bytes window) except -1:
        self.entries.row = written(&self.entries)
        if not reserve(&self.entries, sizeof(RowEntry)):
            raise MemoryError
        self.out.row = written(&self.out)
        (<RowEntry*>self.entries.at)[0] = RowEntry(self.out.row, record.offset, record.timestamp, record.body)
        self.entries.at += sizeof(RowEntry)
        self.count += 1
        self.record_bytes += length(&record.body)
        if window is not self.windows[-1]:
            self.windows.append(window)
        return 0

    cdef int drop_row(self) except -1:
        if self.out.out_of_memory:
            raise MemoryError
        self.out.at = self.out.start + self.out.row
        return 0

    cdef object build(self, schema):
        cdef array.array ends = self.numbers(), offsets = self.numbers()
        cdef array.array timestamps = self.numbers(), record_ends = self.numbers()
        cdef bytes bodies = PyBytes_FromStringAndSize(NULL, self.record_bytes)
        cdef uint8_t* start = <uint8_t*>PyBytes_AS_STRING(bodies)
        cdef uint8_t* at = start
        cdef const RowEntry* entry
        cdef Py_ssize_t i
        for i in range(self.count):
            entry = <const RowEntry*>self.entries.start + i
            at = put_bytes(at, entry.record.at, length(&entry.record))
            ends.data.as_longlongs[i], record_ends.data.as_longlongs[i] = entry.end, at - start
            offsets.data.as_longlongs[i], timestamps.data.as_longlongs[i] = entry.offset, entry.timestamp
        data = self.out.start[: self.out.row]
        return rows.Rows(schema, data, ends, offsets, timestamps, bodies, record_ends)

    cdef array.array numbers(self):
        return array.clone(NUMBERS, self.count, False)
