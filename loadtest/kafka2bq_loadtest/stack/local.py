"""Starts a whole stack on this machine."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from enum import StrEnum

from kafka2bq_loadtest.stack.apache import ApacheKafka
from kafka2bq_loadtest.stack.bigquery import StandIn
from kafka2bq_loadtest.stack.bigquery.settings import Keep
from kafka2bq_loadtest.stack.embedded import EmbeddedKafka
from kafka2bq_loadtest.stack.lifecycle import free_port
from kafka2bq_loadtest.stack.registry import Registry
from kafka2bq_loadtest.stack.servers import DATASET, Stack


class Broker(StrEnum):
    APACHE = "apache"
    EMBEDDED = "embedded"


@dataclass(frozen=True)
class Ports:
    """Preferences: a port that is taken, or 0, gives way to a free one."""

    kafka: int = 0
    registry: int = 0
    bigquery: int = 0
    bigquery_grpc: int = 0


@contextmanager
def local_stack(
    broker: Broker, ports: Ports = Ports(), keep: Keep = "rows", broker_properties: Mapping[str, str] = {}
) -> Iterator[Stack]:
    with (
        Registry(free_port(ports.registry)) as registry,
        StandIn(
            keep=keep, port=free_port(ports.bigquery), grpc_port=free_port(ports.bigquery_grpc)
        ) as bigquery,
        ApacheKafka(broker_properties, port=free_port(ports.kafka))
        if broker is Broker.APACHE
        else EmbeddedKafka() as kafka,
    ):
        bigquery.create_dataset(DATASET)
        yield Stack(kafka, registry, bigquery)
