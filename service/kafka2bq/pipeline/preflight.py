"""Mistakes that are better found at the start than waited out."""

import asyncio
import difflib
import time
from collections.abc import Collection

from kafka2bq.kafka import Cluster, LoginError
from kafka2bq.model import ConfigError, Failure, Partition, TransientError
from kafka2bq.pipeline.context import Context
from kafka2bq.runtime import retry_forever
from kafka2bq.telemetry import log

_PATIENCE_SECONDS = 5
_ABOUT_BROKERS = ("kafka_unreachable", "kafka_error")


async def preflight(context: Context, bigquery: bool = True) -> list[Partition]:
    """Returns the partitions to read. Raises Failure or BlockedError."""
    config = context.config
    for name, why in config.kafka.properties.ignored.items():
        log.info("property ignored", property=name, why=why)
    existing = await _first_contact(context.cluster, config.kafka.topics or None)
    for topic in config.kafka.topics:
        if topic not in existing:
            raise await _no_such_topic(context.cluster, "kafka.topics", topic)
    if (topic := config.dead_letters.topic or "") and not await _first_contact(context.cluster, [topic]):
        raise await _no_such_topic(context.cluster, "dead_letters.topic", topic)
    if bigquery and (credentials := context.bigquery.credentials):
        await retry_forever(credentials.token)
    partitions = [each for topic in existing if config.reads(topic) for each in existing[topic]]
    if not partitions:
        log.warning("no topic matches yet", topic_pattern=config.kafka.topic_pattern)
    return partitions


async def _first_contact(cluster: Cluster, topics: Collection[str] | None) -> dict[str, list[Partition]]:
    deadline = time.monotonic() + _PATIENCE_SECONDS
    while True:
        try:
            return await cluster.partitions(topics)
        except LoginError as rejection:
            raise Failure(str(rejection)) from None
        except TransientError as error:
            if time.monotonic() > deadline:
                advice = " Check kafka.bootstrap_servers." if error.reason in _ABOUT_BROKERS else ""
                raise Failure(f"{error}{advice}") from None
        await asyncio.sleep(0.5)


async def _no_such_topic(cluster: Cluster, key: str, topic: str) -> ConfigError:
    nearest = difflib.get_close_matches(topic, await _first_contact(cluster, None), n=1)
    advice = f"Create it, or did you mean {nearest[0]!r}?" if nearest else "Create it, or check the name."
    return ConfigError(f"{key}: topic {topic!r} does not exist. {advice}")
