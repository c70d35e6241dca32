"""The results as plain text, the same in a pipe as on a terminal."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from kafka2bq.units import MiB
from kafka2bq_loadtest.bench.figures import Figure
from kafka2bq_loadtest.bench.results import Comparison, Result, Spread, Standing


class _Column(NamedTuple):
    title: str
    unit: float = 1
    decimals: int = 0

    def cell(self, spread: Spread) -> str:
        middle = f"{spread.median / self.unit:,.{self.decimals}f}"
        half_range = (spread.highest - spread.lowest) / 2
        return f"{middle} ±{half_range / spread.median:>3.0%}" if half_range else middle


_COLUMNS = {
    Figure.RECORDS_PER_CPU_SECOND: _Column("records/CPU-second"),
    Figure.RECORDS_PER_SECOND: _Column("records/second"),
    Figure.PEAK_RSS: _Column("peak RSS, MiB", MiB),
}


def result_table(result: Result) -> str:
    rounds = "1 round" if result.rounds == 1 else f"median of {result.rounds} rounds ± half their range"
    lines = [
        f"{result.workload}: {result.records:,} records of {result.record_bytes:,.0f} bytes "
        f"on {result.partitions} partitions, {result.records_per_batch:,.0f} to a batch",
        *_aligned(list(_rows(result.contenders))),
        f"Every row arrived. Figures: {rounds}.",
    ]
    if any(map(_has_whole_trial, result.contenders.values())):
        lines.append("* Timed over a whole trial, warm-up included: the slice was too short for a window.")
    return "\n".join(lines)


def comparison_table(comparisons: Iterable[Comparison]) -> str:
    rows = (
        (
            f"{each.workload} against {each.against}: {each.contender}",
            f"{each.records_per_cpu_second:.0%}",
            f"{each.peak_rss:.0%}",
        )
        for each in comparisons
    )
    return "\n".join(_aligned([("", "records/CPU-second", "peak RSS"), *rows]))


def _rows(standings: Mapping[str, Standing]) -> Iterator[Sequence[str]]:
    figures = next(iter(standings.values())).figures
    yield "", *(_COLUMNS[figure].title for figure in figures), "vs plain Python", "vs Java"
    for name, standing in standings.items():
        yield (
            f"{name} *" if _has_whole_trial(standing) else name,
            *(_COLUMNS[figure].cell(spread) for figure, spread in standing.figures.items()),
            *(_times(ratio, decimals=1) for ratio in (standing.against_obvious, standing.against_java)),
        )
    for standing in standings.values():
        if standing.twin:
            ratios = (_times(standing.against_twin.get(figure), decimals=2) for figure in figures)
            yield standing.twin.replace("@", " vs "), *ratios, "", ""


def _has_whole_trial(standing: Standing) -> bool:
    return any(trial.is_whole_trial for trial in standing.trials)


def _times(ratio: float | None, decimals: int) -> str:
    return f"{ratio:.{decimals}f}x" if ratio else ""


def _aligned(rows: Sequence[Sequence[str]]) -> list[str]:
    """The first row holds the titles. A column with nothing under its title is left out."""
    columns = [column for column in zip(*rows, strict=True) if any(column[1:])]
    first, *widths = (max(map(len, column)) for column in columns)
    return [
        "   ".join([name.ljust(first), *map(str.rjust, cells, widths)]).rstrip()
        for name, *cells in zip(*columns, strict=True)
    ]
