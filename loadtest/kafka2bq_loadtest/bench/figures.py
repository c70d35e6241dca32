"""What the benchmark can report of a trial, and how each figure is printed."""

from enum import StrEnum
from typing import NamedTuple

from kafka2bq.units import MiB


class Figure(StrEnum):
    """Each value is an attribute of `Score`, and a key in the JSON output."""

    RECORDS_PER_CPU_SECOND = "records_per_cpu_second"
    CPU_SECONDS_PER_RECORD = "cpu_seconds_per_record"
    RECORDS_PER_SECOND = "records_per_second"
    RECORDS_PER_BATCH = "records_per_batch"
    CORE_SHARE = "core_share"
    LATENCY_P50 = "latency_p50"
    LATENCY_P99 = "latency_p99"
    PEAK_RSS = "peak_rss"
    OUTAGE_RSS = "outage_rss"


class Column(NamedTuple):
    title: str
    unit: float = 1
    decimals: int = 0

    def format(self, value: float) -> str:
        return f"{value / self.unit:,.{self.decimals}f}"


COLUMNS = {
    Figure.RECORDS_PER_CPU_SECOND: Column("records/CPU-second"),
    Figure.CPU_SECONDS_PER_RECORD: Column("CPU µs/record", 1e-6, decimals=1),
    Figure.RECORDS_PER_SECOND: Column("records/second"),
    Figure.RECORDS_PER_BATCH: Column("records/batch", decimals=2),
    Figure.CORE_SHARE: Column("% of a core", 0.01, decimals=3),
    Figure.LATENCY_P50: Column("p50, ms", 1e-3),
    Figure.LATENCY_P99: Column("p99, ms", 1e-3),
    Figure.PEAK_RSS: Column("peak RSS, MiB", MiB),
    Figure.OUTAGE_RSS: Column("RSS in the outage, MiB", MiB),
}
