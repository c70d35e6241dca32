"""What is measured, and who runs it unless others are asked for."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

from kafka2bq_loadtest.bench.contenders import CONTENDERS, Commit, Contender
from kafka2bq_loadtest.bench.topics import ONE_PER_BATCH, Contents, beacons, flat, wide
from kafka2bq_loadtest.service import MODES


@dataclass(frozen=True)
class Workload:
    name: str
    contents: Contents
    regulars: Sequence[str]
    rounds: int
    tls: bool = False
    # Every contender starts this many records behind, and is timed until it has caught up.
    lag: int | None = None
    # The workload from which this one differs in one respect.
    against: str | None = None

    def contenders(self, only: Collection[str] = (), against: Commit | None = None) -> list[Contender]:
        is_open_to_peers = not (self.tls or self.lag)
        return [
            each
            for name, contender in CONTENDERS.items()
            if name in (only or self.regulars) and (contender.engine or is_open_to_peers)
            for each in contender.beside(against)
        ]


_BEACONS = Contents(beacons, 4_000_000)
_BEACONS_300 = replace(_BEACONS, partitions=300)
_BACKLOG = replace(_BEACONS, count=8_000_000)
_UNBATCHED = Contents(beacons, 600_000, settings=ONE_PER_BATCH)

_MODES = tuple(MODES)
_APIS = ("insert_all", "storage_write")
_FEW = (*_APIS, "obvious", "java_storage_write")

# By the name that `--workload` takes. One that is compared with another follows it.
WORKLOADS = {
    "beacons": [Workload("beacons", _BEACONS, tuple(CONTENDERS), rounds=3)],
    "beacons-300": [Workload("beacons-300", _BEACONS_300, _MODES, rounds=3, against="beacons")],
    "tls": [Workload("tls", _BEACONS, _APIS, rounds=3, tls=True, against="beacons")],
    "lag": [
        Workload("lag", _BACKLOG, _APIS, rounds=3, lag=_BACKLOG.count // 10),
        Workload("lag-x10", _BACKLOG, _APIS, rounds=1, lag=_BACKLOG.count, against="lag"),
    ],
    "flat": [Workload("flat", Contents(flat, 4_000_000, pace=2), _FEW, rounds=1)],
    "wide": [Workload("wide", Contents(wide, 400_000, pace=0.2), _FEW, rounds=1)],
    "unbatched": [Workload("unbatched", _UNBATCHED, _FEW, rounds=1)],
}
