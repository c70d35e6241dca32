"""{record} in a table's name: a table for each record type of a topic."""

import json

import pytest

from kafka2bq.limits import MAX_TABLES_PER_TOPIC
from kafka2bq_loadtest.service import MODES
from tests.e2e.job import record
from tests.e2e.metrics import wait_for
from tests.e2e.tables import create_table, labels_of, nullable

ORDER = record("shop.Order", id="long", total="double")
REFUND = record("shop.Refund", id="long", why="string")
APIS = pytest.mark.parametrize("api", ["insert_all", "storage_write"])


@pytest.fixture
def job(new_job):
    return new_job(2).configure(bigquery={"table": "{topic}_{record}"})


def alternating(job, count, start=0):
    """Orders have the even ids, and refunds the odd ones."""
    orders = job.framed(({"id": n, "total": 1.5} for n in range(start, start + count, 2)), ORDER)
    refunds = job.framed(({"id": n, "why": f"why {n}."} for n in range(start + 1, start + count, 2)), REFUND)
    return [value for pair in zip(orders, refunds, strict=True) for value in pair]


def rows(job, name, columns="* EXCEPT (_kafka)"):
    return job.bigquery.query(f"SELECT {columns} FROM {job.table}_{name} ORDER BY id")


def ids(job, name):
    return [row["id"] for row in rows(job, name, "id")]


@APIS
@pytest.mark.parametrize("engine", ["native", "fastavro"])
def test_types_that_alternate_land_in_their_own_tables_in_few_requests(job, api, engine):
    job.configure(bigquery=MODES[api], avro={"engine": engine})
    wider = record("shop.Order", id="long", total="double", coupon="string")
    job.send([*alternating(job, 1000), None])
    job.send(
        [*alternating(job, 1000, 1000), *job.framed([{"id": 2000, "total": 2, "coupon": "X"}], wider)], 1
    )

    summary = job.catch_up()

    assert (summary["rows_written"], summary["tombstones"], job.committed()) == (2001, 1, {0: 1001, 1: 1001})
    assert (ids(job, "Order"), ids(job, "Refund")) == ([*range(0, 2001, 2)], [*range(1, 2000, 2)])
    assert rows(job, "Order")[-1] == {"id": 2000, "total": 2, "coupon": "X"}
    assert rows(job, "Refund", "* EXCEPT (_kafka), _kafka.partition, _kafka.offset")[-1] == {
        "id": 1999,
        "why": "why 1999.",
        "partition": 1,
        "offset": 999,
    }
    assert job.bigquery.stats(f"{job.table}_Refund").requests < 20


@APIS
def test_blocked_table_holds_the_offset_and_its_retries_repeat_no_row_of_another(job, api):
    job.configure(bigquery=MODES[api])
    job.send(alternating(job, 10))
    service = job.start()
    job.wait_until_committed(service)
    job.inject("billing", table=f"{job.table}_Refund")
    job.send(alternating(job, 200, 10))

    wait_for(service, "partition_blocked", bool)
    service.wait_until(lambda: job.bigquery.stats(f"{job.table}_Refund").faults["billing"] > 2, "retries")
    assert job.committed()[0] in (10, 11)  # The first of the new records may have been fetched alone.
    job.bigquery.clear_faults()
    job.wait_until_committed(service)

    assert (ids(job, "Order"), ids(job, "Refund")) == ([*range(0, 210, 2)], [*range(1, 210, 2)])
    wait_for(service, "record_table_rows_total", lambda count: count == 210)
    wait_for(service, "in_flight_bytes", lambda held: held == 0)


def test_rows_refused_by_one_table_while_another_is_blocked_become_one_dead_letter_each(job):
    job.with_dead_letters()
    job.inject("billing", table=f"{job.table}_Order", times=2)
    job.inject("invalid_row", containing="why 7.")
    values = alternating(job, 40)
    values[21] = b"junk"
    job.send(values)

    job.wait_until_committed(job.start())

    assert ids(job, "Order") == [*range(0, 40, 2)]
    assert ids(job, "Refund") == [n for n in range(1, 40, 2) if n not in (7, 21)]
    assert sorted(each.value() for each in job.dead_letters()) == sorted([values[7], b"junk"])


def test_slow_table_keeps_within_a_small_budget_and_a_rebalance_loses_nothing(job):
    job.configure(bigquery=MODES["storage_write"], flow={"max_in_flight_bytes": "1MiB"})
    job.inject("hang", table=f"{job.table}_Refund")
    for partition in 0, 1:  # A refund comes first, so no offset can move.
        job.send(alternating(job, 20_000, 20_000 * partition)[::-1], partition)
    first = job.start()
    wait_for(first, "record_table_rows_total", bool)
    second = job.command()

    wait_for(first, "in_flight_bytes", lambda held: 2**18 < held < 1.1 * 2**20)
    assert job.committed() == {0: 0, 1: 0}
    job.bigquery.clear_faults()
    second.wait_for("assigned")
    job.wait_until_committed(second)

    assert set(ids(job, "Order")) == {*range(0, 40_000, 2)}
    assert set(ids(job, "Refund")) == {*range(1, 40_000, 2)}


def test_kill_while_one_table_hangs_loses_nothing(job):
    job.send(alternating(job, 2))
    service = job.start()
    job.wait_until_committed(service)
    job.inject("hang", table=f"{job.table}_Order")
    job.send(alternating(job, 100, 2))
    service.wait_until(lambda: len(ids(job, "Refund")) == 51, "the other table's rows")
    service.kill()

    assert job.committed() == {0: 2, 1: 0}
    job.bigquery.clear_faults()
    job.catch_up()
    assert (set(ids(job, "Order")), set(ids(job, "Refund"))) == ({*range(0, 102, 2)}, {*range(1, 102, 2)})
    assert job.committed() == {0: 102, 1: 0}


