"""The Python names that the top-level package and the docs offer, and the results that they return."""

import inspect
import json
import sys
from pkgutil import resolve_name

from kafka2bq_loadtest.producer import produce
from kafka2bq_loadtest.service import ServiceProcess
from kafka2bq_loadtest.stack.bigquery import Fault
from tests.e2e.job import Job
from tests.release.facts import shape

_STAND_IN = "kafka2bq_loadtest.stack.bigquery:StandIn"
_STAND_IN_METHODS = "arrivals clear_faults client configure create_dataset expire_streams inject landed query"
_CALLABLES = [
    "kafka2bq:load_config",
    "kafka2bq:run",
    "kafka2bq.operations:verify",
    "kafka2bq_loadtest.producer:produce",
    "kafka2bq_loadtest.service:ServiceProcess",
    "kafka2bq_loadtest.service:ServiceProcess.wait",
    "kafka2bq_loadtest.stack:Stack.config",
    "kafka2bq_loadtest.stack.bigquery:Fault",
    "kafka2bq_loadtest.stack.certificates:self_signed",
    _STAND_IN,
    *(f"{_STAND_IN}.{name}" for name in [*_STAND_IN_METHODS.split(), "reached", "stats", "watch"]),
]
_FAULT_KINDS = (
    "server_error rate_limit quota access_denied billing blocked not_found bad_request too_large drop hang "
    "drop_after_store error_after_store late_store row_errors invalid_row"
)
_SETTINGS = {
    "keep": ["kafka", "nothing", "rows"],
    "deduplicate": [True],
    "token": ["made-up"],
    "latency": [0.2],
    "schema_lag": [1],
    "creation_lag": [1],
    "recreate_loss_window": [1],
    "max_bytes_per_second": [1000],
    "connection_bytes_per_second": [1000],
    "idle_timeout": [1],
    "errors_end_call": [True],
    "metadata_rate_limit": [True],
}

# `run` takes over the signals and the logging of its process, so it gets one of its own.
_PROGRAM = """
import json, sys
from datetime import UTC, datetime
import kafka2bq.operations
from kafka2bq import Config, load_config, run

def fields(result):
    found = {name: getattr(result, name) for name in dir(result) if not name.startswith("_")}
    return {name: value for name, value in found.items() if not (callable(value) or type(value) is range)}

config, calls = load_config(sys.argv[2]), []
assert isinstance(config, Config)
summary = run(config, catch_up=True, progress=lambda done, total: calls.append([done, total]))
verification = kafka2bq.operations.verify(config, datetime(2020, 1, 1, tzinfo=UTC), None)
print(json.dumps({"run": summary, "verify": verification, "progress": calls}, default=fields))
"""


def name_facts():
    yield from (f"kafka2bq.__all__ has {name}" for name in resolve_name("kafka2bq:__all__"))
    for name in _CALLABLES:
        yield f"{name} exists"
        for position, parameter in enumerate(inspect.signature(resolve_name(name)).parameters.values()):
            yield from _parameter(name, position, parameter)
    for kind in _FAULT_KINDS.split():
        yield f"Fault accepts the kind {Fault(kind).kind}"
    for scope in "insert", "tables", "streams", "all":
        yield f"Fault accepts on={Fault('drop', on=scope).on}"


def _parameter(name, position, parameter):
    if parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD):
        yield f"{name} takes {parameter.kind.description} arguments"
        return
    if parameter.kind is not parameter.POSITIONAL_ONLY:
        yield f"{name} takes {parameter.name} by name"
    if parameter.kind is not parameter.KEYWORD_ONLY:
        yield f"{name} takes {parameter.name} at position {position}"
    if parameter.default is parameter.empty:
        yield f"{name} requires {parameter.name}"
    elif isinstance(parameter.default, str | int | float):
        yield f"{name} defaults to {parameter.name}={parameter.default!r}"


def result_facts(stack):
    bigquery = stack.bigquery
    with Job(stack) as job:
        bigquery.watch(job.table)
        yield from shape("produce()", _fields(produce(stack, job.topic, count=10)))
        with ServiceProcess(job.config(), command=[sys.executable, "-c", _PROGRAM]) as program:
            assert program.wait() == 0, program.stderr
    for name, result in json.loads(program.stdout).items():
        yield from shape(f"{name}()", result, exact=(".rows_written", ".verdict", ".landed"))

    yield f"StandIn.landed() unpacks to {tuple(bigquery.landed(job.table))}"
    yield f"StandIn.reached() = {bigquery.reached(job.table)}"
    yield f"StandIn.query() = {bigquery.query(f'SELECT COUNT(*) AS n FROM {job.table}')}"
    for name in "landed", "stats", "arrivals":
        result = _fields(getattr(bigquery, name)(job.table))
        yield from shape(f"StandIn.{name}()", result, unsteady=(".faults", ".latencies", ".longest_pause"))
    for name in "endpoint", "grpc_endpoint":
        yield f"StandIn.{name} starts with {getattr(bigquery, name).rpartition(':')[0]}"
    for name, values in _SETTINGS.items():
        for value in values:
            bigquery.configure(**{name: value})
            yield f"StandIn.configure accepts {name}={value!r}"


def _fields(result):
    found = {name: getattr(result, name) for name in dir(result) if not name.startswith("_")}
    return {name: value for name, value in found.items() if not callable(value)}
