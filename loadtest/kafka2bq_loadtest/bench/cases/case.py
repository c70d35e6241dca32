"""What all the ways to time a contender share."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

from kafka2bq_loadtest.bench.contenders import Contender
from kafka2bq_loadtest.bench.figures import Figure
from kafka2bq_loadtest.bench.score import Score
from kafka2bq_loadtest.bench.setup import BenchSetup
from kafka2bq_loadtest.bench.workloads import Workload


@dataclass
class BenchCase(ABC):
    """One contender on one workload. It lives through all the rounds, and is scored once in each."""

    figures: ClassVar[Sequence[Figure]]  # to report, the chief one first

    setup: BenchSetup
    workload: Workload
    contender: Contender

    @abstractmethod
    def score(self) -> Score:
        """Run a trial with a new process."""
