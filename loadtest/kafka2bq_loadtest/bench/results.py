"""Medians over the rounds, and the ratios between them."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass
from statistics import median
from typing import Any, Self

from kafka2bq_loadtest.bench.contenders import BASELINE, CONTENDERS
from kafka2bq_loadtest.bench.score import Score

# Scripts read these two fields under the names that the first release gave them.
_JSON_KEYS = {"trials": "laps", "is_whole_trial": "is_whole_lap"}


@dataclass(frozen=True)
class Spread:
    median: float
    lowest: float
    highest: float

    @classmethod
    def of(cls, values: Iterable[float]) -> Self:
        ordered = sorted(values)
        return cls(median(ordered), ordered[0], ordered[-1])


@dataclass(frozen=True)
class Standing:
    """Ratios are of records per CPU-second."""

    records_per_cpu_second: Spread
    records_per_second: Spread
    peak_rss: Spread
    against_obvious: float | None
    against_java: float | None
    trials: Sequence[Score]


@dataclass(frozen=True)
class Result:
    workload: str
    against: str | None
    rounds: int
    records: int
    partitions: int
    record_bytes: float
    records_per_batch: float
    contenders: Mapping[str, Standing]


@dataclass(frozen=True)
class Comparison:
    """One contender's medians on `workload`, divided by those on `against`."""

    workload: str
    against: str
    contender: str
    records_per_cpu_second: float
    peak_rss: float


def standings(scores: Mapping[str, Sequence[Score]]) -> dict[str, Standing]:
    speeds = {
        name: Spread.of(trial.records_per_cpu_second for trial in trials) for name, trials in scores.items()
    }

    def ratio(name: str, rival: str | None) -> float | None:
        return speeds[name].median / speeds[rival].median if rival and rival in speeds else None

    return {
        name: Standing(
            speeds[name],
            Spread.of(trial.records_per_second for trial in trials),
            Spread.of(trial.peak_rss for trial in trials),
            ratio(name, BASELINE.name),
            ratio(name, CONTENDERS[name].java_rival),
            trials,
        )
        for name, trials in scores.items()
    }


def comparisons(results: Sequence[Result]) -> Iterator[Comparison]:
    by_workload = {result.workload: result.contenders for result in results}
    for result in results:
        for name, ours in result.contenders.items():
            if result.against and (theirs := by_workload.get(result.against, {}).get(name)):
                yield Comparison(
                    result.workload,
                    result.against,
                    name,
                    ours.records_per_cpu_second.median / theirs.records_per_cpu_second.median,
                    ours.peak_rss.median / theirs.peak_rss.median,
                )


def as_document(results: Sequence[Result]) -> dict[str, Any]:
    """What `--json` prints."""

    def keyed(fields: Iterable[tuple[str, Any]]) -> dict[str, Any]:
        return {_JSON_KEYS.get(name, name): value for name, value in fields}

    return {
        "workloads": [asdict(result, dict_factory=keyed) for result in results],
        "comparisons": [asdict(comparison) for comparison in comparisons(results)],
    }
