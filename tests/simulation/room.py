"""The checks on one worker's memory, and on its count of the work in flight."""

from kafka2bq.model import Chunk
from tests.simulation.symptoms import Symptom
from tests.simulation.topics import PARTITIONS, TEXT_BYTES, Kind

_ROW_BYTES = 2 * TEXT_BYTES + 60  # with its record
_UNDECODABLE_BYTES = 500  # with its reason


class RoomWatch:
    def __init__(self, world, name, pipeline):
        self._report, self._name, self._pipeline = world.report, name, pipeline
        batch = max(len(each.data) for batches in world.topics.batches.values() for each in batches)
        undecodable = sum(kinds.count(Kind.UNDECODABLE) for kinds in world.topics.kinds.values())
        # The fetcher may overdraw by a batch from each broker, and it cannot foresee the chunks' own size.
        # A step may overdraw by one row, and by the invalid records that it meets.
        overdrafts = {
            "chunks": len(world.brokers.nodes) * batch + sum(Chunk(each, 0, 0).nbytes for each in PARTITIONS),
            "rows": _ROW_BYTES + undecodable * _UNDECODABLE_BYTES,
        }
        budgets = {"chunks": pipeline._fetcher.budget, "rows": pipeline._rows}
        self._bounds = [(what, each, each.limit + overdrafts[what]) for what, each in budgets.items()]

    def check(self):
        """At any moment."""
        for what, budget, bound in self._bounds:
            if not 0 <= budget.used <= bound:
                symptom = Symptom.OVERDRAFT if budget.used > 0 else Symptom.MISCOUNT
                self._report(symptom, f"{self._name} holds {budget.used} bytes of {what}, of {budget.limit}")
        for state in self._pipeline.states.values():
            if state.pending < 0:
                self._report(Symptom.MISCOUNT, f"{self._name} has {state.pending} for {state.partition}")

    def check_is_idle(self):
        """Once all is committed. Only the room for the answers to its fetches is still leased."""
        if held := self._pipeline.in_flight_bytes:
            self._report(Symptom.LEAK, f"{self._name} is idle, and holds {held} bytes")

    def check_all_is_back(self):
        for what, budget, _ in self._bounds:
            if budget.used:
                self._report(Symptom.LEAK, f"{self._name} has ended, and holds {budget.used} bytes of {what}")
