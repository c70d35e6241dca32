"""A partition's state, with what the pipeline, the writer and the committer would tell it."""

from kafka2bq.bigquery import PendingWrite, UnflushedRows
from kafka2bq.bigquery.batch import Piece, RowBatch
from kafka2bq.config.sections import DeadLettersConfig
from kafka2bq.dead_letters import DeadLetterLimit
from kafka2bq.engine import Run
from kafka2bq.model import ENDLESS, BlockedError, Partition, Position, TransientError
from kafka2bq.pipeline.delivery import AtLeastOnce, ExactlyOnce
from kafka2bq.pipeline.partition import PartitionState
from tests.unit.support import rows_of

PARTITION = Partition("orders", 3)
ORIGIN = Position(100)
STREAM = "projects/p/datasets/d/tables/t/streams/s"
TIME, ROOM = 1700, 2500
BLOCKED, TRANSIENT = BlockedError("table", "It is gone."), TransientError("bigquery_error", "It is busy.")


class Driver:
    """There is a record at every other offset, with its offset in seconds for a timestamp."""

    def __init__(self, exactly_once):
        self.unflushed = UnflushedRows() if exactly_once else None
        delivery = ExactlyOnce(None, self.unflushed) if exactly_once else AtLeastOnce(None)
        limits = (DeadLetterLimit(DeadLettersConfig()) for _ in range(2))
        self.state = PartitionState(PARTITION, delivery, *limits)
        self._appended = 0

    def start(self, origin=ORIGIN, stop=ENDLESS):
        self.state.start(origin, stop, is_committed=True)
        return self.state

    def take(self, start, stop, now=0):
        self.state.take(Run(PARTITION, start, stop, 0, 0, 0, start * 1000), now)

    def land(self, start, stop):
        if self.unflushed:
            rows = rows_of("a " * len(range(start, stop, 2)), first_offset=start)
            self.unflushed.add(
                STREAM, self._appended, RowBatch([Piece(PendingWrite(rows, None, 0), 0, len(rows))])
            )
            self._appended += len(rows)
        self.state.settle(start, stop)

    def write(self, start, stop):
        self.take(start, stop)
        self.land(start, stop)

    def give_back(self, start, stop, error):
        self.state.fail(error)
        self.state.settle(start, stop, [range(start, stop)])

    def next_commit(self):
        return self.state.next_commit(TIME, ROOM)

    def commit_all(self):
        """Commit and flush until there is no more to do. Returns what is committed."""
        while commit := self.next_commit():
            self.state.commit_stored(commit)
            if commit.intent:
                self.state.flushed(commit.intent)
        return self.state.committed
