"""The records that wait in the dead-letter topic."""

from collections import defaultdict
from collections.abc import Mapping
from typing import Self

from kafka2bq.dead_letters import Origin, waiting_letters
from kafka2bq.kafka import Fetcher
from kafka2bq.ledger import Ledger
from kafka2bq.model import Partition, Record
from kafka2bq.pipeline import Context


class DeadLettered:
    """A letter that has been replayed is left out: its record must have a row."""

    def __init__(self) -> None:
        self._origins: dict[Origin, Ledger] = defaultdict(lambda: Ledger(0))

    @classmethod
    async def within(cls, spans: Mapping[Partition, range], context: Context, fetcher: Fetcher) -> Self:
        found = cls()
        if context.dead_letters:
            async for letter in waiting_letters(context.config, context.cluster, fetcher):
                if (offset := letter.record.offset) in spans.get(letter.origin, ()):
                    found._origins[Origin.of(letter)].finish(offset, offset + 1)
        return found

    def holds(self, origin: Partition, record: Record) -> bool:
        ledger = self._origins.get(Origin.of_record(origin, record))
        return bool(ledger and record.offset not in ledger.next_gap(record.offset))
