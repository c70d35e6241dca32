"""Batches that are small on the broker and huge once they are decompressed."""

import pytest

from kafka2bq.limits import MAX_BATCH_BYTES, MAX_RECORD_BYTES
from kafka2bq.units import MiB
from kafka2bq_loadtest.service import MODES
from tests.e2e.topics import send_as_one_batch

RECORDS, RECORD_BYTES = 2000, 100_000


@pytest.mark.parametrize("mode", MODES)
def test_batch_lands_without_ever_being_open_as_a_whole(job, mode):
    job.configure(bigquery=MODES[mode], flow={"max_in_flight_bytes": "16MiB"})
    job.bigquery.configure(keep="kafka")
    send_as_one_batch(job, job.events([0], note="x" * RECORD_BYTES) * RECORDS)

    for verb, *options in ("run", "--catch-up"), ("verify",), ("check",):
        command = job.command(*options, verb=verb)
        assert command.wait() == 0, command.stdout + command.stderr
        assert command.peak_rss < RECORDS * RECORD_BYTES

    assert (job.landed(), job.committed()) == ((RECORDS, RECORDS, 0), {0: RECORDS})


def test_batch_or_record_past_its_limit_blocks_only_its_partition(new_job):
    job = new_job(partitions=3)
    job.bigquery.configure(keep="kafka")
    send_as_one_batch(job, job.events([0], note="x" * MiB) * (MAX_BATCH_BYTES // MiB * 5 // 4), partition=0)
    send_as_one_batch(job, job.events([0]) + job.events([1], note="x" * MAX_RECORD_BYTES), partition=1)
    job.send(job.events(range(3)), partition=2)

    causes = job.catch_up(exit_code=3)["blocked"]

    assert "opens to more than 1,024 MiB, which is the limit" in causes.pop(f"{job.topic}[0]")
    assert "holds a record of more than 64 MiB, which is the limit" in causes.pop(f"{job.topic}[1]")
    assert not causes
    committed = job.committed()
    assert committed[0] < 10  # The limit is found long before it is reached.
    assert (committed[1], committed[2]) == (1, 3)
    assert job.landed() == (sum(committed.values()), sum(committed.values()), 0)
