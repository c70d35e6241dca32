# cython: language_level=3, cdivision=True, auto_pickle=False
"""Kafka's record batches straight to request bytes, with no Python object for a record that becomes a row."""

cimport cython
from cpython cimport array
from cpython.buffer cimport PyBUF_SIMPLE, PyBuffer_Release, PyObject_GetBuffer
from cpython.bytes cimport PyBytes_AS_STRING, PyBytes_GET_SIZE
from libc.limits cimport INT_MAX
from libc.math cimport isinf, isnan
from libc.stdint cimport INT32_MAX, INT32_MIN, int64_t, uint8_t, uint32_t, uint64_t, uintptr_t
from libc.stdlib cimport free, malloc, realloc, strtod
from libc.string cimport memchr, memcmp, memcpy, memmove, memset, strlen

import array

import orjson

from kafka2bq import limits
from kafka2bq.engine.records import corrupt, read_records
from kafka2bq.engine.step import KAFKA_TIMES, Step, row_opening
from kafka2bq.formats import framing
from kafka2bq.mapping import plan, protobuf
from kafka2bq.model import Chunk, Rows

cdef extern from *:
    ctypedef unsigned long long uint128_t "__uint128_t"
    int leading_zeros "__builtin_clzll"(unsigned long long)

include "readers/reading.pxi"
include "writers/output.pxi"
include "program.pxi"
include "batches/records.pxi"
include "readers/avro.pxi"
include "batches/origin.pxi"
include "scalars/calendar.pxi"
include "scalars/numbers.pxi"
include "scalars/floats.pxi"
include "scalars/times.pxi"
include "scalars/strings.pxi"
include "writers/json_rows.pxi"
include "scalars/timestamp_text.pxi"
include "writers/proto_wire.pxi"
include "writers/proto_scalars.pxi"
include "writers/proto_rows.pxi"

cdef Py_ssize_t STEP_BYTES = limits.STEP_BYTES, STEP_INVALID_RECORDS = limits.STEP_INVALID_RECORDS
cdef Py_ssize_t SLOW_STEP_BYTES = limits.SLOW_STEP_BYTES


@cython.final
cdef class NativeEngine:
    cdef bint _framed, _avro_keys
    cdef dict _programs  # by the tags of value and key; None where a schema is invalid

    def __init__(self, str framing, bint avro_keys):
        self._framed, self._avro_keys = framing == "confluent", avro_keys
        self._programs = {}

    def learn(self, ids, plan):
        self._programs[framing.tag(ids.schema_id), framing.tag(ids.key_id)] = Program(plan) if plan else None

    def run(self, chunk, int64_t now):
        cdef Pass work = Pass(self, chunk, now)
        for batch in chunk.batches:
            if not work.take_batch(batch):
                break
        return work.finish()


