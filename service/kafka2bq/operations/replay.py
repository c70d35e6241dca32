"""Works through the dead letters, and remembers how far it has come."""

import asyncio
from contextlib import suppress

from kafka2bq.config import Config
from kafka2bq.kafka import Evicted, Group, Membership, open_fetcher
from kafka2bq.model import Partition, Position
from kafka2bq.operations.reader import DeadLetterReader, replay_group
from kafka2bq.operations.replayer import Replayed, Replayer
from kafka2bq.pipeline import Context, Progress, launch
from kafka2bq.runtime import Supervisor

_RETRY_SECONDS = 0.2
_FOR_GOOD_MS = 100 * 365 * 86_400_000  # By default Kafka forgets an idle group's offsets after a week.


def replay_dead_letters(config: Config, progress: Progress | None = None) -> Replayed:
    async def replay(context: Context, stop: asyncio.Event) -> Replayed:
        # Each has a source of its own, since letters that are fetched ahead would leave the other no room.
        async with (
            open_fetcher(context.cluster) as letters,
            open_fetcher(context.cluster) as originals,
            Supervisor() as writers,
        ):
            reader = await DeadLetterReader.open(context, letters)
            replayer = Replayer(context, originals, writers)
            await _Replay(context, reader, replayer, stop, progress).run()
        return replayer.result

    return launch(config, replay, grace=config.flow.shutdown_timeout)


class _Replay:
    """Works through the mailbox as a member of a group, so that two replays never take the same letter."""

    def __init__(
        self,
        context: Context,
        reader: DeadLetterReader,
        replayer: Replayer,
        stop: asyncio.Event,
        progress: Progress | None,
    ) -> None:
        config = context.config
        subscription = {
            "group_id": replay_group(config),
            "topics": (config.dead_letters.topic,),
            "topic_pattern": None,
        }
        config = config.model_copy(update={"kafka": config.kafka.model_copy(update=subscription)})
        self._group = Group(context.cluster, config, offset_retention_ms=_FOR_GOOD_MS)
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
        if await membership.commit({partition: Position(offset)}):
            return
        await asyncio.sleep(_RETRY_SECONDS)
