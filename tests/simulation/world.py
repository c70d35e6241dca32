"""One schedule from start to end, and the verdict on it."""

import asyncio
from dataclasses import dataclass
from enum import Enum

from tests.simulation.bigquery import BigQueryModel
from tests.simulation.chance import FAULTY_SECONDS, Chance
from tests.simulation.coordinator import GroupCoordinator
from tests.simulation.fleet import Fleet
from tests.simulation.loop import VirtualLoop
from tests.simulation.network import Network
from tests.simulation.topic import PARTITIONS, Kind, Topic

_PATIENCE_SECONDS = 60
_LOOK_SECONDS = 0.5


class Symptom(Enum):
    DUPLICATE = "rows show more than once"
    LOSS = "records are behind the final offset, and neither rows nor dead letters"
    STALL = "offsets did not reach the end after the faults stopped"
    EARLY_COMMIT = "a committed offset passed records that did not show yet"
    WRONG_DEAD_LETTER = "good records were dead-lettered"
    EXCEPTION = "a worker failed"


@dataclass
class Outcome:
    seed: int
    symptoms: dict
    chance: Chance

    def __str__(self):
        findings = [f"{symptom.value}: {evidence}" for symptom, evidence in self.symptoms.items()]
        return "\n".join([self.chance.trace(), f"Seed {self.seed}:", *findings])


def simulate(seed, faults=None):
    """Needs `seams.install`. Unless the kinds of fault are given, the seed picks them."""
    chance = Chance(seed, VirtualLoop(), faults)
    return Outcome(seed, chance.loop.run_until_complete(World(chance).run()), chance)


class World:
    def __init__(self, chance):
        self.chance = chance
        self.topic = Topic(chance)
        self.bigquery = BigQueryModel(chance, self.topic)
        self.coordinator = GroupCoordinator(chance, on_commit=self._check_commit)
        self._fleet = Fleet(self)
        self.network = Network(chance, on_step=self._fleet.endanger)
        self._symptoms = {}

    async def run(self):
        await asyncio.sleep(FAULTY_SECONDS)
        if not await self._settles():
            self._report(Symptom.STALL, f"they stand at {self.coordinator.offsets}")
            self._fleet.restart()  # An offset that was set back does its harm only under the next owner.
            await self._settles()
        self._check_table()
        failures = [worker.failure for worker in self._fleet.workers if worker.failure]
        self._report(Symptom.EXCEPTION, "\n".join([*failures, *map(str, self.chance.loop.errors)]))
        symptoms = dict(self._symptoms)
        self.chance.note("the end")
        await self._fleet.dismantle()
        return symptoms

    async def _settles(self):
        """It takes two looks in a row, so that a worker which has just woken has time to do harm."""
        ends = {number: (len(kinds), "") for number, kinds in enumerate(self.topic.kinds)}
        was_done = False
        for _ in range(round(_PATIENCE_SECONDS / _LOOK_SECONDS)):
            is_done = self.coordinator.offsets == ends and not (self.network.late or self._fleet.pending)
            if was_done and is_done:
                return True
            was_done = is_done
            await asyncio.sleep(_LOOK_SECONDS)
        return False

    def _check_commit(self, number, offset):
        self._report(Symptom.EARLY_COMMIT, self._missing(number, offset))

    def _check_table(self):
        for number in range(PARTITIONS):
            committed, _ = self.coordinator.offsets.get(number, (0, ""))
            self._report(Symptom.LOSS, self._missing(number, committed))
        if all(worker.delivery == "exactly_once" for worker in self._fleet.workers):
            self._report(
                Symptom.DUPLICATE, [row for row, times in self.bigquery.visible.items() if times > 1]
            )
        good = [record for record in self.topic.dead_letters if self.topic.kind(record) is Kind.GOOD]
        self._report(Symptom.WRONG_DEAD_LETTER, good)

    def _missing(self, number, before):
        landed = self.bigquery.visible.keys() | self.topic.dead_letters
        return [record for record in self.topic.records(number, before) if record not in landed]

    def _report(self, symptom, evidence):
        if evidence:
            self._symptoms.setdefault(symptom, evidence)
