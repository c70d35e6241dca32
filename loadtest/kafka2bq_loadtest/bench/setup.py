"""One topic and one stand-in, on which every contender runs in turn."""

import json
import subprocess
import tempfile
import time
import uuid
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing, contextmanager
from pathlib import Path

from google.cloud.bigquery import SchemaField, Table

from kafka2bq_loadtest.bench.contenders import Contender
from kafka2bq_loadtest.bench.score import Mark, Trial
from kafka2bq_loadtest.bench.topics import Topic
from kafka2bq_loadtest.errors import LoadtestError
from kafka2bq_loadtest.service import KAFKA2BQ, ServiceProcess
from kafka2bq_loadtest.stack import DATASET, Stack
from kafka2bq_loadtest.stack.lifecycle import wait_until
from kafka2bq_loadtest.stack.servers import merge

# A contender slower than this is taken to be stuck.
_START_UP_SECONDS = 60
_RECORDS_PER_SECOND = 500


class BenchSetup:
    def __init__(self, stack: Stack, topic: Topic, environment: Mapping[str, str] = {}) -> None:
        self.topic = topic
        self._stack = stack
        self._environment = environment
        self._columns = _columns(topic.schema)

    def trial(self, contender: Contender, records: float) -> Trial:
        """Run a new process over about the last `records` of the topic, into a new table."""
        starts = self.topic.tail(records)
        expected = self.topic.records - sum(starts.values())
        name, stats = f"bench_{uuid.uuid4().hex[:12]}", self._stack.bigquery.stats

        with self.table(name) as table:
            with self._process(contender, name, starts) as process:

                def progress() -> int:
                    if not contender.writes_rows:
                        return _last_number(process.stdout)
                    # Flushes trail the work by a varying time, so visible rows alone would not follow it.
                    seen = stats(table)
                    return seen.rows + seen.unflushed_rows

                if contender.engine:
                    _await_assignment(process, contender.engine)
                trial = _follow(process, progress, expected, f"the last row of {contender.name}")
                process.wait_until(lambda: not stats(table).unflushed_rows, "the last flush")

            if contender.writes_rows and (found := self._stack.bigquery.landed(table).distinct) != expected:
                raise LoadtestError(
                    f"{contender.name} landed {found:,} distinct rows for {expected:,} records."
                )
        return trial

    @contextmanager
    def table(self, name: str) -> Iterator[str]:
        """Deleted afterwards, so that the stand-in is no slower for whoever runs last."""
        table = f"{DATASET}.{name}"
        with closing(self._stack.bigquery.client()) as client:
            client.create_table(Table(f"{client.project}.{table}", self._columns))
            yield table
            client.delete_table(table)

    def _process(self, contender: Contender, name: str, starts: Mapping[int, int]) -> ServiceProcess:
        self._stack.kafka.commit(name, self.topic.name, starts)
        config = self._stack.config(self.topic.name, kafka={"group_id": name}, bigquery={"table": name})
        environment = {**self._environment, **contender.environment}
        return ServiceProcess(
            merge(config, contender.overrides), command=contender.command(), env=environment
        )


def _columns(schema: str) -> list[SchemaField]:
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "value.avsc")
        file.write_text(schema)
        printed = subprocess.check_output([*KAFKA2BQ, "schema", file])
    return [SchemaField.from_api_repr(column) for column in json.loads(printed)]


def _await_assignment(process: ServiceProcess, engine: str) -> None:
    # The service falls back when its native engine was not built, which would mislabel the figures.
    if (actual := process.wait_for("starting")["engine"]) != engine:
        raise LoadtestError(
            f"kafka2bq ran on its {actual} engine, not on {engine}. "
            "Install a C compiler, then install kafka2bq again."
        )
    # Asked often, since the clock of a whole trial starts here.
    wait_until(lambda: process.events("assigned") or process.exit_code is not None, "partitions", every=0.002)


def _follow(process: ServiceProcess, progress: Callable[[], int], expected: int, what: str) -> Trial:
    marks = [Mark(0, time.monotonic(), process.cpu_seconds)]

    def is_done() -> bool:
        if (rows := progress()) > marks[-1].rows:
            marks.append(Mark(rows, time.monotonic(), process.cpu_seconds))
        return rows >= expected

    process.wait_until(is_done, what, timeout=_START_UP_SECONDS + expected / _RECORDS_PER_SECOND)
    return Trial(marks, process.peak_rss)


def _last_number(output: str) -> int:
    """On a finished line."""
    finished, _, _ = output.rpartition("\n")
    return int(finished.rpartition("\n")[-1] or 0)
