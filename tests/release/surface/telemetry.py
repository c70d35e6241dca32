"""The routes of `kafka2bq run`, its metrics with their labels, and the events in its log."""

import signal
from contextlib import ExitStack

import requests
from prometheus_client.parser import text_string_to_metric_families

from tests.e2e.job import EVENT, Job, record
from tests.e2e.tables import create_table, nullable
from tests.release.offsets import commit

# Queries select by the values of these labels.
_ENUMERATED = ("state", "le", "engine", "api", "delivery", "reason")
# A busy machine may add retries for these reasons.
_BY_CHANCE = ("kafka_", "table_", "timeout")
_EVENTS = ("starting", "listening", "assigned", "blocked", "retrying", "drained")
_BLOCKED = (
    "bad_record",
    "bigquery_refused",
    "column_type",
    "offset_lost",
    "schema",
    "schema_update",
    "table",
    "unknown_intent",
)


def facts(stack):
    with Job(stack) as job, Job(stack) as bad:
        yield from _metrics_and_routes(job.with_dead_letters(), bad)
    with ExitStack() as jobs:
        yield from _blocked_reasons({reason: jobs.enter_context(Job(stack)) for reason in _BLOCKED})


def _metrics_and_routes(job, bad):
    """One topic lands after some retries, and another blocks, so that every metric has a series."""
    job.send([*job.events([0]), None, b"garbage"])
    bad.send([b"garbage"] * 200)
    for kind in "quota", "server_error", "drop":
        job.inject(kind, times=1, table=job.table)
    job.registry.fail_with(503)
    service = job.start(kafka={"topics": [job.topic, bad.topic]})
    _wait_for(service, "retries_total", reason="registry")
    job.registry.fail_with(None)
    job.wait_until_committed(service)
    for name in "partition_blocked", "lag_records", "lag_seconds", "retention_left_seconds":
        _wait_for(service, name, topic=bad.topic)
    for name in "time_seconds_total", "tasks", "end_to_end_latency_seconds_count":
        _wait_for(service, name)

    for route in "metrics", "livez", "readyz":
        response = _get(service, route)
        yield f"/{route} answers {response.status_code} with {response.headers['Content-Type'].split(';')[0]}"
    for family in _families(service):
        if family.name.startswith("kafka2bq_"):
            yield from _family(family)
        elif family.name in ("process_cpu_seconds", "process_resident_memory_bytes"):
            yield f"{family.name} is a {family.type}"
    for name in "records_consumed_total", "rows_written_total", "dead_letters_total", "tombstones_total":
        [sample] = _samples(service, name, topic=job.topic)
        yield f"kafka2bq_{name} is {sample.value:g} after a row, a tombstone and a dead letter"

    service.signal(signal.SIGINT)
    yield f"SIGINT ends it with {service.wait()}"
    yield from (f"logs the event {event}" for event in _EVENTS if service.events(event))


def _family(family):
    for sample in family.samples:
        yield f"{sample.name} belongs to a {family.type}"
        for label, value in sample.labels.items():
            yield f"{sample.name} has the label {label}"
            if label in _ENUMERATED and not value.startswith(_BY_CHANCE):
                yield f"{sample.name} has a series with {label}={value}"


def _blocked_reasons(jobs):
    """Each job's topic is blocked for one cause, and one service reads them all."""
    for reason, job in jobs.items():
        if reason != "table":
            note = nullable("note", "BOOL" if reason == "column_type" else "STRING")
            create_table(job.bigquery, job.table, nullable("id", "INT64"), note)
        schema = {
            "schema": record("Event", id="long", note="string", ID="long"),
            "schema_update": record("Event", id="long", note="string", extra="long"),
        }.get(reason, EVENT)
        job.send(job.framed([{"id": 0, "note": "fine", "ID": 0, "extra": 0}], schema))
    jobs["bad_record"].send([b"garbage"])
    job = jobs["bigquery_refused"]
    job.inject("access_denied", table=job.table)
    commit(job.kafka, job.group, jobs["offset_lost"].topic, 5, "")
    commit(job.kafka, job.group, jobs["unknown_intent"].topic, 0, 'kafka2bq:{"version":1000}')

    service = job.start(
        kafka={"topics": [each.topic for each in jobs.values()]},
        bigquery={"create_tables": False, "schema_updates": "none", "metadata_column": None},
    )
    for cause, each in jobs.items():
        for sample in _wait_for(service, "partition_blocked", topic=each.topic):
            yield f"kafka2bq_partition_blocked gives the case {cause} reason={sample.labels['reason']}"


def _get(service, route):
    with requests.Session() as session:
        session.trust_env = False
        return session.get(f"http://127.0.0.1:{service.wait_for('listening')['port']}/{route}", timeout=30)


def _families(service):
    return text_string_to_metric_families(_get(service, "metrics").text)


def _samples(service, name, **labels):
    return [
        sample
        for family in _families(service)
        for sample in family.samples
        if sample.name == f"kafka2bq_{name}" and labels.items() <= sample.labels.items()
    ]


def _wait_for(service, name, **labels):
    """The metric's samples that are above zero, once there are any."""
    found = []

    def is_there():
        found.extend(sample for sample in _samples(service, name, **labels) if sample.value)
        return found

    service.wait_until(is_there, f"kafka2bq_{name} with {labels}")
    return found
