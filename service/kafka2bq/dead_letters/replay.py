"""Works through the dead letters, and remembers how far it has come."""

import asyncio
from collections.abc import Callable
from contextlib import suppress

from kafka2bq.config import Config
from kafka2bq.dead_letters.reader import DeadLetterReader, replay_group
from kafka2bq.dead_letters.replayer import Replayer
from kafka2bq.kafka import Cluster, Evicted, Group, Membership
from kafka2bq.model import Partition, Position
from kafka2bq.runtime import Supervisor

_RETRY_SECONDS = 0.2
_FOR_GOOD_MS = 100 * 365 * 86_400_000  # By default Kafka forgets an idle group's offsets after a week.


class Replay:
    """Reads the dead letters as a member of a group, so that two replays never take the same one."""

    def __init__(
        self,
        config: Config,
        cluster: Cluster,
        reader: DeadLetterReader,
        replayer: Replayer,
        stop: asyncio.Event,
        progress: Callable[[int, int], None] | None,
    ) -> None:
        subscription = {
            "group_id": replay_group(config),
            "topics": (config.dead_letters.topic,),
            "topic_pattern": None,
        }
        config = config.model_copy(update={"kafka": config.kafka.model_copy(update=subscription)})
        self._group = Group(cluster, config, offset_retention_ms=_FOR_GOOD_MS)
        self._reader = reader
        self._replayer = replayer
        self._stop = stop
        self._progress = progress

    async def run(self) -> None:
        try:
            while not await self._take_a_turn(await self._group.join()):
                pass
        finally:
            await self._group.leave()

    async def _take_a_turn(self, membership: Membership) -> bool:
        """Whether the replay is over, as opposed to cut short by a rebalance."""
        with suppress(Evicted):
            async with Supervisor() as supervisor:
                supervisor.spawn_daemon(membership.run())
                return await self._work(membership)
        return False

    async def _work(self, membership: Membership) -> bool:
        committed, done = await membership.committed(), 0
        unread = {
            partition: self._reader.unread(partition, committed.get(partition))
            for partition in membership.partitions
        }
        for partition, span in unread.items():
            async for letters, reached in self._reader.waiting(partition, span):
                await self._replayer.deliver(letters)
                await _commit(membership, partition, reached)
                if self._progress:
                    self._progress(done + reached - span.start, sum(map(len, unread.values())))
                if self._stop.is_set() or self._replayer.result.blocked:
                    return True
                if membership.revoked.is_set():
                    return False
            done += len(span)
        return True


async def _commit(membership: Membership, partition: Partition, offset: int) -> None:
    while True:
        if not await membership.commit({partition: Position(offset)}):
            return
        await asyncio.sleep(_RETRY_SECONDS)