def test_each_command_gives_each_branch_of_a_union_its_own_table(job, tmp_path):
    job.with_dead_letters(max_ratio=1)
    union = ["null", ORDER, REFUND]
    values = [{"id": 0, "total": 1.5}, {"id": 1, "why": "late"}, None, {"id": 3, "why": "poison"}]
    job.send(job.framed(values, union))
    order, refund = f"{job.table}_Order", f"{job.table}_Refund"

    shown = {each["table"]: each for each in job.result_of("preview")["topics"]}
    assert {table: [each["offset"] for each in own["records"]] for table, own in shown.items()} == {
        f"{job.table}_{{record}}": [2],
        order: [0],
        refund: [1, 3],
    }
    assert shown[refund]["creates_table"]
    assert {"id", "why"} < shown[refund]["new_columns"].keys()
    (file := tmp_path / "union.avsc").write_text(json.dumps(union))
    for options in (), ("--schema", str(file)):
        findings = job.result_of("check", *options)["findings"]
        created = [
            each["subjects"] for each in findings if each["message"].startswith("Would be created with")
        ]
        assert created == [[order], [refund]]

    job.inject("invalid_row", containing="poison")
    assert job.catch_up()["dead_letters"] == 2
    job.bigquery.clear_faults()
    replayed = job.result_of("dead-letters replay")
    job.result_of("backfill", "--from", "1h ago", "--table", "{topic}_{record}_copy")

    assert (replayed["rows_written"], replayed["still_bad"], job.committed()) == (1, 1, {0: 4, 1: 0})
    assert rows(job, "Order") == rows(job, "Order_copy") == [values[0]]
    assert rows(job, "Refund") == rows(job, "Refund_copy") == [values[1], values[3]]
    totals = job.result_of("verify")["totals"]
    assert (totals["landed"], totals["dead_lettered"], totals["duplicates"]) == (3, 1, 0)
    job.bigquery.query(f"DELETE FROM {refund} WHERE id = 1")
    assert job.result_of("verify", exit_code=1)["partitions"][0]["missing_at"] == [[1, 1]]


def test_namesake_from_another_namespace_blocks_even_after_a_restart_unless_it_is_an_alias(job):
    job.configure(bigquery=MODES["storage_write"])
    kafka = nullable("_kafka", "RECORD", nullable("offset", "INT64"))
    create_table(job.bigquery, f"{job.table}_Order", nullable("id", "INT64"), kafka)
    job.send(job.framed([{"id": 0, "total": 1}], ORDER))
    job.catch_up()
    job.send(job.framed([{"id": 1}], record("store.Order", id="long") | {"aliases": ["shop.Order"]}))
    job.send(job.framed([{"id": 2}], record("law.Order", id="long")))

    [cause] = job.catch_up(exit_code=3)["blocked"].values()

    assert "another record type of the same short name as law.Order" in cause
    assert (ids(job, "Order"), job.committed()[0]) == ([0, 1], 2)


def test_schemas_without_a_name_or_with_too_many_block_before_any_table_is_made(job):
    job.send(job.framed(["text"], ["string", ORDER]))
    many = [record(f"T{n}", id="long") for n in range(MAX_TABLES_PER_TOPIC + 1)]
    job.send(job.framed([("T0", {"id": 0})], many), 1)

    blocked = job.catch_up(exit_code=3)["blocked"]

    assert "{record} needs a named record or a union of them" in blocked[f"{job.topic}[0]"]
    assert f"to 101 tables, and the limit is {MAX_TABLES_PER_TOPIC}" in blocked[f"{job.topic}[1]"]
    assert job.committed() == {0: 0, 1: 0}
    with job.bigquery.client() as client:
        assert not [each for each in client.list_tables(job.dataset) if job.topic in each.table_id]


def test_topic_that_disagrees_about_a_record_types_table_blocks(job):
    job.kafka.create_topic(other := f"{job.topic}_Order")
    job.configure(
        kafka={"topics": [job.topic, other]},
        overrides=[{"topics": [other], "bigquery": {"table": "{topic}", "metadata_column": "origin"}}],
    )
    job.send(alternating(job, 2))

    [cause] = job.catch_up(exit_code=3)["blocked"].values()

    assert f"Topics {other} and {job.topic} share the table {job.table}_Order" in cause
    assert job.committed()[0] == 0


def test_start_without_offsets_looks_for_rows_and_labels_in_the_record_types_tables(job):
    service = job.start(kafka={"start_from": "latest"})
    service.wait_until(lambda: job.committed() == {0: 0, 1: 0}, "the opening commits")
    job.send(alternating(job, 2))
    service.wait_until(lambda: job.committed() == {0: 2, 1: 0}, "the commit")
    service.wait_until(lambda: len(labels_of(job.bigquery, f"{job.table}_Refund")) == 2, "the label")
    assert service.terminate() == 0
    job.kafka.admin.delete_consumer_groups([job.group])[job.group].result()

    blocked = job.catch_up(exit_code=3, kafka={"start_from": "latest"})["blocked"]
    refused = job.command("--catch-up", kafka={"group_id": f"{job.group}_new"})

    assert f"a label on {job.table}_" in blocked[f"{job.topic}[0]"]
    assert refused.wait(60) == 2
    assert "already has rows" in refused.stderr
