"""Tables that the service made for a schema with many Avro types, and their rows."""

import json
import struct
import subprocess
from contextlib import closing
from decimal import Decimal
from pathlib import Path

from google.cloud.bigquery import Table

from kafka2bq_loadtest.service import KAFKA2BQ
from tests.e2e.job import Job
from tests.release.stored.records import KEEP_FOREVER, dump, restore

# The settings of each table, in the section `bigquery`. None is partitioned by a column, since BigQuery would
# refuse the pinned rows once they are ten years old.
LAYOUTS = {
    "default": {},
    "arranged": {
        "metadata_column": "origin",
        "key_column": "key",
        "key_format": "text",
        "partition_unit": "year",
        "partition_expiry": "36500d",
        "cluster_by": ["state", "id"],
    },
}

_NOON = 1_772_366_400_000  # 2026-03-01T12:00Z
_ADDRESS = {"city": "Zürich", "lines": ["a", "b"]}
_FULL = {
    "id": 2**63 - 1,
    "paid": True,
    "items": -3,
    "weight": 1.5,
    "score": 0.1,
    "note": 'a "note"\n\N{SNOWMAN}',
    "blob": b"\x00\xff",
    "hash": b"\x01\x02\x03\x04",
    "state": "SENT",
    "uuid": "0b9a5f4e-6c1d-4d59-9d3a-2f6f3c1e8a77",
    "day": 20_513,
    "time_ms": 45_296_789,
    "time_us": 45_296_789_012,
    "placed_at": _NOON + 123,
    "at_us": _NOON * 1000 + 123_456,
    "at_ns": _NOON * 1_000_000 + 123_456_789,
    "local_ms": _NOON + 5,
    "price": Decimal("-1234.56"),
    "big": Decimal("123456.00000000000000000001"),
    "huge": Decimal("1e60"),
    "wait": struct.pack("<3I", 1, 2, 3),
    "changed_on": 20_514,
    "changed_at": _NOON * 1000 + 7,
    "zoned_at": "2026-03-01T13:00:00+01:00",
    "address": _ADDRESS,
    "stops": [_ADDRESS, {"city": "Oslo", "lines": []}],
    "gaps": [1, None, 3],
    "grid": [[1, 2], []],
    "tags": {"a": 1, "b": 2},
    "either": _ADDRESS,
    "tree": {"label": "root", "next": {"label": "leaf", "next": None}},
    "nothing": None,
    "1st-choice": "first",
    "_TABLE_name": "reserved",
}
_EMPTY = {"note": None, "address": None, "stops": [], "gaps": [], "grid": [], "tags": {}, "either": None}
_ORDERS = [
    _FULL,
    _FULL | _EMPTY | {"id": 1},
    _FULL | {"id": 2, "either": 7, "score": float("-inf"), "day": -1},
]

# BigQuery sets these, or they name the table.
_NOT_CHOSEN = {"kind", "type", "id", "tableReference", "etag", "creationTime", "lastModifiedTime"}
_NOT_CHOSEN |= {"numRows", "numBytes", "streamingBuffer"}


def write(stack, folder):
    schema = json.loads(Path(__file__).with_name("order.avsc").read_text())
    stored = {"schema": json.dumps(schema), "printed": printed_columns(json.dumps(schema), folder)}
    for layout, settings in LAYOUTS.items():
        with Job(stack, topic_config=KEEP_FOREVER) as job:
            job.send(job.framed(_ORDERS, schema), key=b"key", timestamp=_NOON)
            job.catch_up(bigquery=settings)
            stored["records"] = dump(job, job.topic)
            stored[layout] = {"table": resource_of(job), "rows": rows_of(job, job.table)}
    return stored


def printed_columns(schema, folder):
    (folder / "order.avsc").write_text(schema)
    return json.loads(subprocess.check_output([*KAFKA2BQ, "schema", folder / "order.avsc"], timeout=60))


def send_records(job, stored):
    """Sends the stored records under the id that their schema has in this registry."""
    framing = job.framing(stored["schema"]).decode("latin-1")
    restore(job, job.topic, [each | {"value": framing + each["value"][5:]} for each in stored["records"]])


def create(job, resource):
    dataset, table = job.table.split(".")
    reference = {"projectId": job.bigquery.project, "datasetId": dataset, "tableId": table}
    with closing(job.bigquery.client()) as client:
        client.create_table(Table.from_api_repr(resource | {"tableReference": reference}))


def resource_of(job):
    with closing(job.bigquery.client()) as client:
        resource = client.get_table(job.table).to_api_repr()
    return {key: value for key, value in resource.items() if key not in _NOT_CHOSEN}


def rows_of(job, table):
    """As JSON. What JSON has no type for is given as its `repr`, which keeps the type in the comparison."""
    rows = job.bigquery.query(f"SELECT * FROM {table} ORDER BY id")
    return json.loads(json.dumps(rows, default=repr).replace(f'"{job.topic}"', '"TOPIC"'))
