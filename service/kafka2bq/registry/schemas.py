"""What the pipeline asks of a source of schemas, and the simplest one."""

from pathlib import Path
from typing import Protocol

from kafka2bq.config import read_text
from kafka2bq.formats import Schema, SchemaError, SchemaId, parse_schema
from kafka2bq.model import ConfigError


class NoSuchSchema(Exception):
    """The id is sure to name no Avro schema, so the record that carries it is at fault."""


class Schemas(Protocol):
    async def get(self, schema_id: SchemaId) -> Schema:
        """Waits out any outage. Raises NoSuchSchema or BlockedError."""


class SchemaFile:
    def __init__(self, path: Path) -> None:
        try:
            self.schema = parse_schema(read_text(path))
        except SchemaError as error:
            raise ConfigError(f"{path} is not an Avro schema: {error}") from None

    async def get(self, schema_id: SchemaId) -> Schema:
        return self.schema
