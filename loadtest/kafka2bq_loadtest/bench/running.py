"""A contender's process during a trial, and how far it has got."""

import time
from collections.abc import Sequence
from dataclasses import dataclass

from kafka2bq_loadtest.bench.contenders import Contender
from kafka2bq_loadtest.bench.score import Mark, Trial
from kafka2bq_loadtest.service import ServiceProcess
from kafka2bq_loadtest.stack.bigquery import Progress, StandIn

# A contender slower than this is taken to be stuck.
_START_UP_SECONDS = 60
_RECORDS_PER_SECOND = 500


@dataclass
class RunningContender:
    contender: Contender
    process: ServiceProcess
    bigquery: StandIn
    tables: Sequence[str]
    expected: int  # Whoever produces more records during the trial adds them.

    def progress(self) -> Progress:
        return self.bigquery.progress(self.tables)

    def mark(self) -> Mark:
        return Mark(self._stored(), time.monotonic(), self.process.cpu_seconds)

    def hold(self, seconds: float) -> None:
        """Let it run. Raises if it exits."""
        until = time.monotonic() + seconds
        self.process.wait_until(
            lambda: time.monotonic() >= until, "the end of the trial", timeout=2 * seconds + 1
        )

    def follow(self) -> Trial:
        """Mark its progress until the last row is stored, and then wait until that row is visible."""
        marks = [Mark(0, time.monotonic(), self.process.cpu_seconds)]

        def is_done() -> bool:
            if (mark := self.mark()).rows > marks[-1].rows:
                marks.append(mark)
            return mark.rows >= self.expected

        timeout = _START_UP_SECONDS + self.expected / _RECORDS_PER_SECOND
        self.process.wait_until(is_done, f"the last row of {self.contender.name}", timeout)
        trial = Trial(marks, self.process.peak_rss)
        self.process.wait_until(lambda: not self.progress().unflushed_rows, "the last flush")
        return trial

    def _stored(self) -> int:
        if not self.contender.writes_rows:
            return _last_number(self.process.stdout)
        # Flushes trail the work by a varying time, so visible rows alone would not follow it.
        progress = self.progress()
        return progress.rows + progress.unflushed_rows


def _last_number(output: str) -> int:
    """On a finished line."""
    finished, _, _ = output.rpartition("\n")
    return int(finished.rpartition("\n")[-1] or 0)
