"""The arithmetic that leaves start-up and warm-up out.

A contender works on records before they land. While it is as far ahead at the end of a window as at the
start, that work cancels out. So the window opens once its queues have filled, and closes before they drain.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import linear_regression
from typing import NamedTuple, Self

_OPENING_SHARE = 0.3
_CLOSING_SHARE = 0.9


class Mark(NamedTuple):
    """The rows that had been stored at a moment, and the CPU time that had been used."""

    rows: int
    seconds: float
    cpu_seconds: float


@dataclass(frozen=True)
class Trial:
    """One process, from before its first row until its last one landed."""

    marks: Sequence[Mark]
    peak_rss: int

    def window(self, read_ahead: float, warm_up_seconds: float) -> list[Mark]:
        _start, first, *_ = self.marks
        total = self.marks[-1].rows
        closing = min(total * _CLOSING_SHARE, total - read_ahead)
        return [
            mark
            for mark in self.marks
            if closing * _OPENING_SHARE <= mark.rows <= closing
            and mark.seconds >= first.seconds + warm_up_seconds
        ]


@dataclass(frozen=True)
class Score:
    records_per_cpu_second: float
    records_per_second: float
    peak_rss: int
    seconds: float  # that were measured
    is_whole_trial: bool
    # Only some workloads measure the rest.
    core_share: float | None = None
    latency_p50: float | None = None  # in seconds
    latency_p99: float | None = None
    records_per_batch: float | None = None
    outage_rss: int | None = None  # the peak until BigQuery returned

    @property
    def cpu_seconds_per_record(self) -> float:
        return 1 / self.records_per_cpu_second

    @classmethod
    def between(cls, first: Mark, last: Mark, peak_rss: int) -> Self:
        """Scores a window of steady traffic, or of none."""
        rows, seconds, cpu_seconds = (after - before for before, after in zip(first, last, strict=True))
        speed = rows / cpu_seconds if cpu_seconds else 0
        return cls(speed, rows / seconds, peak_rss, seconds, False, core_share=cpu_seconds / seconds)

    @classmethod
    def of(cls, trial: Trial, window: Sequence[Mark] = ()) -> Self:
        """Without a window in which any CPU time passed, the whole trial counts."""
        is_whole_trial = not window or window[0].cpu_seconds == window[-1].cpu_seconds
        rows, seconds, cpu_seconds = zip(
            *((trial.marks[0], trial.marks[-1]) if is_whole_trial else window), strict=True
        )
        # Rows land in bursts, so a line through every mark is steadier than one through the two ends.
        return cls(
            1 / linear_regression(rows, cpu_seconds).slope,
            1 / linear_regression(rows, seconds).slope,
            trial.peak_rss,
            seconds[-1] - seconds[0],
            is_whole_trial,
        )
