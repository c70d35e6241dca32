"""Measures the memory that a contender holds with a backlog to read, while BigQuery refuses every write."""

import time
from dataclasses import replace

from kafka2bq_loadtest.bench.cases.case import BenchCase
from kafka2bq_loadtest.bench.figures import Figure
from kafka2bq_loadtest.bench.running import RunningContender
from kafka2bq_loadtest.bench.score import Score
from kafka2bq_loadtest.stack.bigquery import Fault

# RSS has stopped growing when its peak has gained less than this share in this time.
_GROWTH, _STEADY_SECONDS = 0.01, 20
_LONGEST_OUTAGE_SECONDS = 300


class OutageCase(BenchCase):
    figures = Figure.OUTAGE_RSS, Figure.PEAK_RSS

    def score(self) -> Score:
        setup = self.setup
        # Calls about tables and streams still work, so records are really turned into rows.
        setup.stack.bigquery.inject(Fault("server_error", on="insert"))
        with setup.run(self.contender, setup.topics.records) as running:
            running.process.wait_until(lambda: running.progress().requests, "a write to be refused")
            outage_rss = self._settled_peak(running)
            setup.stack.bigquery.clear_faults()
            return replace(Score.of(running.follow()), outage_rss=outage_rss)

    def _settled_peak(self, running: RunningContender) -> int:
        process = running.process
        level, since = process.peak_rss, time.monotonic()

        def has_settled() -> bool:
            nonlocal level, since
            if process.peak_rss > level * (1 + _GROWTH):
                level, since = process.peak_rss, time.monotonic()
            return time.monotonic() - since >= _STEADY_SECONDS * self.setup.scale

        process.wait_until(has_settled, "its RSS to stop growing", _LONGEST_OUTAGE_SECONDS)
        return process.peak_rss
