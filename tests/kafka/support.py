"""Writing to Kafka with an independent client, and reading with ours."""

import asyncio
import time
from contextlib import asynccontextmanager

from aiokafka import AIOKafkaConsumer, TopicPartition
from confluent_kafka import Producer

from kafka2bq.engine import read_records
from kafka2bq.kafka import Fetcher
from kafka2bq.model import Record
from kafka2bq.runtime import Supervisor
from kafka2bq.units import MiB

PATIENCE = 60  # seconds, spent only by a test that fails
NOW = time.time_ns() // 1_000_000
HOUR = 3_600_000


async def until(condition):
    async with asyncio.timeout(PATIENCE):
        while not condition():  # noqa: ASYNC110 - what is watched has no event to wait on.
            await asyncio.sleep(0.01)


def producer(kafka, settings=None):
    """One whose batches end at each flush."""
    return Producer(kafka.client_config | {"linger.ms": 5000} | (settings or {}))


def send(producer, partition, records):
    failures = []
    for _, timestamp, key, value, headers in records:
        producer.produce(
            partition.topic,
            value,
            key,
            partition.number,
            on_delivery=lambda error, _: error and failures.append(error),
            timestamp=timestamp,
            headers=list(headers),
        )
    assert producer.flush(PATIENCE) == 0
    assert not failures


def varied(offsets):
    """Records with and without each optional part, whose times are not in order."""
    return [
        Record(
            offset,
            NOW - 1000 * (offset * 7 % 11),
            [b"key %d" % offset, None, b""][offset % 3],
            [b"value %d " % offset * 100, None, b"", b"\xff"][offset % 4],
            (("größe", b"\0"), ("empty", b""), ("empty", None))[: offset % 5],
        )
        for offset in offsets
    ]


@asynccontextmanager
async def running(cluster, prefetch_bytes=4 * MiB):
    source = Fetcher(cluster, prefetch_bytes)
    async with asyncio.timeout(PATIENCE), Supervisor() as supervisor:
        supervisor.spawn_daemon(source.run())
        yield source


async def drain(feed, end):
    records = []
    while feed.position < end:
        await feed.ready()
        chunk = feed.peek(end)
        records += read_records(chunk)
        feed.advance(chunk.next_offset)
    return records


async def read(cluster, partition, span):
    async with running(cluster) as source:
        with source.feed(partition, span.start) as feed:
            return await drain(feed, span.stop)


async def read_with_aiokafka(kafka, partition, span):
    theirs, records = TopicPartition(*partition), []
    consumer = AIOKafkaConsumer(
        bootstrap_servers=kafka.bootstrap_servers, isolation_level="read_committed", fetch_max_wait_ms=10
    )
    async with asyncio.timeout(PATIENCE), consumer:
        consumer.assign([theirs])
        consumer.seek(theirs, span.start)
        while await consumer.position(theirs) < span.stop:
            records += (await consumer.getmany(timeout_ms=50)).get(theirs, [])
    return [Record(r.offset, r.timestamp, r.key, r.value, tuple(r.headers)) for r in records]
