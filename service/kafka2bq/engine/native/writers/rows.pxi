# Gathers the rows of one step, each with the record that it came from.

cdef Py_ssize_t ROW_OVERHEAD = rows.ROW_OVERHEAD
cdef Py_ssize_t SPARE_BYTES = 8192
cdef array.array NUMBERS = array.array("q")


cdef struct RowEntry:
    int64_t end, offset, timestamp, record_end


@cython.final
cdef class RowsBuilder:
    cdef Output out  # A row is written here, and then kept or dropped.
    cdef Output records, entries
    cdef Py_ssize_t count

    def __init__(self, Py_ssize_t room, double row_share):
        """What rows and records do not fill is given back. The less that is, the better the heap can reuse it."""
        open_output(&self.out, <Py_ssize_t>(room * (row_share + 1 / 64.0)) + SPARE_BYTES)
        open_output(&self.records, <Py_ssize_t>(room * (1 - row_share + 1 / 64.0)) + SPARE_BYTES)
        open_output(&self.entries, 1024 * sizeof(RowEntry))

    def __dealloc__(self):
        close_output(&self.out)
        close_output(&self.records)
        close_output(&self.entries)

    cdef inline Py_ssize_t nbytes(self) noexcept:
        return self.out.row + self.records.row + ROW_OVERHEAD * self.count

    cdef double row_share(self) noexcept:
        return self.out.row / <double>(self.out.row + self.records.row)

    cdef inline int keep_row(self, const Entry* record) except -1:
        if not (reserve(&self.records, length(&record.body)) and reserve(&self.entries, sizeof(RowEntry))):
            raise MemoryError
        self.records.at = put_bytes(self.records.at, record.body.at, length(&record.body))
        start_next_row(&self.out)
        start_next_row(&self.records)
        (<RowEntry*>self.entries.at)[0] = RowEntry(self.out.row, record.offset, record.timestamp, self.records.row)
        self.entries.at += sizeof(RowEntry)
        self.entries.row = written(&self.entries)
        self.count += 1
        return 0

    cdef int drop_row(self) except -1:
        if self.out.out_of_memory:
            raise MemoryError
        self.out.at = self.out.start + self.out.row
        return 0

    cdef object build(self, schema):
        """It can be called once."""
        cdef array.array ends = self.numbers(), offsets = self.numbers()
        cdef array.array timestamps = self.numbers(), record_ends = self.numbers()
        cdef const RowEntry* entry
        cdef Py_ssize_t i
        for i in range(self.count):
            entry = <const RowEntry*>self.entries.start + i
            ends.data.as_longlongs[i], record_ends.data.as_longlongs[i] = entry.end, entry.record_end
            offsets.data.as_longlongs[i], timestamps.data.as_longlongs[i] = entry.offset, entry.timestamp
        self.drop_row()
        data, bodies = keep_output(&self.out), keep_output(&self.records)
        return rows.Rows(schema, data, ends, offsets, timestamps, bodies, record_ends)

    cdef array.array numbers(self):
        return array.clone(NUMBERS, self.count, False)
