"""A record's key as one more column.

A table is fitted to a value and its key at once, so the two travel as one `Schema`.
"""

from kafka2bq.config import BigQueryConfig
from kafka2bq.formats import Schema
from kafka2bq.formats.avro.schema import Field

_KEYED = "keyed"


def with_key(value: Schema, config: BigQueryConfig, avro_key: Schema | None = None) -> Schema:
    """`value` and the key that the config asks for, if any. An Avro key that is null has no schema."""
    if config.key_column is None:
        return value
    key = {"avro": avro_key or Schema("null"), "text": Schema("string"), "bytes": Schema("bytes")}
    return keyed(value, Field(config.key_column, key[config.key_format]))


def keyed(value: Schema, key: Field) -> Schema:
    return Schema(_KEYED, value.name, fields=(Field("value", value), key))


def split_key(schema: Schema) -> tuple[Schema, Field | None]:
    """The value's schema, and the key's under the name of its column."""
    if schema.kind != _KEYED:
        return schema, None
    value, key = schema.fields
    return value.type, key
