"""A dead-letter topic with each kind of dead letter, and the offset of its replay group."""

from contextlib import contextmanager
from dataclasses import replace

from confluent_kafka import TopicPartition

from kafka2bq_loadtest.stack import Registry
from tests.e2e.job import EVENT, Job
from tests.release.offsets import commit, positions
from tests.release.stored.records import KEEP_FOREVER, dump, restore
from tests.release.stored.tables import rows_of

_NOON = 1_772_366_400_000  # 2026-03-01T12:00Z
_RECORD_3_ALONE = ["--from", "2026-03-01T12:03Z", "--to", "2026-03-01T12:04Z"]
_LARGE_RECORD = 5


def write(stack, _folder):
    with _pipeline(stack, "orders", {"max.message.bytes": "1000"}) as job:

        def send(minute, value, **fields):
            job.send([value], timestamp=_NOON + minute * 60_000, **fields)

        # The first replay writes record 0, and returns records 1 and 2 to the topic.
        send(0, *job.events([0], note="poison"))
        send(1, *job.events([1], note="poison, twice"), key=b"one")
        send(2, b"garbage", key=b"two", headers=[("trace", b"\xff\x00"), ("empty", None)])
        job.inject("invalid_row", containing="poison")
        job.catch_up()
        job.bigquery.clear_faults()
        job.inject("invalid_row", containing="twice")
        job.result_of("dead-letters replay")

        # Record 3 has a header of its own that looks like one of ours.
        send(3, *job.events([3], note="poison"), key=b"\xfe three", headers=[("kafka2bq.topic", b"other")])
        send(4, b"{}")
        send(_LARGE_RECORD, *job.events([5], note="poison" * 200), key=b"five")
        job.inject("invalid_row", containing="poison")
        job.catch_up()
        job.result_of("backfill", *_RECORD_3_ALONE, "--table", "{topic}_past")
        job.result_of("backfill", *_RECORD_3_ALONE, "--table", "{topic}_past", kafka={"group_id": "other"})
        job.bigquery.clear_faults()

        stored = {
            "name": job.topic,
            "records": dump(job, job.topic),
            "dead_letters": dump(job, job.dead_letter_topic),
            "replay_position": positions(job.kafka, f"{job.group}.replay")[0],
        }
    for topic in job.topic, job.dead_letter_topic:
        stack.kafka.delete_topic(topic)
    stack.bigquery.reset()
    stack.bigquery.create_dataset(job.dataset)
    return stored | {"read": read(stack, stored)}


def read(stack, stored):
    """Puts the stored bytes back under their own names, lists and replays them, and returns the outcome."""
    with _pipeline(stack, stored["name"]) as job:
        restore(job, job.topic, stored["records"])
        restore(job, job.dead_letter_topic, stored["dead_letters"])
        commit(job.kafka, f"{job.group}.replay", job.dead_letter_topic, *stored["replay_position"])
        # Only the record that is stored by its coordinates may be taken from its own topic.
        [deletion] = job.kafka.admin.delete_records([TopicPartition(job.topic, 0, _LARGE_RECORD)]).values()
        deletion.result()

        outcome = {
            "list": job.result_of("dead-letters list"),
            "replay": job.result_of("dead-letters replay"),
            "rows": rows_of(job, job.table),
            "backfilled_rows": rows_of(job, f"{job.table}_past"),
            "returned": dump(job, job.dead_letter_topic)[len(stored["dead_letters"]) :],
            "replay_offset": positions(job.kafka, f"{job.group}.replay")[0][0],
        }
        for topic in job.topic, job.dead_letter_topic:
            job.kafka.delete_topic(topic)
        return outcome


@contextmanager
def _pipeline(stack, name, dead_letter_config=()):
    """A job under a given name, with a new registry, so that the schema always gets the same id."""
    with Registry() as registry, Job(replace(stack, registry=registry)) as job:
        job.topic = job.group = name
        job.table, job.dead_letter_topic = f"{job.dataset}.{name}", f"{name}.dlq"
        job.kafka.create_topic(name, config=KEEP_FOREVER)
        job.framing(EVENT)
        job.with_dead_letters(KEEP_FOREVER | dict(dead_letter_config))
        yield job.configure(kafka={"group_id": name}, bigquery={"key_column": "key"})
