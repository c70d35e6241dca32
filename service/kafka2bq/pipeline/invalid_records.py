"""What happens to a partition's records that can never become rows."""

from collections import defaultdict

from kafka2bq.dead_letters import DeadLetter, DeadLetterLimit
from kafka2bq.engine import read_records
from kafka2bq.model import BlockedError, Chunk, InvalidRecord
from kafka2bq.pipeline.context import Context
from kafka2bq.pipeline.topic_encoder import TopicEncoder


class InvalidRecords:
    def __init__(self, context: Context, encoder: TopicEncoder) -> None:
        self._group = context.config.kafka.group_id
        self._table = encoder.named_table
        self._context = context
        self._max_ratio = context.config.dead_letters.max_ratio
        self._asked_for = set(encoder.diverted.values())
        # Decoding runs ahead of writing by a whole budget, so each stage is judged on what it has seen.
        self._limits: dict[str, DeadLetterLimit] = defaultdict(lambda: DeadLetterLimit(self._max_ratio))

    def object_to(self, stage: str, good: int, invalid: list[InvalidRecord]) -> BlockedError | None:
        """Why these records, found among so many good ones, must block the partition, if they must."""
        bad = [invalid_record for invalid_record in invalid if invalid_record.reason not in self._asked_for]
        if bad and not self._context.dead_letters:
            return BlockedError(
                "bad_record", f"{_first(bad)} Set dead_letters.topic to put such records aside."
            )
        if not self._limits[stage].admits(good + len(bad), len(bad)):
            return BlockedError(
                "too_many_bad_records",
                f"Over {100 * self._max_ratio:g}% of the recent records are bad. {_first(bad)} "
                "Fix the producer. To get past them, list its schema in dead_letters.schema_ids "
                "or raise dead_letters.max_ratio.",
            )
        return None

    async def dead_letter(self, chunk: Chunk, invalid: list[InvalidRecord]) -> None:
        if invalid:
            assert self._context.dead_letters
            reasons = {invalid_record.offset: invalid_record for invalid_record in invalid}
            letters = [
                DeadLetter(
                    chunk.partition,
                    record,
                    invalid_record.stage,
                    invalid_record.reason,
                    self._group,
                    self._table,
                )
                for record in read_records(chunk)
                if (invalid_record := reasons.get(record.offset))
            ]
            await self._context.dead_letters.store(letters)
            self._context.tally.add(chunk.partition.topic, dead_letters=len(letters))


def _first(invalid: list[InvalidRecord]) -> str:
    offset, _, reason = min(invalid)
    return f"The record at offset {offset} cannot become a row: {reason.rstrip('.')}."
