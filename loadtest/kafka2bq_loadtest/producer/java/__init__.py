"""Apache Kafka's own producer, with its default settings.

It puts the batches of all partitions into one request. librdkafka sends a request for each batch, which on
hundreds of partitions overloads the broker. Its batches then grow with the load, and are cheaper to read.
"""

import json
import struct
import subprocess
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from pathlib import Path
from threading import Event

from kafka2bq_loadtest.errors import LoadtestError
from kafka2bq_loadtest.pace import Pace
from kafka2bq_loadtest.producer.produced import Produced
from kafka2bq_loadtest.producer.run import framing
from kafka2bq_loadtest.records import Records
from kafka2bq_loadtest.records.source import POOL_SIZE
from kafka2bq_loadtest.stack import Stack, jars
from kafka2bq_loadtest.stack.apache import JVM_OPTIONS
from kafka2bq_loadtest.stack.lifecycle import Resource

_SOURCE = Path(__file__).with_name("Relay.java")
_PAUSE = 0.001
_TIMEOUT = 150  # The producer itself gives a record up after two minutes.


class JavaProducer(Resource):
    """Sends keyed records at `rate` until `finish`. A thread paces them into the JVM's stdin."""

    def __init__(self, stack: Stack, topic: str, records: Records, rate: float) -> None:
        super().__init__()
        self._arguments = stack.kafka.bootstrap_servers, topic
        self._framing = framing(stack.registry, topic, records)
        self._records = records
        self._pace = Pace(rate)
        self._stopped = Event()

    def finish(self) -> Produced:
        """Returns once the broker has acknowledged every record."""
        self._stopped.set()
        sent = self._feeding.result(_TIMEOUT)
        report, _ = self._java.communicate(timeout=_TIMEOUT)
        if self._java.returncode:
            raise self._failure()
        return Produced(sent=sent, **json.loads(report))

    def _open(self, cleanup: ExitStack) -> None:
        self._log = cleanup.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
        command = ["java", *JVM_OPTIONS, "-cp", jars.classpath(), str(_SOURCE), *self._arguments]
        # It ends with its stdin, so it cannot outlive this process.
        self._java = subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=self._log
        )
        threads = cleanup.enter_context(ThreadPoolExecutor(1, "java-producer"))
        cleanup.callback(self._java.wait)
        cleanup.callback(self._java.kill)
        cleanup.callback(self._stopped.set)
        self._records.take(POOL_SIZE)  # Making up the pool would hold back the first second.
        assert self._java.stdout
        if not self._java.stdout.readline():
            raise self._failure()
        self._feeding = threads.submit(self._feed)

    def _feed(self) -> int:
        assert self._java.stdin
        began, sent = time.monotonic(), 0
        with suppress(BrokenPipeError):  # `finish` tells why the JVM has gone.
            while not self._stopped.wait(_PAUSE):
                due = self._records.take(self._pace.due(time.monotonic() - began, sent))
                self._java.stdin.write(
                    b"".join(_sized(key or b"") + _sized(self._framing + value) for key, value in due)
                )
                self._java.stdin.flush()
                sent += len(due)
        return sent

    def _failure(self) -> LoadtestError:
        self._log.seek(0)
        return LoadtestError(
            f"The Java producer, which needs a JDK, failed:\n{self._log.read(2000).decode(errors='replace')}"
        )


def _sized(data: bytes) -> bytes:
    return struct.pack(">i", len(data)) + data
