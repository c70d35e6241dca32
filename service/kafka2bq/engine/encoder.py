"""Chunks of Kafka records in, rows for BigQuery out."""

import time
from dataclasses import dataclass
from typing import Literal

from kafka2bq.engine.reference.engine import ReferenceEngine
from kafka2bq.engine.reference.rendering import TOO_LARGE
from kafka2bq.engine.step import Engine
from kafka2bq.formats import SchemaId, SchemaIds
from kafka2bq.formats.framing import Framing, unframe
from kafka2bq.formats.hints import key_hint, value_hint
from kafka2bq.formats.wire import DecodeError, KeyDecodeError
from kafka2bq.mapping import Plan
from kafka2bq.model import BlockedError, Chunk, InvalidRecord, Partition, Record, Rows

try:
    from kafka2bq.engine.native.transcoder import NativeEngine
except ImportError:
    NATIVE_AVAILABLE = False
else:
    NATIVE_AVAILABLE = True


@dataclass(frozen=True, slots=True)
class Encoded:
    rows: Rows
    invalid: list[InvalidRecord]
    tombstones: int
    next_offset: int  # every record before it is accounted for above
    schema_ids: SchemaIds | None  # the schemas to learn or refuse before going on


class Encoder:
    """Encodes the records of one topic. Where the native engine was not built, fastavro stands in."""

    def __init__(
        self, engine: Literal["native", "fastavro"], framing: Framing, avro_keys: bool = False
    ) -> None:
        self._framing: Framing = framing
        self._avro_keys = avro_keys
        self._reference = ReferenceEngine(framing, avro_keys)
        self._engine: Engine = (
            NativeEngine(framing, avro_keys) if engine == "native" and NATIVE_AVAILABLE else self._reference
        )
        self._reasons: dict[SchemaIds, str] = {}
        self._marker = b""

    def learn(self, schema_id: SchemaId, plan: Plan, key_id: SchemaId = None) -> None:
        ids = SchemaIds(schema_id, key_id)
        self._reasons.pop(ids, None)
        self._marker = plan.marker
        for engine in {self._reference, self._engine}:
            engine.learn(ids, plan)

    def refuse(self, schema_id: SchemaId, reason: str, key_id: SchemaId = None) -> None:
        ids = SchemaIds(schema_id, key_id)
        self._reasons[ids] = reason
        self._engine.learn(ids, None)

    def encode(self, chunk: Chunk) -> Encoded:
        """Encode up to the end of the chunk, a schema not yet met, or the limit of one step.

        Raises BlockedError.
        """
        now = time.time_ns() // 1000
        step = self._engine.run(chunk, now)
        invalid = []
        for record in step.invalid:
            # Python would take seconds to fill a row to the limit again.
            reason = TOO_LARGE if record.offset in step.oversized else self._why(record, chunk.partition, now)
            invalid.append(InvalidRecord(record.offset, "decode", reason))
        schema_ids = (
            unframe(step.unknown_schema, self._framing, self._avro_keys).ids if step.unknown_schema else None
        )
        return Encoded(step.rows, invalid, step.tombstones, step.next_offset, schema_ids)

    def _why(self, record: Record, partition: Partition, now: int) -> str:
        """Go over a declined record again, slowly, so that reasons are worded in one place."""
        try:
            message = unframe(record, self._framing, self._avro_keys)
            if message.ids in self._reasons:
                return self._reasons[message.ids]
            self._reference.row(message, record, partition, now)
        except KeyDecodeError as error:
            return f"{error}. {key_hint(self._avro_keys)}"
        except DecodeError as error:
            advice = value_hint(record, self._framing, self._marker)
            return f"{error}. {advice}" if advice else str(error)
        raise BlockedError(
            "engine",
            f"The native engine declines offset {record.offset} of {partition}, which fastavro reads. "
            "This is a bug in kafka2bq: please report it, and set avro.engine: fastavro to go on.",
        )
