"""What is kept beside a committed offset: an intent to flush, and the mark of a truncation."""

from kafka2bq_loadtest.service import MODES
from tests.e2e.job import Job
from tests.release.offsets import positions
from tests.release.stored.tables import resource_of
from tests.release.streams import FLUSHES


def send_intent_records(job):
    """Offsets 3 to 10 hold seven rows and a tombstone, so that no two numbers of the intent are alike."""
    job.send([*job.events(range(5)), None, *job.events(range(6, 11))])


def write_intent(stack, _folder):
    with Job(stack).configure(bigquery=MODES["exactly_once"]) as job:
        send_intent_records(job)
        job.kafka.commit(job.group, job.topic, {0: 3})
        job.inject("server_error", **FLUSHES)
        service = job.start()
        service.wait_until(lambda: job.stats().faults, "a flush")
        service.kill()
        assert (job.stats().rows, job.stats().unflushed_rows) == (0, 7)
        return {"position": positions(job.kafka, job.group)[0], "table": resource_of(job)}


def write_truncation(stack, _folder):
    """The group is at offset 5 of a log that ends at 3."""
    with Job(stack) as job:
        job.send(job.events(range(3)))
        job.kafka.commit(job.group, job.topic, {0: 5})
        job.catch_up(exit_code=3)
        return {"position": list(positions(job.kafka, job.group)[0])}
