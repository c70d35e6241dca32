"""How records are serialized: schemas and framing, with no I/O."""

from kafka2bq.formats.avro.schema import Schema, SchemaError, parse_schema
from kafka2bq.formats.framing import SchemaId, SchemaIds

__all__ = ["Schema", "SchemaError", "SchemaId", "SchemaIds", "parse_schema"]
