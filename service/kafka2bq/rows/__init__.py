"""Bytes to rows, with no I/O.

A writer's `Schema` and a table's `Column`s make a `Plan`, once. An `Encoder` then runs plans over chunks
of Kafka records with one of two engines that write the same bytes: `reference`, which is built on fastavro
and easy to read, and `native`, which is fast.
"""

from kafka2bq.rows.columns import Column, Layout
from kafka2bq.rows.descriptor import descriptor_for
from kafka2bq.rows.encoder import NATIVE_AVAILABLE, Encoded, Encoder
from kafka2bq.rows.evolution import Evolution, columns_for, evolve
from kafka2bq.rows.framing import SchemaId, SchemaIds
from kafka2bq.rows.keys import with_key
from kafka2bq.rows.plan import Plan
from kafka2bq.rows.planner import build_plan
from kafka2bq.rows.protobuf import delimiter
from kafka2bq.rows.records import pack_records, read_records
from kafka2bq.rows.schema import Schema, SchemaError, parse_schema

__all__ = [
    "NATIVE_AVAILABLE",
    "Column",
    "Encoded",
    "Encoder",
    "Evolution",
    "Layout",
    "Plan",
    "Schema",
    "SchemaError",
    "SchemaId",
    "SchemaIds",
    "build_plan",
    "columns_for",
    "delimiter",
    "descriptor_for",
    "evolve",
    "pack_records",
    "parse_schema",
    "read_records",
    "with_key",
]
