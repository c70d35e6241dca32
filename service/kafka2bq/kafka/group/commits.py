"""The commits of one member id: one at a time, each sent once, and only for what the member holds."""

import asyncio
from collections.abc import Callable, Collection, Coroutine, Iterator, Mapping
from typing import Any, NamedTuple, NoReturn

from kafka2bq.kafka.group.coordinator import Coordinator
from kafka2bq.kafka.protocol.connection import Unanswered
from kafka2bq.kafka.protocol.errors import Code
from kafka2bq.model import Partition, Position, RecoverableError, TransientError
from kafka2bq.runtime import run_until
from kafka2bq.telemetry import report_retry
from kafka2bq.units import KiB

Errors = dict[Partition, RecoverableError]
Codes = dict[Partition, int]

FENCED = (Code.UNKNOWN_MEMBER_ID, Code.FENCED_MEMBER_EPOCH)
# Our next join or heartbeat brings the new epoch, or finds that we are out of the group.
_REBALANCING = (Code.ILLEGAL_GENERATION, Code.REBALANCE_IN_PROGRESS, Code.STALE_MEMBER_EPOCH)
# The coordinator stores a commit as one batch, and gives either code for one over its topic's limit.
_TOO_LARGE = (Code.INVALID_COMMIT_OFFSET_SIZE, Code.UNKNOWN_SERVER_ERROR)
_COMMIT_BYTES, _LEAST_COMMIT_BYTES = 512 * KiB, 4 * KiB
_RECORD_OVERHEAD = 50  # bytes for each partition in that batch, besides names and metadata


class Evicted(Exception):
    """The partitions may have a new owner already, so nothing more can be committed."""


class RebalancingError(TransientError):
    """The commit was not stored, and can be built again in a moment."""

    def __init__(self) -> None:
        super().__init__("kafka_error", "The group is rebalancing.")


class MetadataTooLargeError(TransientError):
    """The brokers' offset.metadata.max.bytes is lower than usual."""


class Claim(NamedTuple):
    """These change as one, because a broker checks the epoch of a commit and never whose partition it is."""

    epoch: int  # the generation, in a classic group
    partitions: frozenset[Partition]


class Commits:
    def __init__(
        self,
        coordinator: Coordinator,
        send: Callable[[int, Mapping[Partition, Position]], Coroutine[Any, Any, Codes]],
    ) -> None:
        """`send` makes one request under that epoch."""
        self.claim = Claim(0, frozenset())
        self._coordinator = coordinator
        self._send_request = send
        self._turn = asyncio.Lock()
        self._commit_bytes = _COMMIT_BYTES
        self._ended = asyncio.Event()
        self._eviction = ""

    async def commit(self, positions: Mapping[Partition, Position]) -> Errors:
        """Returns why any partition was not stored. Raises Evicted."""
        errors: Errors = {}
        async with self._turn:
            for part in self._split(positions):
                errors |= await self._commit(part)
        return errors

    async def give_up(self, partitions: Collection[Partition]) -> None:
        """Once this returns, no commit of ours for them can still be stored. Raises Evicted."""
        async with self._turn:
            self._check_membership()
            self.claim = self.claim._replace(partitions=self.claim.partitions.difference(partitions))

    def end(self, cause: str) -> Evicted:
        """Abandon the commit in flight, and send no other."""
        self._eviction = self._eviction or cause
        self._ended.set()
        return Evicted(self._eviction)

    async def raise_when_ended(self) -> NoReturn:
        await self._ended.wait()
        raise Evicted(self._eviction)

    def _check_membership(self) -> None:
        if self._eviction:
            raise Evicted(self._eviction)

    def _split(self, positions: Mapping[Partition, Position]) -> Iterator[dict[Partition, Position]]:
        part, size = dict[Partition, Position](), 0
        for partition in sorted(positions):
            own = self._stored_bytes(partition, position := positions[partition])
            if (size := size + own) > self._commit_bytes and part:
                yield part
                part, size = {}, own
            part[partition] = position
        yield part

    def _stored_bytes(self, partition: Partition, position: Position) -> int:
        return (
            _RECORD_OVERHEAD + len(self._coordinator.group_id) + len(partition.topic) + len(position.metadata)
        )

    async def _commit(self, positions: dict[Partition, Position]) -> Errors:
        self._check_membership()
        epoch, held = self.claim
        if not positions.keys() <= held:
            return dict.fromkeys(positions, RebalancingError())
        try:
            codes = await self._send_once(epoch, positions)
        except RecoverableError as unsent:
            report_retry(unsent)
            return dict.fromkeys(positions, unsent)
        if any(code in _TOO_LARGE for code in codes.values()):
            size = sum(self._stored_bytes(*each) for each in positions.items())
            self._commit_bytes = max(size // 2, _LEAST_COMMIT_BYTES)
        kinds = sorted({(partition.topic, code) for partition, code in codes.items() if code})
        errors = {kind: self._error_for(*kind) for kind in kinds}
        return {partition: errors[partition.topic, code] for partition, code in codes.items() if code}

    async def _send_once(self, epoch: int, positions: dict[Partition, Position]) -> Codes:
        """A commit with no answer could still land on top of a later one, unless its member id is gone."""
        try:
            codes = await run_until(self._ended, self._send_request(epoch, positions))
        except Unanswered:
            codes = None
        except asyncio.CancelledError:
            self.end("a commit was abandoned")
            raise
        if codes is None:
            raise self.end("a commit got no answer")
        if Code.REQUEST_TIMED_OUT in codes.values():
            raise self.end("a commit timed out in the broker")
        return codes

    def _error_for(self, topic: str, code: int) -> RecoverableError:
        if code in FENCED:
            raise self.end(f"the group has moved on ({Code(code).name})")
        if code in _REBALANCING:
            return RebalancingError()
        report_retry(error := self._coordinator.error_for(code, f"a commit for topic {topic}"))
        if code == Code.INVALID_COMMIT_OFFSET_SIZE and self._commit_bytes > _LEAST_COMMIT_BYTES:
            return TransientError("kafka_error", str(error))  # Smaller parts may yet be taken.
        if code == Code.OFFSET_METADATA_TOO_LARGE:
            return MetadataTooLargeError(error.reason, str(error))
        return error
