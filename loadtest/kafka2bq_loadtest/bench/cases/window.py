"""Gives each contender a slice of the topic that keeps it busy for a few seconds, and times its middle."""

from dataclasses import dataclass

from kafka2bq_loadtest.bench.cases.case import BenchCase
from kafka2bq_loadtest.bench.figures import Figure
from kafka2bq_loadtest.bench.score import Score

_RUNNING_SECONDS = 4.5
_SHORTEST_WINDOW_SECONDS = 1.5
_KAFKA_COLUMN_BYTES = 30  # at least, in a row


@dataclass
class WindowCase(BenchCase):
    """Each trial's speed sizes the next one's slice."""

    figures = Figure.RECORDS_PER_CPU_SECOND, Figure.RECORDS_PER_SECOND, Figure.PEAK_RSS

    def __post_init__(self) -> None:
        self._rate = self.contender.expected_rate * self.workload.contents.pace

    def score(self) -> Score:
        setup, contender, scale = self.setup, self.contender, self.setup.scale
        read_ahead = self._read_ahead() * scale
        warm_up = contender.warm_up_on(setup.topics.partitions) * scale
        while True:
            records = self._rate * (warm_up + _RUNNING_SECONDS * scale) + read_ahead
            trial = setup.trial(contender, records)
            score = Score.of(trial, trial.window(read_ahead, warm_up))
            is_too_short = score.is_whole_trial or score.seconds < _SHORTEST_WINDOW_SECONDS
            if not is_too_short or records >= setup.topics.records or scale < 1:
                self._rate = score.records_per_second
                return score
            self._rate = max(score.records_per_second, self._rate) * 1.5

    def _read_ahead(self) -> float:
        """In records."""
        contender, topics = self.contender, self.setup.topics
        fetched = contender.fetched_bytes / topics.stored_bytes
        return fetched + contender.row_bytes / (topics.avro_bytes + _KAFKA_COLUMN_BYTES)
