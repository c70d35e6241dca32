"""Rows that landed beyond a row which BigQuery refuses are not written again by the next owner."""

import pytest

from kafka2bq_loadtest import commits
from kafka2bq_loadtest.errors import LoadtestError
from kafka2bq_loadtest.service import MODES, ServiceProcess
from tests.release.offsets import positions
from tests.release.releases import RELEASES

RECORDS = 2000


def send_with_holes(job, holes):
    job.inject("invalid_row", containing="poison")
    job.send(job.framed({"id": id, "note": "poison" if id in holes else "fine"} for id in range(RECORDS)))


def run_until_blocked(job, **sections):
    assert "cannot become a row" in job.catch_up(exit_code=3, **sections)["blocked"][f"{job.topic}[0]"]


@pytest.mark.parametrize(
    ("before", "after", "holes"),
    [
        ("insert_all", "insert_all", [10]),
        ("storage_write", "storage_write", range(10, RECORDS, 10)),
        ("insert_all", "exactly_once", range(10, RECORDS, 100)),
    ],
    ids=["one hole", "many holes", "switch to exactly_once"],
)
def test_no_row_is_repeated(job, before, after, holes):
    send_with_holes(job, holes)
    service = job.start(bigquery=MODES[before])
    service.wait_for("blocked", reason="bad_record")
    assert service.terminate() == 0
    landed = job.landed()
    assert landed.rows > 10

    run_until_blocked(job, bigquery=MODES[after])
    assert (job.landed(), job.committed()) == (landed, {0: 10})

    job.bigquery.clear_faults()
    job.catch_up(bigquery=MODES[after])
    assert job.ids() == list(range(RECORDS))
    assert positions(job.kafka, job.group) == {0: (RECORDS, "")}


def test_holes_too_many_for_the_metadata_repeat_no_row_while_the_block_lasts(job):
    send_with_holes(job, range(10, RECORDS, 2))
    run_until_blocked(job)
    landed = job.landed()

    run_until_blocked(job)
    assert job.landed() == landed

    job.bigquery.clear_faults()
    job.catch_up()
    assert job.landed().distinct == RECORDS


@pytest.mark.timeout(400)
@pytest.mark.parametrize("release", RELEASES)
def test_release_that_finds_finished_ranges_loses_nothing(job, release):
    try:
        commits.resolve(release)
    except LoadtestError as error:  # A shallow clone or an unpacked archive lacks the history.
        pytest.skip(str(error))
    send_with_holes(job, [10])
    run_until_blocked(job)
    assert positions(job.kafka, job.group)[0][1].startswith("kafka2bq-finished:")
    job.bigquery.clear_faults()

    with ServiceProcess(job.config(), "--catch-up", env=commits.environment(commits.install(release))) as old:
        assert old.wait() == 0

    assert job.landed().distinct == RECORDS
    assert positions(job.kafka, job.group) == {0: (RECORDS, "")}
