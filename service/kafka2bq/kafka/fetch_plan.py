"""What the next fetch from a broker asks for. No I/O."""

from collections.abc import Iterable
from typing import NamedTuple

from kafka2bq.kafka.position import FetchBuffer, FetchPosition
from kafka2bq.kafka.protocol.fetch import Asked
from kafka2bq.runtime import Budget
from kafka2bq.units import MiB

_USUAL_BATCH_LIMIT = 1 * MiB  # Asked for less than its next batch, a partition mostly gets nothing.


class FetchPlan(NamedTuple):
    asked: list[Asked]
    expected_bytes: float  # of records that are known to be there
    leaves_out: bool  # some partition that may be wanted at any moment


def plan_fetch(
    positions: Iterable[FetchPosition], budget: Budget, max_bytes: int, partition_bytes: int, now: float
) -> FetchPlan:
    """`positions` come least recently served first.

    Partitions at the head of their logs cost little, and go first so that no backlog crowds them out.
    Those with a backlog are asked for only as far as their buffers and the answer have room.
    """
    rooms: dict[FetchBuffer, float] = {}
    limits: dict[FetchBuffer, int] = {}
    first: list[Asked] = []
    at_head: list[Asked] = []
    behind: list[Asked] = []
    expected, leaves_out = 0.0, False
    reserve, spare = budget.reserve, float(min(max_bytes, budget.shared))
    for position in positions:
        if not position.is_active or position.retry_at > now:
            leaves_out |= position.offset < position.stop and not position.error
            continue
        if (limit := limits.get(buffer := position.buffer)) is None:
            room = rooms[buffer] = buffer.room(now)
            limit = limits[buffer] = room and min(partition_bytes, max(int(room), _USUAL_BATCH_LIMIT))
        if not limit:
            leaves_out = True
        elif position.end <= position.offset:
            at_head.append((position.partition, position.offset, limit))
        else:
            size = min(limit, (position.end - position.offset) * position.bytes_per_offset)
            if rooms[buffer] <= 0 or (size > reserve and spare <= 0):
                leaves_out = True
                continue
            rooms[buffer], spare, expected = rooms[buffer] - size, spare - size, expected + size
            # Only the first partition with records is sure to get a batch that is larger than its limit.
            place = first if position.is_starved and not first else at_head if size <= reserve else behind
            place.append((position.partition, position.offset, limit))
    return FetchPlan(first + at_head + behind, expected, leaves_out)
