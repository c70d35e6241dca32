"""Who takes part."""

import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, Self

from kafka2bq.limits import STREAMS_PER_SECOND
from kafka2bq.units import MiB
from kafka2bq_loadtest import commits
from kafka2bq_loadtest.peers import java
from kafka2bq_loadtest.service import KAFKA2BQ_RUN, MODES


@dataclass(frozen=True)
class Commit:
    """kafka2bq as it was at a commit, and the environment variables under which that version runs."""

    hash: str
    environment: Mapping[str, str]

    @classmethod
    def install(cls, name: str) -> Self:
        full_hash = commits.resolve(name)
        return cls(full_hash[:7], commits.environment(commits.install(full_hash)))


@dataclass(frozen=True)
class Contender:
    """A program that takes `-c FILE`. A consumer streams that config's topic until it is killed."""

    name: str
    # A guess at its beacons per second. It sizes the first slice, and enters no figure.
    expected_rate: float
    command: Callable[[], Sequence[str]] = lambda: KAFKA2BQ_RUN
    overrides: Mapping[str, Any] = field(default_factory=dict)
    # The most that it holds ahead of what has landed, as fetched batches and as finished rows.
    fetched_bytes: int = 0
    row_bytes: int = 0
    warm_up_seconds: float = 0
    # Live traffic brings few records, and fewer fetches, so a JIT compiler takes longer over it.
    live_warm_up_seconds: float = 10
    writes_rows: bool = True
    reads_only_avro: bool = False
    java_rival: str | None = None
    environment: Mapping[str, str] = field(default_factory=dict)
    # The same contender at the commit that `--against` names.
    twin: "Contender | None" = None

    @property
    def engine(self) -> str | None:
        """None for all but kafka2bq."""
        engine: str | None = self.overrides.get("avro", {}).get("engine")
        return engine

    def warm_up_on(self, partitions: int) -> float:
        """Seconds from its first row. Under exactly-once, partitions get their streams in turn."""
        is_exactly_once = self.overrides.get("bigquery") == MODES["exactly_once"]
        return partitions / STREAMS_PER_SECOND if is_exactly_once else self.warm_up_seconds

    def beside(self, commit: Commit | None) -> list[Self]:
        """This contender, followed by its twin if it is kafka2bq or its producer, and there is a commit."""
        if not (commit and (self.engine or self is PRODUCER)):
            return [self]
        twin = replace(self, name=f"{self.name}@{commit.hash}", environment=commit.environment)
        return [replace(self, twin=twin), twin]


def _peer(module: str) -> Callable[[], Sequence[str]]:
    return lambda: (sys.executable, "-m", f"kafka2bq_loadtest.peers.{module}")


# The default budget of 128 MiB: a quarter for fetched batches, which one answer may exceed, and the rest.
_FETCHED_BYTES, _ROW_BYTES = 40 * MiB, 96 * MiB

BASELINE = Contender("obvious", 14_000, _peer("obvious"), fetched_bytes=5 * MiB)

PRODUCER = Contender("producer", 0, lambda: (sys.executable, "-m", "kafka2bq_loadtest", "produce"))

_ALL = (
    *(
        Contender(
            mode,
            350_000,
            overrides={"avro": {"engine": "native"}, "bigquery": settings},
            fetched_bytes=_FETCHED_BYTES,
            row_bytes=_ROW_BYTES,
            java_rival=f"java_{settings['api']}",
        )
        for mode, settings in MODES.items()
    ),
    # Its rows never queue, and a slice that outlasted its prefetch would take most of a minute.
    Contender("fastavro", 5_500, overrides={"avro": {"engine": "fastavro"}}),
    BASELINE,
    *(
        Contender(
            name,
            45_000,
            command,
            fetched_bytes=10 * MiB,
            warm_up_seconds=20,
            live_warm_up_seconds=90,
            reads_only_avro=True,
        )
        for name, command in {
            "java_insert_all": partial(java.command, "insert_all"),
            "java_storage_write": partial(java.command, "storage_write"),
        }.items()
    ),
    Contender("floor", 2_000_000, _peer("floor"), fetched_bytes=_FETCHED_BYTES, writes_rows=False),
    PRODUCER,
)

CONTENDERS = {contender.name: contender for contender in _ALL}
