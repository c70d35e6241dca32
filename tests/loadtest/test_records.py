import io
import json
import statistics
import uuid
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal

import cramjam
import fastavro
import pytest

from kafka2bq_loadtest.errors import UsageError
from kafka2bq_loadtest.records import Beacons, ContainerFile, Generated
from kafka2bq_loadtest.records.junk import WithJunk
from kafka2bq_loadtest.records.source import POOL_SIZE
from kafka2bq_loadtest.records.wire import encode_bytes, encode_long


def record(name="Row", /, **fields):
    return {"type": "record", "name": name, "fields": [{"name": n, "type": t} for n, t in fields.items()]}


def logical(kind, name, /, **attributes):
    return {"type": kind, "logicalType": name, **attributes}


def decode(source, count):
    schema, rows = fastavro.parse_schema(json.loads(source.schema)), []
    for _, value in source.take(count):
        stream = io.BytesIO(value)
        rows.append(fastavro.schemaless_reader(stream, schema))
        assert stream.read() == b""
    return rows


EVERY_SHAPE = record(
    "shop.Everything",
    nothing="null",
    flag="boolean",
    small="int",
    large="long",
    single="float",
    double="double",
    blob="bytes",
    text={"type": "string"},
    colour={"type": "enum", "name": "Colour", "symbols": ["RED", "GREEN"]},
    digest={"type": "fixed", "name": "Digest", "namespace": "crypto", "size": 3},
    either=["null", "Colour", "crypto.Digest", "long"],
    table={"type": "map", "values": {"type": "array", "items": ["null", "shop.Colour"]}},
)


def test_beacons_are_varied_and_about_460_bytes():
    beacons = decode(Beacons(seed=1), 500)

    assert 440 < statistics.mean(len(value) for _, value in Beacons(seed=1).take(500)) < 480
    assert {beacon["event_type"] for beacon in beacons} == {"VIEW", "CLICK", "PAY"}
    assert {beacon["geo"] is None for beacon in beacons} == {True, False}
    assert len({beacon["page"]["url"] for beacon in beacons}) == 500


def test_a_reused_beacon_gets_a_new_id_and_the_current_time():
    beacons = Beacons(seed=1)
    first_round = decode(beacons, POOL_SIZE)
    before = datetime.now(UTC) - timedelta(milliseconds=1)
    [reused] = decode(beacons, 1)

    assert reused["session_id"] == first_round[0]["session_id"]
    assert len({uuid.UUID(beacon["event_id"]) for beacon in [*first_round, reused]}) == POOL_SIZE + 1
    assert before <= reused["event_time"] <= datetime.now(UTC)


def test_the_seed_decides_the_data():
    def sample(seed):
        return [key for key, _ in Beacons(seed).take(9)], Generated(json.dumps(EVERY_SHAPE), seed).take(9)

    assert sample(1) == sample(1) != sample(2)


def test_generated_data_takes_every_branch():
    rows = decode(Generated(json.dumps(EVERY_SHAPE), seed=1), 100)

    assert {type(row["either"]) for row in rows} == {type(None), str, bytes, int}
    assert all(fastavro.validate(row, EVERY_SHAPE) for row in rows)


@pytest.mark.parametrize(
    ("schema", "python_type"),
    [
        (logical("int", "date"), date),
        (logical("int", "time-millis"), time),
        (logical("long", "time-micros"), time),
        (logical("long", "timestamp-millis"), datetime),
        (logical("long", "timestamp-micros"), datetime),
        (logical("long", "local-timestamp-millis"), datetime),
        (logical("long", "local-timestamp-micros"), datetime),
        (logical("string", "uuid"), uuid.UUID),
        (logical("bytes", "decimal", precision=38, scale=9), Decimal),
        (logical("long", "no-such-thing"), int),
    ],
)
def test_generated_logical_values_are_in_range(schema, python_type):
    assert {type(value) for value in decode(Generated(json.dumps(schema), seed=1), 200)} == {python_type}


