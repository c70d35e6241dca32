"""Committed offsets with their metadata, which confluent-kafka writes with a closing NUL and cannot read."""

import asyncio
import json

from aiokafka import AIOKafkaConsumer, TopicPartition
from aiokafka.admin import AIOKafkaAdminClient


def positions(kafka, group):
    """The offset and the metadata by partition, for a group that reads one topic."""

    async def fetch():
        admin = AIOKafkaAdminClient(bootstrap_servers=kafka.bootstrap_servers)
        try:
            await admin.start()
            return await admin.list_consumer_group_offsets(group)
        finally:
            await admin.close()

    return {each.partition: (at.offset, at.metadata) for each, at in asyncio.run(fetch()).items()}


def commit(kafka, group, topic, offset, metadata):
    """Sets partition 0, in a group that has no members."""

    async def store():
        servers, partition = kafka.bootstrap_servers, TopicPartition(topic, 0)
        consumer = AIOKafkaConsumer(bootstrap_servers=servers, group_id=group, enable_auto_commit=False)
        async with consumer:
            consumer.assign([partition])
            await consumer.commit({partition: (offset, metadata)})

    asyncio.run(store())


def intent_in(metadata):
    return json.loads(metadata.removeprefix("kafka2bq:")) if metadata.startswith("kafka2bq:") else None
