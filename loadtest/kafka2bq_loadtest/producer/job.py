"""The work of one process: take what is due, send it, report."""

import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from kafka2bq_loadtest.pace import Pace
from kafka2bq_loadtest.producer.limit import generator_was_limit
from kafka2bq_loadtest.producer.produced import Produced
from kafka2bq_loadtest.producer.sender import Sender
from kafka2bq_loadtest.producer.settings import ProducerSettings
from kafka2bq_loadtest.records import Records
from kafka2bq_loadtest.records.mix import Mix

_PAUSE = 0.002
# So few records are still in the processor's cache when their turn comes to be sent.
_HANDFUL = 200


@dataclass(frozen=True)
class Job:
    client_config: Mapping[str, Any]
    topics: Sequence[str]
    framing: bytes
    settings: ProducerSettings
    pace: Pace
    mix: Mix

    def connect(self) -> Sender:
        return Sender(self.client_config, self.topics, self.framing, self.settings)

    def run(
        self,
        sender: Sender,
        records: Records,
        on_progress: Callable[[Produced], object],
        is_stopped: Callable[[], bool],
    ) -> Produced:
        pace, watch = self.pace, _Stopwatch()
        while not is_stopped() and not sender.error:
            elapsed = watch.seconds
            has_more = self._send(sender, records, pace.due(elapsed, sender.sent))
            sender.read_reports()
            on_progress(self._progress(sender, watch))
            if not has_more or pace.is_over(elapsed, sender.sent):
                break
            if not pace.due(elapsed, sender.sent):
                time.sleep(_PAUSE)

        was_limit = generator_was_limit(
            seconds=watch.seconds,
            scheduled=sender.sent / pace.rate,
            waited=sender.waited,
            client_cpu=watch.cpu_of_other_threads,
        )
        sender.flush()
        produced = replace(self._progress(sender, watch), was_limit=was_limit, cpu_seconds=watch.cpu)
        sender.close()
        counted = sender.statistics
        return replace(
            produced, requests=counted.requests, batches=counted.batches, batch_bytes=counted.batch_bytes
        )

    def _send(self, sender: Sender, records: Records, count: int) -> bool:
        """False if the records ran out."""
        for done in range(0, count, _HANDFUL):
            wanted = min(count - done, _HANDFUL)
            handful = records.take(wanted)
            sender.send(self.mix.apply(handful))
            if len(handful) < wanted:
                return False
        return True

    def _progress(self, sender: Sender, watch: "_Stopwatch") -> Produced:
        return Produced(
            sent=sender.sent,
            acknowledged=sender.acknowledged,
            failed=sender.failed,
            value_bytes=sender.value_bytes,
            seconds=watch.seconds,
            error=sender.error,
            bad=self.mix.bad,
        )


class _Stopwatch:
    def __init__(self) -> None:
        self._wall, self._process, self._thread = time.monotonic(), time.process_time(), time.thread_time()

    @property
    def seconds(self) -> float:
        return time.monotonic() - self._wall

    @property
    def cpu(self) -> float:
        return time.process_time() - self._process

    @property
    def cpu_of_other_threads(self) -> float:
        return self.cpu - (time.thread_time() - self._thread)
