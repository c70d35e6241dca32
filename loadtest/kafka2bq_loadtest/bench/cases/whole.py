"""Times a backlog from the assignment of partitions to the last row.

This is for a backlog that has no steady middle: one that just fills the memory budget, comes in a few
large batches, or spends much of its cost on opening tables.
"""

from kafka2bq_loadtest.bench.cases.case import BenchCase
from kafka2bq_loadtest.bench.figures import Figure
from kafka2bq_loadtest.bench.score import Score


class WholeCase(BenchCase):
    figures = (
        Figure.RECORDS_PER_CPU_SECOND,
        Figure.CPU_SECONDS_PER_RECORD,
        Figure.RECORDS_PER_SECOND,
        Figure.PEAK_RSS,
    )

    def score(self) -> Score:
        return Score.of(self.setup.trial(self.contender, self.workload.backlog(self.setup.scale)))
