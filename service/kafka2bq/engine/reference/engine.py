"""Runs plans over records, one Python object at a time."""

from array import array

import orjson

from kafka2bq.engine.records import read_records
from kafka2bq.engine.reference.bookmarks import Bookmarks
from kafka2bq.engine.reference.decoding import Decoder
from kafka2bq.engine.reference.proto_rendering import ProtoRenderer
from kafka2bq.engine.reference.proto_scalars import proto_scalar
from kafka2bq.engine.reference.rendering import Renderer, check_size
from kafka2bq.engine.reference.scalars import scalar
from kafka2bq.engine.step import KAFKA_TIMES, Step, row_opening
from kafka2bq.formats import SchemaIds
from kafka2bq.formats.framing import Framing, Unframed, unframe
from kafka2bq.formats.wire import DecodeError, blaming_the_key, varint
from kafka2bq.limits import SLOW_STEP_BYTES, STEP_INVALID_RECORDS
from kafka2bq.mapping import Plan
from kafka2bq.mapping.columns import Output
from kafka2bq.mapping.plan import Fact, Key, Metadata, Node
from kafka2bq.mapping.protobuf import ROW_TAG, counted
from kafka2bq.model import Chunk, Partition, Record, Rows

_RECORD_COST = 32  # in bytes, so that a run of tombstones also ends a step


class ReferenceEngine:
    def __init__(self, framing: Framing, avro_keys: bool) -> None:
        self._framing: Framing = framing
        self._avro_keys = avro_keys
        self._plans: dict[SchemaIds, Plan | None] = {}
        self._decoders: dict[Node, Decoder] = {}
        self._bookmarks = Bookmarks()

    def learn(self, ids: SchemaIds, plan: Plan | None) -> None:
        self._plans[ids] = plan

    def run(self, chunk: Chunk, now: int) -> Step:
        data, ends, offsets = bytearray(), array("q"), array("q")
        invalid: list[Record] = []
        tombstones, work, next_offset, unknown_schema = 0, 0, chunk.next_offset, None
        for record in read_records(self._bookmarks.resume(chunk)):
            if max(work, len(data)) >= SLOW_STEP_BYTES or len(invalid) >= STEP_INVALID_RECORDS:
                next_offset = record.offset
                break
            work += _RECORD_COST + len(record.value or b"")
            if record.value is None:
                tombstones += 1
                continue
            try:
                message = unframe(record, self._framing, self._avro_keys)
                if message.ids not in self._plans:
                    next_offset, unknown_schema = record.offset, record
                    break
                data += self.row(message, record, chunk.partition, now)
            except DecodeError:
                invalid.append(record)
            else:
                ends.append(len(data))
                offsets.append(record.offset)
        if next_offset == chunk.next_offset:
            self._bookmarks.forget(chunk.partition)
        return Step(Rows(bytes(data), ends, offsets), invalid, set(), tombstones, next_offset, unknown_schema)

    def row(self, message: Unframed, record: Record, partition: Partition, now: int) -> bytes:
        if (plan := self._plans[message.ids]) is None:
            raise DecodeError("its schema is refused")
        avro = message.value.removeprefix(plan.marker) if self._framing == "bare" else message.value
        columns = [self._columns(plan.row, avro, plan.output)]
        if plan.key:
            with blaming_the_key():
                columns.append(self._key(plan.key, message.key, plan.output))
        facts = _facts(record, partition, now)
        if plan.output == "json":
            if plan.metadata:
                columns.append(_json_metadata(plan.metadata, facts))
            members = b",".join(filter(None, columns))
            row = b'%b%d","json":{%b}},' % (row_opening(partition), record.offset, members)
        else:
            if plan.metadata:
                columns.append(_proto_metadata(plan.metadata, facts))
            row = ROW_TAG + counted(b"".join(columns))
        check_size(len(row))
        return row

    def _key(self, plan: Key, key: bytes | None, output: Output) -> bytes:
        if key is None:
            return self._columns(plan.absent, b"", output)
        return self._columns(plan.present, key if self._avro_keys else varint(len(key)) + key, output)

    def _columns(self, node: Node, avro: bytes, output: Output) -> bytes:
        if node not in self._decoders:
            self._decoders[node] = Decoder(node)
        renderer = Renderer() if output == "json" else ProtoRenderer()
        return renderer.columns(node, self._decoders[node].decode(avro))


def _facts(record: Record, partition: Partition, now: int) -> dict[Fact, bytes | int]:
    facts: dict[Fact, bytes | int] = {
        Fact.TOPIC: partition.topic.encode(),
        Fact.PARTITION: partition.number,
        Fact.OFFSET: record.offset,
        Fact.INSERT_TIME: now,
    }
    if record.timestamp in KAFKA_TIMES:
        facts[Fact.TIMESTAMP] = record.timestamp
    return facts


def _json_metadata(metadata: Metadata, facts: dict[Fact, bytes | int]) -> bytes:
    fields = [
        orjson.dumps(name) + b":" + scalar(node, facts[fact])
        for name, fact, node in metadata.fields
        if fact in facts
    ]
    return b"%b:{%b}" % (orjson.dumps(metadata.column), b",".join(fields))


def _proto_metadata(metadata: Metadata, facts: dict[Fact, bytes | int]) -> bytes:
    fields = [
        tag + proto_scalar(node, facts[fact])
        for (_, fact, node), tag in zip(metadata.fields, metadata.field_tags, strict=True)
        if fact in facts
    ]
    return metadata.tag + counted(b"".join(fields))
