"""Lists and replays the dead letters that are waiting."""

import asyncio

from kafka2bq.config import Config
from kafka2bq.dead_letters import (
    DeadLetterReader,
    DeadLetterTopic,
    Listing,
    Replay,
    Replayed,
    Replayer,
    count_by_reason,
    waiting_letters,
)
from kafka2bq.kafka import open_fetcher
from kafka2bq.model import ConfigError
from kafka2bq.pipeline import Context, Progress, launch, preflight
from kafka2bq.runtime import Supervisor


def list_dead_letters(config: Config) -> Listing:
    async def count(context: Context, _stop: asyncio.Event) -> Listing:
        await _topic(context)
        async with open_fetcher(context.cluster) as fetcher:
            return await count_by_reason(waiting_letters(config, context.cluster, fetcher))

    return launch(config, count, grace=0)


def replay_dead_letters(config: Config, progress: Progress | None = None) -> Replayed:
    async def replay(context: Context, stop: asyncio.Event) -> Replayed:
        cluster, topic = context.cluster, await _topic(context)
        # Each has a fetcher of its own, since letters that are fetched ahead could leave the other no room.
        async with (
            open_fetcher(cluster) as letters,
            open_fetcher(cluster) as originals,
            Supervisor() as writes,
        ):
            reader = await DeadLetterReader.open(config, cluster, letters)
            replayer = Replayer(cluster, originals, context.bigquery, context.encoder, topic, writes)
            await Replay(config, cluster, reader, replayer, stop, progress).run()
        return replayer.result

    return launch(config, replay, grace=config.flow.shutdown_timeout)


async def _topic(context: Context) -> DeadLetterTopic:
    if not context.dead_letters:
        raise ConfigError("dead_letters.topic is not set, so there are no dead letters.")
    await preflight(context, bigquery=False)
    return context.dead_letters
