"""From a topic's records to its table's rows."""

import asyncio
import math
import time
from typing import Literal

from kafka2bq.bigquery import Table
from kafka2bq.config import Config
from kafka2bq.engine import NATIVE_AVAILABLE, Encoded, Encoder
from kafka2bq.formats import Schema, SchemaError, SchemaId, SchemaIds
from kafka2bq.mapping import build_plan, with_key
from kafka2bq.model import BlockedError, Chunk, State
from kafka2bq.registry import NoSuchSchema, Schemas

# "Not found" is believed only for a while: a replica of the registry may lag, and an id may be issued later.
_NOT_FOUND_SECONDS = 10
_BLOCKED_SECONDS = 1


def engine_for(config: Config) -> Literal["native", "fastavro"]:
    return config.avro.engine if NATIVE_AVAILABLE else "fastavro"


class TopicEncoder:
    """Keeps an encoder supplied with plans that match the table as it is now."""

    _encoder: Encoder
    _known: set[SchemaIds]
    _version: int
    _expires: float

    def __init__(self, config: Config, schemas: Schemas, table: Table, named_table: str | None) -> None:
        self.table = table
        self.named_table = named_table  # as a backfill was given it
        self.waiting_for: State | None = None  # while it learns a schema
        self.diverted: dict[SchemaId, str] = {
            schema_id: f"schema {schema_id} is listed in dead_letters.schema_ids"
            for schema_id in config.dead_letters.schema_ids
        }
        self._config = config
        self._schemas = schemas
        self._learning = asyncio.Lock()
        self._blocked: dict[SchemaIds, tuple[BlockedError, float]] = {}
        self._start_afresh()

    def encode(self, chunk: Chunk) -> Encoded:
        self._stay_current()
        return self._encoder.encode(chunk)

    async def learn(self, schema_ids: SchemaIds) -> None:
        """Make `encode` able to get past these schemas. Raises BlockedError.

        All of a topic's partitions meet a new schema at once, and one attempt answers for them all.
        """
        async with self._learning:
            error, until = self._blocked.get(schema_ids, (None, -math.inf))
            if error and time.monotonic() < until:
                raise error.with_traceback(None)
            if schema_ids in self._known:
                return
            try:
                await self._learn(schema_ids)
            except BlockedError as error:
                self._blocked[schema_ids] = error, time.monotonic() + _BLOCKED_SECONDS
                raise
            finally:
                self.waiting_for = None
            self._known.add(schema_ids)

    async def _learn(self, schema_ids: SchemaIds) -> None:
        schema_id, key_id = schema_ids
        if reason := self.diverted.get(schema_id) or self.diverted.get(key_id):
            self._encoder.refuse(schema_id, reason, key_id)
            return
        try:
            self.waiting_for = State.REGISTRY
            value = await self._schemas.get(schema_id)
            schema = with_key(value, self._config.bigquery, await self._key_schema(key_id))
        except NoSuchSchema as error:
            self._encoder.refuse(schema_id, str(error), key_id)
            self._expires = min(self._expires, time.monotonic() + _NOT_FOUND_SECONDS)
            return
        try:
            self.waiting_for = State.BIGQUERY
            await self.table.accommodate(schema)
            self._stay_current()
            plan = build_plan(schema, self.table.columns, self.table.layout)
            self.table.nulled |= plan.nulls
            self._encoder.learn(schema_id, plan, key_id)
        except SchemaError as error:
            raise self._misfit(schema_ids, BlockedError("schema", str(error))) from None
        except BlockedError as error:
            if error.reason != "column_type":
                raise
            raise self._misfit(schema_ids, error) from None

    async def _key_schema(self, key_id: SchemaId) -> Schema | None:
        try:
            return None if key_id is None else await self._schemas.get(key_id)
        except NoSuchSchema:
            raise NoSuchSchema(
                f"the key's schema id, {key_id}, names no Avro schema in the registry. "
                "If the topic's keys are of another kind, set bigquery.key_format to text or bytes."
            ) from None

    def _misfit(self, schema_ids: SchemaIds, error: BlockedError) -> BlockedError:
        ids = (
            str(schema_ids.schema_id)
            if schema_ids.key_id is None
            else f"{schema_ids.schema_id} or the key's {schema_ids.key_id}"
        )
        way_out = "" if schema_ids.schema_id is None else f", or list {ids} in dead_letters.schema_ids"
        fix = f"Change the column, or map the topic to another table{way_out}."
        return BlockedError(error.reason, f"{self.table.id}: {str(error).rstrip('.')}. {fix}")

    def _stay_current(self) -> None:
        if self._version != self.table.version or time.monotonic() > self._expires:
            self._start_afresh()

    def _start_afresh(self) -> None:
        self._version, self._expires = self.table.version, math.inf
        self._known = set()
        self._encoder = Encoder(
            engine_for(self._config),
            "bare" if self._config.avro.schema_file else "confluent",
            self._config.bigquery.avro_keys,
        )
