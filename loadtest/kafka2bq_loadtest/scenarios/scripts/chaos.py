"""Things break under load, in an order that the seed fixes. No record may go missing."""

import signal
from dataclasses import replace
from random import Random

from kafka2bq_loadtest.scenarios.options import Options
from kafka2bq_loadtest.scenarios.replica import Replica
from kafka2bq_loadtest.scenarios.run import Run
from kafka2bq_loadtest.scenarios.runner import Scenario
from kafka2bq_loadtest.stack import ApacheKafka, Stack
from kafka2bq_loadtest.stack.bigquery import Fault
from kafka2bq_loadtest.stack.bigquery.faults import Kind

_SESSION_SECONDS = 3  # The default would spend the run waiting for dead members to time out.
_OUTAGE_SECONDS = 2.5  # Long enough for a wrong commit to be made.
_LOST_ANSWERS: tuple[Kind, ...] = "drop_after_store", "error_after_store", "late_store"
_STRIKES = 2  # of each kind, on each call


def chaos(run: Run) -> None:
    assert run.stack
    random = Random(run.options.seed)
    run.start(run.options.replicas)
    until, recoveries = run.now + run.options.duration, list[float]()

    while run.now < until or run.load.acknowledged < (run.options.records or 0):
        for fault in random.sample(FAULTS, len(FAULTS)):
            fault(run, run.stack, random.choice(run.fleet.serving))
            recoveries.append(_recover(run))

    run.figures |= {"faults": len(recoveries), "slowest_recovery_seconds": max(recoveries)}


def _recover(run: Run) -> float:
    """The seconds until the group is whole, and has written as much as there was when the fault ended."""
    ended, produced = run.now, run.load.acknowledged
    run.settle()
    run.require(lambda: run.observer.written() >= produced, "rows to flow again")
    return run.now - ended


def kill(run: Run, stack: Stack, victim: Replica) -> None:
    with run.fault(f"Kill of {victim.name}"):
        run.fleet.replace(victim)


def freeze(run: Run, stack: Stack, victim: Replica) -> None:
    """It wakes with rows in hand, for partitions that have gone to another."""
    with run.fault(f"Freeze of {victim.name}"):
        victim.process.signal(signal.SIGSTOP)
        try:
            run.hold(_SESSION_SECONDS + 1)
        finally:
            victim.process.signal(signal.SIGCONT)


def restart_broker(run: Run, stack: Stack, victim: Replica) -> None:
    assert isinstance(stack.kafka, ApacheKafka)
    with run.fault("Broker restart"):
        stack.kafka.restart()


def cut_bigquery(run: Run, stack: Stack, victim: Replica) -> None:
    """A kill at its end loses whatever was committed without being written."""
    with run.fault(f"BigQuery outage, then a kill of {victim.name}"):
        stack.bigquery.inject(Fault("server_error", on="all"))
        try:
            run.hold(_OUTAGE_SECONDS)
            run.fleet.replace(victim)
        finally:
            stack.bigquery.clear_faults()


def cut_registry(run: Run, stack: Stack, victim: Replica) -> None:
    """Schemas are cached, so only a new replica notices."""
    with run.fault(f"Registry outage, and a restart of {victim.name}"):
        asked = stack.registry.requests
        stack.registry.fail_with(503)
        try:
            run.fleet.replace(victim, signal.SIGTERM)
            run.require(lambda: stack.registry.requests > asked + 1, "the registry to be asked again")
        finally:
            stack.registry.fail_with(None)


def lose_answers(run: Run, stack: Stack, victim: Replica) -> None:
    """BigQuery does what it was asked, and the service is told otherwise or nothing."""
    # Half of the calls get through, or the service would spend the fault backing off.
    writes = [Fault(kind, probability=0.5, times=_STRIKES) for kind in _LOST_ANSWERS]
    # Of the calls about streams, only a flush names one.
    flushes = [replace(fault, on="streams", containing="/streams/") for fault in writes]
    faults = writes + flushes if run.options.mode == "exactly_once" else writes

    def strikes() -> int:
        struck = stack.bigquery.stats(run.sandbox.table).faults
        return sum(struck[kind] for kind in _LOST_ANSWERS)

    with run.fault("Lost answers from BigQuery"):
        wanted = strikes() + _STRIKES * len(faults)
        stack.bigquery.inject(*faults)
        try:
            run.require(lambda: strikes() >= wanted, "every kind of answer to be lost")
        finally:
            stack.bigquery.clear_faults()


FAULTS = [kill, freeze, restart_broker, cut_bigquery, cut_registry, lose_answers]

SCENARIO = Scenario(
    "chaos",
    chaos,
    Options(replicas=2, rate=2000),
    breaks_things=True,
    properties={"session.timeout.ms": _SESSION_SECONDS * 1000, "heartbeat.interval.ms": 500},
)
