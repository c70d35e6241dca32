"""Each rule of the protocol, a way to take it out of the real code, and the harm that must follow.

Two rules are there for progress, and their harm is a stall. Without any other, rows repeat or are lost.
"""

import asyncio
import inspect
import textwrap
from collections import defaultdict
from collections.abc import Callable
from types import SimpleNamespace
from typing import NamedTuple

from kafka2bq.bigquery.storage import BufferedStream, flush
from kafka2bq.kafka import Group, Membership
from kafka2bq.pipeline.committer import Committer, _Account
from kafka2bq.pipeline.lane import Lane
from tests.simulation.chance import Fault
from tests.simulation.world import Symptom


class Rule(NamedTuple):
    remove: Callable
    harm: Symptom
    faults: list  # that bring the harm out soonest


def edit(function, old, new):
    """Swaps the function's code, so the edit holds under whatever name it was imported."""

    def apply(monkeypatch):
        source = inspect.getsource(function)
        assert source.count(old) == 1, f"{function.__qualname__} has changed, and {old!r} is not in it once"
        edited = {}
        exec(textwrap.dedent(source.replace(old, new)), function.__globals__, edited)
        monkeypatch.setattr(function, "__code__", edited[function.__name__].__code__)

    return apply


def share_streams(monkeypatch):
    """A worker's partitions take turns to append to one stream."""
    send = BufferedStream.send
    by_worker = defaultdict(lambda: SimpleNamespace(turn=asyncio.Lock(), place=(None, 0, None)))

    async def send_in_turn(self, batch):
        shared = by_worker[self._api]
        async with shared.turn:
            self.close()
            self._stream, self._end, self._unanswered = shared.place
            try:
                return await send(self, batch)
            finally:
                shared.place = self._stream, self._end, self._unanswered

    monkeypatch.setattr(BufferedStream, "send", send_in_turn)


RULES = {
    "a commit is fenced by its generation": Rule(
        edit(Membership.commit, "self.generation, self.member_id", '-1, ""'),
        Symptom.DUPLICATE,
        [Fault.FREEZE, Fault.LATE_REQUEST],
    ),
    "a commit is sent once": Rule(
        # It then passes for a commit that never left, which the committer tries again.
        edit(Membership.commit, "except Unanswered as", "except () as"),
        Symptom.DUPLICATE,
        [Fault.LATE_REQUEST],
    ),
    "an unanswered commit costs the member id": Rule(
        edit(Group.join, "self._last.has_unanswered_commit", "False"),
        Symptom.DUPLICATE,
        [Fault.LATE_REQUEST],
    ),
    "no fetch before the intent is recovered": Rule(
        edit(Lane._read, "Ledger(await self.recovery())", "self.ledger"),
        Symptom.DUPLICATE,
        [Fault.CRASH],
    ),
    "no commit before the intent is recovered": Rule(
        edit(_Account.next_step, " or self.lane.recovery", ""),
        Symptom.DUPLICATE,
        [Fault.COMMIT_TIMEOUT, Fault.BIGQUERY_DENIED, Fault.SLOW, Fault.LOST_REPLY],
    ),
    "each partition has its own stream": Rule(
        share_streams, Symptom.DUPLICATE, [Fault.PARTIAL_COMMIT, Fault.CRASH]
    ),
    "appends name their offset": Rule(
        edit(BufferedStream.send, "append(batch, self._end)", "append(batch)"),
        Symptom.DUPLICATE,
        [Fault.LOST_REPLY],
    ),
    "an intent waits for its dead letters": Rule(
        edit(
            Lane._settle,
            "await self._invalid_records.dead_letter(",
            "self.ledger.finish(range(chunk.first_offset, chunk.next_offset), holes=unfinished); "
            "await self._invalid_records.dead_letter(",
        ),
        Symptom.LOSS,
        [Fault.DEAD_LETTERS_DENIED, Fault.CRASH],
    ),
    "only a stored intent is flushed": Rule(
        edit(Committer._commit, "return stored", "return set(positions)"),
        Symptom.DUPLICATE,
        [Fault.PARTIAL_COMMIT, Fault.CRASH],
    ),
    "a flush that was done already is a success": Rule(
        edit(flush, "status.code == Code.ALREADY_EXISTS", "False"), Symptom.STALL, [Fault.LOST_REPLY]
    ),
    "the offset advances only after the flush": Rule(
        edit(
            Committer._flush,
            "assert unflushed",
            "unflushed.flushed(intent); account.visible, account.is_flushing = intent.next_offset, False",
        ),
        Symptom.LOSS,
        [Fault.BIGQUERY_DENIED, Fault.COMMIT_TIMEOUT, Fault.RESTART],
    ),
    "streams are never finalized": Rule(
        edit(
            Committer._recover,
            "intent = read_intent(found.metadata)",
            "intent = read_intent(found.metadata); "
            'await self._context.bigquery._write_api.call("finalize", intent.stream)',
        ),
        Symptom.STALL,
        [Fault.CRASH],
    ),
    "an unanswered append binds its offset": Rule(
        edit(BufferedStream._can_take, "is_free and ", ""),
        Symptom.LOSS,
        [Fault.LOST_REPLY, Fault.PASSING_ROW_ERROR],
    ),
    "discarded rows spoil a stream": Rule(
        edit(BufferedStream._can_take, " and self._stream != self._unflushed.spoiled", ""),
        Symptom.DUPLICATE,
        [Fault.DEAD_LETTERS_DENIED],
    ),
}
