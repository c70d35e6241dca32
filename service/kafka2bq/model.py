"""The few types that cross the borders between packages."""

from array import array
from dataclasses import dataclass
from enum import StrEnum
from typing import NamedTuple


class Partition(NamedTuple):
    topic: str
    number: int

    def __str__(self) -> str:
        return f"{self.topic}[{self.number}]"


class Position(NamedTuple):
    """What a group has committed for a partition."""

    offset: int
    metadata: str = ""


class TableId(NamedTuple):
    project: str
    dataset: str
    name: str

    def __str__(self) -> str:
        return f"{self.dataset}.{self.name}"


class Record(NamedTuple):
    """One Kafka record as Python objects: for dead letters and the fastavro engine, never the fast path."""

    offset: int
    timestamp: int  # milliseconds since 1970, or -1 where the producer set none
    key: bytes | None
    value: bytes | None
    headers: tuple[tuple[str, bytes | None], ...] = ()


class RecordBatch(NamedTuple):
    """One producer batch, checked and decompressed, its records still in Kafka's v2 wire format."""

    base_offset: int
    base_timestamp: int
    append_time: int | None  # where the broker stamps records, this replaces each one's own time
    size: int  # in records
    data: bytes | memoryview

    @property
    def produced(self) -> float | None:
        """In seconds since 1970."""
        milliseconds = self.base_timestamp if self.append_time is None else self.append_time
        return milliseconds / 1000 if milliseconds > 0 else None


@dataclass(frozen=True, slots=True)
class Chunk:
    """The records of one partition from `first_offset` up to, not including, `next_offset`.

    Kafka sends whole batches, so `batches` may also hold records on either side of that range, which
    readers skip. The range may hold no record at all: transaction markers and compaction leave gaps.
    """

    partition: Partition
    first_offset: int
    next_offset: int
    batches: tuple[RecordBatch, ...] = ()

    @property
    def nbytes(self) -> int:
        return sum(len(batch.data) for batch in self.batches)


@dataclass(frozen=True, slots=True)
class Rows:
    """Encoded rows, back to back, framed so that any run of them can go into a request as it is."""

    data: bytes
    ends: "array[int]"  # row i is data[ends[i - 1]:ends[i]]
    offsets: "array[int]"  # row i came from this Kafka offset

    def __len__(self) -> int:
        return len(self.ends)


class InvalidRecord(NamedTuple):
    """A record that can never become a row."""

    offset: int
    stage: str  # "decode" or "write"
    reason: str


class State(StrEnum):
    """What time goes to. More replicas help only with the first."""

    CPU = "cpu"
    KAFKA = "kafka"  # which includes having nothing to do
    BIGQUERY = "bigquery"
    REGISTRY = "registry"
    THROTTLE = "throttle"
    PERSON = "person"


class Failure(Exception):
    """Ends the process with a message that names the cause and the fix, and no traceback."""


class ConfigError(Failure):
    """The configuration, or a file that it names, cannot be used."""


class Stopped(Failure):
    """A signal ended a job before it had a result."""


class RecoverableError(Exception):
    """Keeps work from being done for now. Nothing is lost by it."""

    def __init__(self, reason: str, message: str) -> None:
        super().__init__(message)
        self.reason = reason  # one of a few fixed words, fit for a metric's label


class TransientError(RecoverableError):
    """It passes by itself, so the work is tried again without limit."""


class BlockedError(RecoverableError):
    """It needs an operator. The partitions concerned wait, and the others go on."""
