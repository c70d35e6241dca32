"""When the rows of many exactly-once partitions move, and how long a commit waits for them."""

import asyncio
import math
from types import SimpleNamespace

import pytest

from kafka2bq.bigquery import UnflushedRows
from kafka2bq.model import Partition
from kafka2bq.pipeline.delivery import AtLeastOnce, ExactlyOnce
from kafka2bq.pipeline.gathering import Gathering
from kafka2bq.pipeline.partition import PartitionState, Phase
from kafka2bq.runtime import Budget, now
from kafka2bq.units import MiB
from tests.unit.support import in_virtual_time


class Writer:
    """It has one row, which is acknowledged `seconds` after it is hurried."""

    has_row = True

    def __init__(self, seconds):
        self.seconds, self.state, self.held, self.hurried_at = seconds, None, None, None

    def hold(self, nbytes):
        self.held = nbytes

    def hurry(self):
        if self.has_row and self.hurried_at is None:
            self.hurried_at = now()
            asyncio.get_running_loop().call_later(self.seconds, self.state.ledger.finish, 0, 1)


def partitions(exactly_once, at_least_once=0, append_seconds=0.1, chunks=()):
    writers, states = [Writer(append_seconds) for _ in range(exactly_once + at_least_once)], {}
    for number, writer in enumerate(writers):
        delivery = ExactlyOnce(writer, UnflushedRows()) if number < exactly_once else AtLeastOnce(writer)
        writer.state = states[Partition("t", number)] = PartitionState(
            Partition("t", number), delivery, None, None
        )
        writer.state.phase = Phase.STREAMING
    fetcher = SimpleNamespace(is_collecting=False, linger=SimpleNamespace())
    positions = dict.fromkeys(states, SimpleNamespace(offset=1, chunks=chunks))
    return Gathering(states, positions, fetcher, Budget(64 * MiB)), fetcher, writers


@in_virtual_time
async def test_few_partitions_keep_their_own_pace():
    gathering, fetcher, writers = partitions(19)

    await gathering.gather(1, lambda: False)

    assert {(each.held, each.hurried_at) for each in writers} == {(0, None)}
    assert (now(), fetcher.linger.needed_at) == (0, -math.inf)


@in_virtual_time
async def test_commit_waits_for_the_fetch_and_then_for_the_appends():
    gathering, fetcher, writers = partitions(32)
    fetcher.is_collecting = True
    asyncio.get_running_loop().call_later(0.1, setattr, fetcher, "is_collecting", False)

    await gathering.gather(1, lambda: False)

    assert all(each.hurried_at >= 0.1 and each.state.ledger.acknowledged == 1 for each in writers)
    assert now() == pytest.approx(0.2, abs=0.05)
    assert (sum(each.held for each in writers), fetcher.linger.needed_at) == (8 * MiB, 1)


@in_virtual_time
async def test_rows_that_are_encoded_while_the_commit_waits_are_hurried_too():
    gathering, _, writers = partitions(32, chunks=(chunks := ["fetched"]))
    for writer in writers:
        writer.has_row = False

    def encode():
        chunks.clear()
        for writer in writers:
            writer.has_row = True

    asyncio.get_running_loop().call_later(0.1, encode)
    await gathering.gather(1, lambda: False)

    assert {each.state.ledger.acknowledged for each in writers} == {1}
    assert now() == pytest.approx(0.2, abs=0.05)


@in_virtual_time
async def test_partition_that_is_written_at_least_once_waits_for_no_commit():
    gathering, fetcher, writers = partitions(32, at_least_once=1)

    await gathering.gather(1, lambda: False)

    assert (writers[-1].held, fetcher.linger.needed_at) == (None, -math.inf)


@pytest.mark.parametrize(("is_cut_short", "seconds"), [(False, 0.5), (True, 0)])
@in_virtual_time
async def test_silent_broker_and_slow_appends_hardly_delay_the_commit(is_cut_short, seconds):
    gathering, fetcher, writers = partitions(32, append_seconds=60)
    fetcher.is_collecting = True

    await gathering.gather(1, lambda: is_cut_short)

    assert now() == pytest.approx(seconds, abs=0.03)
    assert all(each.hurried_at is not None for each in writers)
