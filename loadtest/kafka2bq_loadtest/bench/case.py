"""Gives each contender a slice of the topic that keeps it busy for a few seconds."""

from kafka2bq_loadtest.bench.contenders import Contender
from kafka2bq_loadtest.bench.score import Score
from kafka2bq_loadtest.bench.setup import BenchSetup
from kafka2bq_loadtest.bench.workloads import Workload

_RUNNING_SECONDS = 4.5
_SHORTEST_WINDOW_SECONDS = 1.5
_KAFKA_COLUMN_BYTES = 30  # at least, in a row


class BenchCase:
    """One contender on one workload. Each trial's speed sizes the next one's slice."""

    def __init__(self, setup: BenchSetup, workload: Workload, contender: Contender, scale: float = 1) -> None:
        self._setup = setup
        self._workload = workload
        self._contender = contender
        self._scale = scale
        self._rate = contender.expected_rate * workload.contents.pace

    def score(self) -> Score:
        setup, contender, scale = self._setup, self._contender, self._scale
        if lag := self._workload.lag:
            # A lag that just fills the budget is read to its end at once, and so has no middle.
            return Score.of(setup.trial(contender, lag * scale))

        read_ahead, warm_up = self._read_ahead() * scale, contender.warm_up_seconds * scale
        while True:
            records = self._rate * (warm_up + _RUNNING_SECONDS * scale) + read_ahead
            trial = setup.trial(contender, records)
            score = Score.of(trial, trial.window(read_ahead, warm_up))
            is_too_short = score.is_whole_trial or score.seconds < _SHORTEST_WINDOW_SECONDS
            if not is_too_short or records >= setup.topic.records or scale < 1:
                self._rate = score.records_per_second
                return score
            self._rate = max(score.records_per_second, self._rate) * 1.5

    def _read_ahead(self) -> float:
        """In records."""
        contender, topic = self._contender, self._setup.topic
        fetched = contender.fetched_bytes / topic.stored_bytes
        return fetched + contender.row_bytes / (topic.record_bytes + _KAFKA_COLUMN_BYTES)
