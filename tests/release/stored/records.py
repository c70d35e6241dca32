"""Kafka records as JSON, byte for byte. Latin-1 gives each byte one character, and keeps text readable."""

from contextlib import closing

from confluent_kafka import OFFSET_BEGINNING, Consumer, TopicPartition

# The pinned records keep their timestamps, by which the broker would otherwise delete them.
KEEP_FOREVER = {"retention.ms": "-1"}


def dump(job, topic):
    settings = {"group.id": "reader", "enable.partition.eof": True, "fetch.wait.max.ms": 10}
    records = []
    with closing(Consumer(job.kafka.client_config | settings)) as consumer:
        consumer.assign([TopicPartition(topic, 0, OFFSET_BEGINNING)])
        while not (message := consumer.poll(30)).error():
            records.append(
                {
                    "timestamp": message.timestamp()[1],
                    "key": _text(message.key()),
                    "value": _text(message.value()),
                    "headers": [[name, _text(value)] for name, value in message.headers() or []],
                }
            )
    return records


def restore(job, topic, records):
    producer = job.producer(**{"enable.idempotence": True})
    for each in records:
        headers = [(name, _bytes(value)) for name, value in each["headers"]]
        key, value = _bytes(each["key"]), _bytes(each["value"])
        producer.produce(topic, value, key, partition=0, timestamp=each["timestamp"], headers=headers)
    assert producer.flush(60) == 0
    assert dump(job, topic) == records


def _text(data):
    return None if data is None else data.decode("latin-1")


def _bytes(text):
    return None if text is None else text.encode("latin-1")
