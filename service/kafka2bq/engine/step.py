"""What the two engines have in common."""

import hashlib
from functools import lru_cache
from typing import NamedTuple, Protocol

import orjson

from kafka2bq.formats import SchemaIds
from kafka2bq.limits import LAST_DAY, MAX_INSERT_ID_LENGTH
from kafka2bq.mapping import Plan
from kafka2bq.model import Chunk, Partition, Record, Rows

# Kafka stamps -1 for "no time", and takes any other number from a producer. The metadata column
# gets NULL for such a time, since it is no reason to refuse the message.
KAFKA_TIMES = range((LAST_DAY + 1) * 86_400_000)

_MAX_TOPIC_LENGTH = MAX_INSERT_ID_LENGTH - len(f"-{2**31}-{2**63}")


class Step(NamedTuple):
    """The work of one call. An engine only sorts records; the encoder says what is wrong with them."""

    rows: Rows
    invalid: list[Record]
    oversized: set[int]  # offsets among those whose rows are known to be too large
    tombstones: int
    next_offset: int
    unknown_schema: Record | None  # the record at `next_offset`, if its schema is what stopped the engine


class Engine(Protocol):
    def learn(self, ids: SchemaIds, plan: Plan | None) -> None:
        """Without a plan, records of these schemas are declined."""

    def run(self, chunk: Chunk, now: int) -> Step:
        """`now` is in microseconds since 1970."""


@lru_cache(maxsize=4096)
def row_opening(partition: Partition) -> bytes:
    """The start of each row of a partition, up to the offset in its insertId."""
    topic = partition.topic
    if len(topic) > _MAX_TOPIC_LENGTH:
        digest = hashlib.sha256(topic.encode()).hexdigest()[:16]
        topic = f"{topic[: _MAX_TOPIC_LENGTH - len(digest) - 1]}~{digest}"
    return b'{"insertId":' + orjson.dumps(f"{topic}-{partition.number}-")[:-1]
