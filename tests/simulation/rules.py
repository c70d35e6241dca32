"""Each rule of the service, the subclass that takes it out, and the harm that must follow."""

from typing import NamedTuple

from tests.simulation import removals
from tests.simulation.chance import Fault
from tests.simulation.symptoms import Symptom


class Rule(NamedTuple):
    removal: type
    harm: Symptom
    faults: list  # that bring the harm out soonest


RULES = {
    "a commit is fenced by its generation": Rule(
        removals.CommitsUnfenced, Symptom.DUPLICATE, [Fault.FREEZE, Fault.LATE_REQUEST]
    ),
    "a commit is sent once": Rule(removals.CommitsAgain, Symptom.DUPLICATE, [Fault.LATE_REQUEST]),
    "an unanswered commit costs the member id": Rule(
        removals.KeepsItsMemberId, Symptom.DUPLICATE, [Fault.LATE_REQUEST]
    ),
    "no fetch before the intent is recovered": Rule(
        removals.FetchesBeforeRecovery, Symptom.DUPLICATE, [Fault.COMMIT_TIMEOUT, Fault.LOSE_SOME]
    ),
    "no commit before the intent is recovered": Rule(
        removals.CommitsBeforeRecovery,
        Symptom.DUPLICATE,
        [Fault.COMMIT_TIMEOUT, Fault.TABLE_DENIED, Fault.LOSE_SOME, Fault.LOST_REPLY],
    ),
    "each partition has its own stream": Rule(
        removals.SharesItsStream, Symptom.DUPLICATE, [Fault.PARTIAL_COMMIT, Fault.LOSE_SOME]
    ),
    "appends name their offset": Rule(removals.AppendsAtNoOffset, Symptom.DUPLICATE, [Fault.LOST_REPLY]),
    "an intent waits for its dead letters": Rule(
        removals.FinishesBeforeDeadLetters, Symptom.LOSS, [Fault.DEAD_LETTERS_DENIED, Fault.CRASH]
    ),
    "only a stored intent is flushed": Rule(
        removals.TakesEachCommitAsStored, Symptom.DUPLICATE, [Fault.PARTIAL_COMMIT, Fault.LOSE_SOME]
    ),
    "a flush that was done already is a success": Rule(
        removals.FailsARepeatedFlush, Symptom.STALL, [Fault.LOST_REPLY]
    ),
    "the offset advances only after the flush": Rule(
        removals.AdvancesBeforeTheFlush, Symptom.LOSS, [Fault.TABLE_DOWN, Fault.LOSE_SOME, Fault.RESTART]
    ),
    "streams are never finalized": Rule(removals.FinalizesAFormerOwnersStream, Symptom.STALL, [Fault.CRASH]),
    "an unanswered append binds its offset": Rule(
        removals.ReusesAnUnansweredOffset, Symptom.LOSS, [Fault.LOST_REPLY, Fault.PASSING_ROW_ERROR]
    ),
    "discarded rows spoil a stream": Rule(
        removals.AppendsAfterDiscardedRows, Symptom.DUPLICATE, [Fault.DEAD_LETTERS_DENIED]
    ),
    "a commit stops at the first unfinished offset": Rule(
        removals.CommitsPastGaps, Symptom.EARLY_COMMIT, [Fault.AT_LEAST_ONCE, Fault.SLOW]
    ),
    "finished ranges are committed, so that a restart while blocked repeats no row": Rule(
        removals.CommitsNoFinishedRanges, Symptom.DUPLICATE, [Fault.AT_LEAST_ONCE, Fault.NO_DEAD_LETTER_TOPIC]
    ),
    "chunks that are dropped give their room back": Rule(
        removals.KeepsTheRoomOfDroppedChunks, Symptom.LEAK, [Fault.LOSE_SOME]
    ),
    "rows that are abandoned give their room back": Rule(
        removals.KeepsAbandonedRows, Symptom.LEAK, [Fault.CANCEL]
    ),
    "a fetch asks for no more than its room": Rule(removals.AsksForMoreThanItsRoom, Symptom.OVERDRAFT, []),
    "a step ends when its room is used": Rule(removals.EncodesPastItsRoom, Symptom.OVERDRAFT, []),
    "a run is pending until it settles": Rule(removals.CountsNoRuns, Symptom.MISCOUNT, []),
    "chunks that cannot be encoded are dropped": Rule(
        removals.KeepsStaleChunks, Symptom.STARVATION, [Fault.LONG_OUTAGE, Fault.TABLE_DOWN]
    ),
    "a table leaves room for the others": Rule(
        removals.TakesAllTheRoom, Symptom.STARVATION, [Fault.LONG_OUTAGE, Fault.TABLE_DOWN]
    ),
    "an offset that cannot be read holds up only its partition": Rule(
        removals.ReadsAllOffsetsOrNone, Symptom.STARVATION, [Fault.LONG_OUTAGE, Fault.OFFSET_READS_DENIED]
    ),
    "a stalled writer's rows are read again": Rule(
        removals.DropsItsQueueWhenStalled, Symptom.LOSS, [Fault.LONG_OUTAGE, Fault.TABLE_DOWN]
    ),
    "an absent registry makes no dead letter": Rule(
        removals.BlamesRecordsForTheRegistry, Symptom.WRONG_DEAD_LETTER, [Fault.REGISTRY_DOWN]
    ),
    "no task outlives the service": Rule(
        removals.LeavesItsDeadLettersRunning, Symptom.LINGERING, [Fault.CANCEL, Fault.SLOW]
    ),
    "a partition that is lost is read no more": Rule(
        removals.KeepsReadingALostPartition, Symptom.EXCEPTION, [Fault.LOSE_SOME]
    ),
}
