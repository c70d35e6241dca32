"""Failures that last a while, and each touch only some of the partitions."""

import math

from tests.simulation.chance import FAULTY_SECONDS, Fault
from tests.simulation.topics import PARTITIONS, TABLES

# For each kind of outage, what it must strike to hold up a partition.
_SUBJECT_OF = {
    Fault.TABLE_DENIED: lambda partition: TABLES[partition.topic],
    Fault.TABLE_DOWN: lambda partition: TABLES[partition.topic],
    Fault.COMMITS_DENIED: lambda partition: partition.topic,
    Fault.FETCHES_DENIED: lambda partition: partition.topic,
    Fault.OFFSET_READS_DENIED: lambda partition: partition.topic,
    Fault.TOPIC_DENIED: lambda partition: partition.topic,
    Fault.REGISTRY_DOWN: lambda partition: partition.topic,
    Fault.DEAD_LETTERS_DENIED: lambda partition: partition.topic,
    Fault.NO_LEADER: lambda partition: partition,
}
_WEIGHTS = {Fault.TABLE_DOWN: 4}  # Only when it is long does it stall a writer.


class Outages:
    """Most pass by themselves. A long one lasts until `end` is called."""

    def __init__(self, chance):
        self.stuck = []  # the partitions that the long one may hold up
        self._chance = chance
        self._ends = {}  # by fault and subject
        kinds = [fault for fault in _SUBJECT_OF if fault in chance.faults]
        if kinds and Fault.LONG_OUTAGE in chance.faults:
            [fault] = chance.choices(kinds, [_WEIGHTS.get(each, 1) for each in kinds])
            subject_of = _SUBJECT_OF[fault]
            subject = subject_of(chance.choice(PARTITIONS))
            self.stuck = [each for each in PARTITIONS if subject_of(each) == subject]
            chance.after(chance.choice([0, chance.uniform(0, FAULTY_SECONDS)]), self._begin, fault, subject)

    def holds(self, fault, subject, odds):
        """Asked for each request that it would fail. One may begin then, at these odds."""
        chance = self._chance
        if fault not in chance.faults:
            return False
        now, key = chance.loop.time(), (fault, subject)
        if now >= self._ends.get(key, 0) and chance.strikes(fault, odds, subject):
            self._ends[key] = now + chance.uniform(0, 1.5)
        return now < self._ends.get(key, 0)

    def end(self):
        self._chance.note("all outages end")
        self._ends.clear()

    def _begin(self, fault, subject):
        self._chance.record(Fault.LONG_OUTAGE)
        self._chance.record(fault, subject)
        self._ends[fault, subject] = math.inf
