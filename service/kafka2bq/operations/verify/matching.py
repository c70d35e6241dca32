"""Finds a place for each record of a partition, a whole batch at a time where it can."""

from dataclasses import dataclass, replace

from kafka2bq.engine import read_records
from kafka2bq.engine.records import corrupt, read_head
from kafka2bq.formats.wire import DecodeError, Reader
from kafka2bq.model import Chunk, Partition, Record, RecordBatch
from kafka2bq.operations.verify.letters import DeadLettered
from kafka2bq.operations.verify.report import Account, note
from kafka2bq.operations.verify.scan import Landed
from kafka2bq.operations.verify.scan_range import ScanRange


@dataclass(frozen=True)
class Matcher:
    account: Account
    landed: Landed
    dead_lettered: DeadLettered
    scan_range: ScanRange

    def match(self, chunk: Chunk) -> None:
        # The last batch of the range may go on beyond it, so the range's end says nothing of its own.
        end = chunk.next_offset if chunk.next_offset < self.account.next_offset else None
        bounds = [*(batch.base_offset for batch in chunk.batches[1:]), end]
        for batch, bound in zip(chunk.batches, bounds, strict=False):
            stop = batch.base_offset + batch.size
            run = range(max(batch.base_offset, chunk.first_offset), min(stop, chunk.next_offset))
            # Compaction can leave gaps in a batch, which then ends later than its size says.
            if self.landed.count(run) == len(run) and (
                stop == bound or stop == _last_offset(chunk, batch) + 1
            ):
                self.account.read += len(run)
                self.account.landed += len(run)
            else:
                for record in read_records(replace(chunk, batches=(batch,))):
                    self._match_record(chunk.partition, record)

    def _match_record(self, origin: Partition, record: Record) -> None:
        account = self.account
        account.read += 1
        if record.offset in self.landed:
            account.landed += 1
        elif record.value is None:
            account.tombstones += 1
        elif self.dead_lettered.holds(origin, record):
            account.dead_lettered += 1
        elif excuse := self.scan_range.excuse(record.timestamp):
            account.unverifiable += 1
            account.doubt(excuse)
        else:
            account.missing += 1
            note(account.missing_at, [record.offset])


def _last_offset(chunk: Chunk, batch: RecordBatch) -> int:
    records = Reader(batch.data)
    try:
        for _ in range(batch.size - 1):
            records.take(records.long())
        return read_head(records, batch).offset
    except DecodeError:
        raise corrupt(chunk, batch) from None