def test_generated_decimals_keep_to_their_precision():
    schema = logical("fixed", "decimal", name="Price", size=8, precision=4, scale=2)
    values = Generated(json.dumps(schema), seed=1).take(200)

    assert 9000 < max(abs(int.from_bytes(value, signed=True)) for _, value in values) < 10_000


def test_a_schema_that_breeds_faster_than_it_ends_gives_bounded_values():
    tree = record("Tree", a=["Tree", "null"], b=["Tree", "null"], rest={"type": "array", "items": "Tree"})
    source = Generated(json.dumps(tree), seed=1)

    assert any(row["a"] and row["a"]["b"] for row in decode(source, 20))
    assert max(len(value) for _, value in source.take(20)) < 10_000


@pytest.mark.parametrize(
    ("schema", "complaint"),
    [
        ("{", "not an Avro schema"),
        ('{"type": "record", "name": "R"}', "lacks 'fields'"),
        (json.dumps(record(next="Missing")), "Missing is not defined"),
        (json.dumps(record("Loop", next="Loop")), "always contain itself"),
    ],
)
def test_a_bad_schema_is_refused_with_the_reason(schema, complaint):
    with pytest.raises(UsageError, match=complaint):
        Generated(schema)


@pytest.mark.parametrize("codec", ["null", "deflate", "snappy", "bzip2", "xz"])
def test_a_container_file_gives_back_its_records(tmp_path, codec):
    rows = decode(Generated(json.dumps(EVERY_SHAPE), seed=1), 50)
    with (tmp_path / "rows.avro").open("wb") as file:
        fastavro.writer(file, EVERY_SHAPE, rows, codec=codec, sync_interval=500)

    assert decode(ContainerFile(tmp_path / "rows.avro"), 100) == rows
    assert decode(ContainerFile(tmp_path / "rows.avro", repeat=True), 100) == rows * 2


def zstandard_container(schema, values):
    header = [b"avro.schema", json.dumps(schema).encode(), b"avro.codec", b"zstandard"]
    block, sync = bytes(cramjam.zstd.compress(b"".join(values))), bytes(range(16))
    start = b"Obj\x01" + encode_long(2) + b"".join(map(encode_bytes, header)) + encode_long(0) + sync
    return start + encode_long(len(values)) + encode_bytes(block) + sync


def test_a_container_file_keeps_the_bytes_that_a_round_trip_would_change(tmp_path):
    second_branch = b"\x02\x0e"
    array_with_block_size = b"\x04\x01\x02\x0e\x00"
    schema = [record("A", n="int"), record("B", n="int"), {"type": "array", "items": "int"}]
    (tmp_path / "odd.avro").write_bytes(zstandard_container(schema, [second_branch, array_with_block_size]))

    assert ContainerFile(tmp_path / "odd.avro").take(9) == [
        (None, second_branch),
        (None, array_with_block_size),
    ]


@pytest.mark.parametrize("content", [b"", b"id,name\n", zstandard_container("int", [b"\x02"])[:-20]])
def test_a_damaged_container_file_is_refused(tmp_path, content):
    (tmp_path / "bad.avro").write_bytes(content)

    with pytest.raises(UsageError, match=r"Cannot read .*bad\.avro as an Avro container file"):
        ContainerFile(tmp_path / "bad.avro")


def test_junk_comes_at_its_interval_and_names_a_new_schema_each_time():
    records = WithJunk(Beacons(seed=0), b"\0\0\0\0\7", every=50, seed=0)

    prefixes = [value[:5] for count in (70, 130) for _, value in records.take(count)]

    junk = {index: prefix for index, prefix in enumerate(prefixes) if prefix != b"\0\0\0\0\7"}
    assert list(junk) == [49, 99, 149, 199]
    assert len({prefix for prefix in junk.values() if prefix[0] == 0}) == 4
