"""Sends records to a topic at a set pace, and counts what the broker acknowledges."""

from kafka2bq_loadtest.producer.produced import Produced
from kafka2bq_loadtest.producer.run import (
    DEFAULT_PARTITIONS,
    DEFAULT_TOPIC,
    Destination,
    SchemaRegistry,
    framing,
    produce,
)
from kafka2bq_loadtest.producer.settings import Acks, Compression, ProducerSettings

__all__ = [
    "DEFAULT_PARTITIONS",
    "DEFAULT_TOPIC",
    "Acks",
    "Compression",
    "Destination",
    "Produced",
    "ProducerSettings",
    "SchemaRegistry",
    "framing",
    "produce",
]
