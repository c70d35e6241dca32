"""What there is to carry, and what one replica can."""

from dataclasses import dataclass, replace
from typing import Literal, Self, TypeAlias

from kafka2bq_loadtest.errors import UsageError
from kafka2bq_loadtest.result import LOCAL_SERVERS, Result

Mode: TypeAlias = Literal["insert_all", "storage_write", "exactly_once"]

DAY = 86_400
ASSUMED_RECORD_BYTES = 460  # a beacon
# Records per CPU-second in `loadtest bench --workload beacons`. Renew them with docs/performance.md.
BENCHMARK: dict[Mode, int] = {"insert_all": 493_000, "storage_write": 779_000, "exactly_once": 782_000}


@dataclass(frozen=True)
class Upserts:
    table_bytes: float
    max_staleness: float  # in seconds

    @property
    def merges_per_day(self) -> float:
        """The fewest that keep the table so fresh."""
        return DAY / self.max_staleness


@dataclass(frozen=True, kw_only=True)
class Workload:
    """Times are in seconds."""

    events_per_day: float
    peak_factor: float
    record_bytes: float
    retention: float
    location: str
    outage: float
    recover_within: float
    mode: Mode
    partitions: int | None = None  # that the topics have now
    upserts: Upserts | None = None

    @property
    def mean_rate(self) -> float:
        return self.events_per_day / DAY

    @property
    def peak_rate(self) -> float:
        return self.mean_rate * self.peak_factor

    @property
    def backlog(self) -> float:
        """What the outage leaves, if it comes at the peak."""
        return self.peak_rate * self.outage

    @property
    def recovery_rate(self) -> float:
        """What works the backlog off in time, while the peak goes on."""
        return self.peak_rate + self.backlog / self.recover_within


@dataclass(frozen=True)
class Capacity:
    """Of one replica with one core."""

    records_per_second: float
    is_measured: bool
    basis: str

    @classmethod
    def assumed(cls, mode: Mode, record_bytes: float) -> Self:
        basis = (
            f"That assumes the {BENCHMARK[mode]:,} records per CPU-second that `loadtest bench` measured on "
            "another machine, for a backlog of Avro beacons in full batches. Small batches and live traffic "
            "cost more for each record. Give --measure to test your own schema and batch size here"
        )
        return cls(BENCHMARK[mode], is_measured=False, basis=basis)._scaled(
            ASSUMED_RECORD_BYTES, record_bytes
        )

    @classmethod
    def measured(cls, result: Result, record_bytes: float) -> Self:
        # Results of version 0.1 count a wrong prediction as a failed check. It says nothing of the rate.
        if failed := [each.name for each in result.checks if not each.passed and each.name != "Prediction"]:
            raise UsageError(
                f"That run of {result.scenario} failed its checks: {', '.join(failed)}. "
                "Plan from one that passed."
            )
        rate = result.figures.get("warm_records_per_cpu_second", result.records_per_cpu_second)
        basis = "its records per CPU-second"
        if result.settings.get("servers") == LOCAL_SERVERS:
            # The rate that it held is that of the stand-in, which shares the machine.
            basis += " on the local stack. That leaves out any wait for BigQuery"
        elif result.peak_records_per_second is None:
            basis += ", as it never had lag to work off. That leaves out any wait for BigQuery"
        elif result.peak_records_per_second < rate:
            rate, basis = result.peak_records_per_second, "the rate that it held while it had lag"
        if not (rate > 0 and result.record_bytes > 0):
            raise UsageError(f"That run of {result.scenario} measured no rate. Plan from a longer one.")
        basis = f"That is from {_describe(result)}: {basis}"
        return cls(rate, is_measured=True, basis=basis)._scaled(result.record_bytes, record_bytes)

    def _scaled(self, measured_bytes: float, record_bytes: float) -> Self:
        """Smaller records earn no credit, since part of the cost is per record."""
        if record_bytes <= measured_bytes:
            return self
        return replace(
            self,
            records_per_second=self.records_per_second * measured_bytes / record_bytes,
            basis=f"{self.basis}. It is scaled down from records of {measured_bytes:,.0f} bytes",
        )


def _describe(result: Result) -> str:
    named = ("schema", "partitions", "batch_size")
    given = [f"{key.replace('_', ' ')} {result.settings[key]}" for key in named if key in result.settings]
    return f"a run of `{result.scenario}`" + (f" ({', '.join(given)})" if given else "")