@cython.final
cdef class Pass:
    """One call's progress through a chunk. The `take_` methods return whether to go on."""

    cdef NativeEngine engine
    cdef object chunk, unknown_schema
    cdef int64_t first_offset, next_offset
    cdef Origin origin
    cdef bytes topic, opening, prepared  # own the memory of `origin`
    cdef bytes tag, key_tag  # of the latest record, since the next nearly always has the same schemas
    cdef Program program
    cdef Output out
    cdef array.array ends, offsets
    cdef list invalid
    cdef set oversized
    cdef Py_ssize_t tombstones, invalid_bytes

    def __init__(self, NativeEngine engine, chunk, int64_t now):
        self.engine, self.chunk = engine, chunk
        self.first_offset, self.next_offset = chunk.first_offset, chunk.next_offset
        self.topic = chunk.partition.topic.encode()
        self.opening = make_label(&self.origin.row_opening, row_opening(chunk.partition))
        self.origin.topic = span_of(self.topic)
        self.origin.partition, self.origin.now = chunk.partition.number, now
        self.origin.avro_keys = engine._avro_keys
        self.ends, self.offsets = array.array("q"), array.array("q")
        self.invalid, self.oversized = [], set()
        open_output(&self.out, min(4 * chunk.nbytes + 1, STEP_BYTES + STEP_BYTES // 8))

    def __dealloc__(self):
        free(self.out.start)

    cdef object finish(self):
        rows = Rows(self.out.start[: written(&self.out)], self.ends, self.offsets)
        return Step(rows, self.invalid, self.oversized, self.tombstones, self.next_offset, self.unknown_schema)

    cdef bint take_batch(self, source) except -1:
        cdef Py_buffer view
        cdef Batch batch
        cdef Entry record
        cdef Py_ssize_t size, _
        batch.base_offset, batch.base_timestamp, append_time, size, data = <tuple>source
        batch.has_append_time, batch.append_time = append_time is not None, append_time or 0
        PyObject_GetBuffer(data, &view, PyBUF_SIMPLE)
        try:
            batch.unread = Span(<const uint8_t*>view.buf, <const uint8_t*>view.buf + view.len)
            for _ in range(size):
                if not read_head(&batch, &record):
                    raise corrupt(self.chunk, source)
                if record.offset >= self.next_offset:
                    return False
                if record.offset >= self.first_offset:
                    if not read_body(&record):
                        raise corrupt(self.chunk, source)
                    if not self.take_record(&record, source):
                        self.next_offset = record.offset
                        return False
            return True
        finally:
            PyBuffer_Release(&view)

    cdef bint take_record(self, Entry* record, batch) except -1:
        cdef Span tag = Span(record.value.at, record.value.at), key_tag = tag  # empty where there is no id
        if self.has_done_enough():
            return False
        if record.value.at == NULL:
            self.tombstones += 1
        elif not self.find_tags(record, &tag, &key_tag):
            self.set_aside(record, batch)
        elif not self.select_program(tag, key_tag):
            self.unknown_schema = self.as_object(record, batch)
            return False
        elif self.program is None or not self.write_row(record):
            self.set_aside(record, batch)
        return True

    cdef bint has_done_enough(self) except -1:
        return (
            written(&self.out) >= STEP_BYTES
            or len(self.invalid) >= STEP_INVALID_RECORDS
            or self.invalid_bytes >= SLOW_STEP_BYTES
        )

    cdef bint find_tags(self, Entry* record, Span* tag, Span* key_tag) noexcept:
        if self.engine._framed and not unframe(&record.value, record.value_header, tag):
            return False
        if self.engine._avro_keys and record.key.at != NULL:
            return unframe(&record.key, record.key_header, key_tag)
        return True

    cdef bint select_program(self, Span tag, Span key_tag) except -1:
        if self.tag is not None and same(tag, span_of(self.tag)) and same(key_tag, span_of(self.key_tag)):
            return True
        tags = copy_of(tag), copy_of(key_tag)
        if tags not in self.engine._programs:
            return False
        self.tag, self.key_tag = tags
        self.program = self.engine._programs[tags]
        if self.program is not None and not self.program.is_json and self.program.metadata != NULL:
            self.prepared = prepare_proto_metadata(&self.out, self.program.metadata, &self.origin)
        return True

    cdef int set_aside(self, const Entry* record, batch) except -1:
        self.invalid.append(self.as_object(record, batch))
        self.invalid_bytes += length(&record.whole)
        return 0

    cdef bint write_row(self, Entry* record) except -1:
        cdef bint whole
        if not self.engine._framed:
            skip_prefix(&record.value, span_of(self.program.marker))
        if self.program.is_json:
            whole = write_json_row(&self.out, self.program, &self.origin, record)
        else:
            whole = write_proto_row(&self.out, self.program, &self.origin, record)
        if not (whole and row_fits(&self.out)):
            if self.out.out_of_memory:
                raise MemoryError
            if not row_fits(&self.out):
                self.oversized.add(record.offset)
            self.out.at = self.out.start + self.out.row
            return False
        self.out.row = written(&self.out)
        append(self.ends, self.out.row)
        append(self.offsets, record.offset)
        return True

    cdef object as_object(self, const Entry* record, batch):
        alone = batch._replace(size=1, data=copy_of(record.whole))
        return next(read_records(Chunk(self.chunk.partition, self.first_offset, self.next_offset, (alone,))))


cdef inline int append(array.array numbers, long long number) except -1:
    return array.extend_buffer(numbers, <char*>&number, 1)
