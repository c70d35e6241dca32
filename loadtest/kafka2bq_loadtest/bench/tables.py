"""The results as plain text, the same in a pipe as on a terminal."""

from collections.abc import Iterable, Sequence

from kafka2bq.units import MiB
from kafka2bq_loadtest.bench.results import Comparison, Result, Spread, Standing


def result_table(result: Result) -> str:
    rounds = "1 round" if result.rounds == 1 else f"median of {result.rounds} rounds ± half their range"
    titles = ("", "records/CPU-second", "records/second", "peak RSS, MiB", "vs plain Python", "vs Java")
    lines = [
        f"{result.workload}: {result.records:,} records of {result.record_bytes:,.0f} bytes "
        f"on {result.partitions} partitions, {result.records_per_batch:,.0f} to a batch",
        *_aligned([titles, *(_row(name, standing) for name, standing in result.contenders.items())]),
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


def _row(name: str, standing: Standing) -> Sequence[str]:
    return (
        f"{name} *" if _has_whole_trial(standing) else name,
        _figure(standing.records_per_cpu_second),
        _figure(standing.records_per_second),
        _figure(standing.peak_rss, unit=MiB),
        *(f"{ratio:.1f}x" if ratio else "" for ratio in (standing.against_obvious, standing.against_java)),
    )


def _has_whole_trial(standing: Standing) -> bool:
    return any(trial.is_whole_trial for trial in standing.trials)


def _figure(spread: Spread, unit: int = 1) -> str:
    middle, half_range = f"{spread.median / unit:,.0f}", (spread.highest - spread.lowest) / 2
    return f"{middle} ±{half_range / spread.median:>3.0%}" if half_range else middle


def _aligned(rows: Sequence[Sequence[str]]) -> list[str]:
    first, *widths = (max(map(len, column)) for column in zip(*rows, strict=True))
    return ["   ".join([name.ljust(first), *map(str.rjust, cells, widths)]).rstrip() for name, *cells in rows]
