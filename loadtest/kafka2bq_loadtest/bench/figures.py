"""What the benchmark can report of a trial."""

from enum import StrEnum


class Figure(StrEnum):
    """Each value is an attribute of `Score`, and a key in the JSON output."""

    RECORDS_PER_CPU_SECOND = "records_per_cpu_second"
    RECORDS_PER_SECOND = "records_per_second"
    PEAK_RSS = "peak_rss"
