"""For a record that was refused: what it seems to be instead, and which setting would read it."""

from kafka2bq.formats.avro.single_object import MAGIC, MARKER_SIZE
from kafka2bq.formats.framing import VALUE_HEADER, Framing
from kafka2bq.model import Record

_USE_A_FILE = "set avro.schema_file in place of schema_registry"


def value_hint(record: Record, framing: Framing, marker: bytes) -> str | None:
    """`marker` is that of avro.schema_file, where there is one."""
    value = record.value or b""
    has_header = dict(record.headers).get(VALUE_HEADER) is not None
    has_prefix = len(value) >= 5 and value[0] == 0
    is_single_object = len(value) >= MARKER_SIZE and value.startswith(MAGIC)
    if (value.lstrip()[:1], value.rstrip()[-1:]) in ((b"{", b"}"), (b"[", b"]")):
        setting = "avro.schema_file" if framing == "bare" else "schema_registry"
        return f"It looks like JSON text, but {setting} is for binary Avro: check the producer's serializer."
    if value.startswith(b"Obj\1"):
        return "It looks like an Avro container file, but each message must be one Avro value."
    if framing == "confluent":
        if has_header or has_prefix:
            return None
        if is_single_object:
            return f"It looks like Avro's single-object encoding: {_USE_A_FILE}."
        return f"If the topic holds bare Avro, {_USE_A_FILE}."
    if has_header or (has_prefix and value[1] == 0):
        return "It looks like Avro framed with a schema id: set schema_registry in place of avro.schema_file."
    if is_single_object and not value.startswith(marker):
        theirs, ours = (each[len(MAGIC) : MARKER_SIZE].hex() for each in (value, marker))
        return (
            f"It looks like Avro's single-object encoding with the fingerprint {theirs}, "
            f"but that of avro.schema_file is {ours}: point the setting at the producer's schema."
        )
    return None


def key_hint(avro_keys: bool) -> str:
    others = "text or bytes" if avro_keys else "avro or bytes"
    return f"If the topic's keys are of another kind, set bigquery.key_format to {others}."
