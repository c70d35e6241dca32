"""Medians over the rounds, and the ratios between them."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass
from statistics import median
from typing import Any, Self

from kafka2bq_loadtest.bench.contenders import BASELINE, Contender
from kafka2bq_loadtest.bench.figures import Figure
from kafka2bq_loadtest.bench.score import Score
from kafka2bq_loadtest.bench.workloads import Method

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
    """One contender on one workload. The ratios against the peers are of records per CPU-second."""

    records_per_cpu_second: Spread
    records_per_second: Spread
    peak_rss: Spread
    against_obvious: float | None
    against_java: float | None
    trials: Sequence[Score]
    figures: Mapping[Figure, Spread]  # those that the workload reports
    twin: str | None  # the contender that ran the commit of `--against`
    against_twin: Mapping[Figure, float]  # each figure's median, divided by the twin's


@dataclass(frozen=True)
class Result:
    """`records` and their sizes are those of the backlog with which each trial starts."""

    workload: str
    against: str | None
    rounds: int
    records: int
    partitions: int
    record_bytes: float
    records_per_batch: float
    contenders: Mapping[str, Standing]
    method: Method = Method.WINDOW
    topics: int = 1
    rate: float = 0  # of the records that were produced during a trial, each second


@dataclass(frozen=True)
class Comparison:
    """One contender's medians on `workload`, divided by those on `against`."""

    workload: str
    against: str
    contender: str
    records_per_cpu_second: float
    peak_rss: float
    figures: Mapping[Figure, float]  # those that both workloads report


def standings(
    contenders: Iterable[Contender], scores: Mapping[str, Sequence[Score]], figures: Sequence[Figure]
) -> dict[str, Standing]:
    def spread(name: str, figure: Figure) -> Spread:
        return Spread.of(getattr(score, figure) for score in scores[name])

    def spreads(name: str) -> dict[Figure, Spread]:
        return {figure: spread(name, figure) for figure in figures}

    def speed_up(name: str, rival: str | None) -> float | None:
        speed = Figure.RECORDS_PER_CPU_SECOND
        return spread(name, speed).median / spread(rival, speed).median if rival and rival in scores else None

    return {
        contender.name: Standing(
            spread(contender.name, Figure.RECORDS_PER_CPU_SECOND),
            spread(contender.name, Figure.RECORDS_PER_SECOND),
            spread(contender.name, Figure.PEAK_RSS),
            speed_up(contender.name, BASELINE.name),
            speed_up(contender.name, contender.java_rival),
            scores[contender.name],
            spreads(contender.name),
            contender.twin.name if contender.twin else None,
            _ratios(spreads(contender.name), spreads(contender.twin.name)) if contender.twin else {},
        )
        for contender in contenders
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
                    _ratios(ours.figures, theirs.figures),
                )


def as_document(results: Sequence[Result]) -> dict[str, Any]:
    """What `--json` prints."""

    def keyed(fields: Iterable[tuple[str, Any]]) -> dict[str, Any]:
        return {_JSON_KEYS.get(name, name): value for name, value in fields}

    return {
        "workloads": [asdict(result, dict_factory=keyed) for result in results],
        "comparisons": [asdict(comparison) for comparison in comparisons(results)],
    }


def _ratios(ours: Mapping[Figure, Spread], theirs: Mapping[Figure, Spread]) -> dict[Figure, float]:
    return {figure: ours[figure].median / base.median for figure, base in theirs.items() if base.median}
