"""What users stored with a release opens whole."""

import time

import pytest

from kafka2bq_loadtest.service import MODES
from tests.release.offsets import commit, intent_in, positions
from tests.release.releases import pinned_json
from tests.release.stored import dead_letters, metadata, result_file, tables
from tests.release.stored.records import KEEP_FOREVER
from tests.release.streams import unflushed_stream


@pytest.mark.parametrize("mode", ["exactly_once", "insert_all"])
def test_intent_is_flushed_to_its_row_and_reading_goes_on_at_its_offset(release, new_job, mode):
    stored, job = pinned_json(release, "intent"), new_job()
    offset, text = stored["position"]
    metadata.send_intent_records(job)
    job.send(job.events([11, 12], note="from Kafka"))
    tables.create(job, stored["table"])
    # The last row was appended after the intent was committed, so it must never show.
    ids = [3, 4, 6, 7, 8, 9, 10, 11]
    stream = unflushed_stream(job, [{"id": each, "note": "from the stream"} for each in ids])
    # The stream has to be made again, so its name and its time are replaced. The other bytes stay.
    intent = intent_in(text)
    text = text.replace(intent["stream"], stream).replace(str(intent["time"]), str(int(time.time())))
    commit(job.kafka, job.group, job.topic, offset, text)

    job.catch_up(bigquery=MODES[mode])

    assert [(row["id"], row["note"]) for row in tables.rows_of(job, job.table)] == [
        *((each, "from the stream") for each in ids[:-1]),
        (11, "from Kafka"),
        (12, "from Kafka"),
    ]
    assert job.committed() == {0: 13}


def test_truncation_blocks_though_the_log_has_regrown_and_continues_from_its_end(release, new_job):
    position, job = pinned_json(release, "truncation")["position"], new_job()
    job.send(job.events(range(8)))
    commit(job.kafka, job.group, job.topic, *position)

    assert list(job.catch_up(exit_code=3)["blocked"]) == [f"{job.topic}[0]"]
    assert (job.landed().rows, list(positions(job.kafka, job.group)[0])) == (0, position)

    job.catch_up(kafka={"on_offset_lost": "continue"})
    assert (job.ids(), job.committed()) == ([3, 4, 5, 6, 7], {0: 8})


def test_truncation_is_marked_as_the_release_reads_it_after_a_rollback(release, stack, tmp_path):
    assert metadata.write_truncation(stack, tmp_path) == pinned_json(release, "truncation")


def test_dead_letters_are_listed_and_replayed_as_by_the_release(release, stack):
    stored = pinned_json(release, "dead-letters")
    expected = stored["read"]

    found = dead_letters.read(stack, stored)

    assert found["list"]["waiting"] == expected["list"]["waiting"]
    for reason, pinned in zip(found["list"]["reasons"], expected["list"]["reasons"], strict=True):
        assert pinned.items() <= reason.items()
    assert expected["replay"].items() <= found["replay"].items()
    for name in "rows", "backfilled_rows", "replay_offset":
        assert found[name] == expected[name]
    names = {name for letter in expected["returned"] for name, _ in letter["headers"]}
    assert comparable(found["returned"], names) == comparable(expected["returned"], names)


def comparable(letters, names):
    """A later version may add headers, word a reason in another way and return letters in another order."""

    def headers(letter):
        return [[k, bool(v) if k == "kafka2bq.reason" else v] for k, v in letter["headers"] if k in names]

    return sorted((each | {"headers": headers(each)} for each in letters), key=lambda each: each["timestamp"])


@pytest.mark.parametrize(
    ("layout", "mode"), [*(("default", mode) for mode in MODES), ("arranged", "storage_write")]
)
def test_table_takes_the_same_rows_with_no_patch(release, new_job, layout, mode):
    stored, job = pinned_json(release, "tables"), new_job(topic_config=KEEP_FOREVER)
    tables.create(job, stored[layout]["table"])
    tables.send_records(job, stored)

    job.catch_up(bigquery=tables.LAYOUTS[layout] | MODES[mode])

    assert job.stats().patches == 0
    assert tables.rows_of(job, job.table) == stored[layout]["rows"]


@pytest.mark.parametrize("layout", tables.LAYOUTS)
def test_new_table_gets_the_same_columns_and_partitioning(release, new_job, layout):
    stored, job = pinned_json(release, "tables"), new_job(topic_config=KEEP_FOREVER)
    tables.send_records(job, stored)

    job.catch_up(bigquery=tables.LAYOUTS[layout])

    pinned, created = stored[layout]["table"], tables.resource_of(job)
    assert {key: created.get(key) for key in pinned} == pinned


def test_schema_command_prints_the_same_columns(release, tmp_path):
    stored = pinned_json(release, "tables")

    assert tables.printed_columns(stored["schema"], tmp_path) == stored["printed"]


def test_result_file_gives_a_plan_the_same_measurements(release, tmp_path):
    stored = pinned_json(release, "result-file")

    assert result_file.read(stored["file"], tmp_path) == stored["read"]
