"""The exit codes and the JSON of each `kafka2bq` command."""

import json
import re
import signal
import subprocess
import time

from kafka2bq_loadtest.service import KAFKA2BQ
from tests.e2e.job import EVENT, Job, record
from tests.release.facts import shape

_EXACT = (".passed", ".complete", ".verdict", ".stage")


def facts(stack, tmp_path):
    version = subprocess.run([*KAFKA2BQ, "--version"], capture_output=True, text=True, timeout=60)
    printed = re.sub(r" \d\S*", " VERSION", version.stdout)
    yield f"--version: exits with {version.returncode} and prints {printed!r}"
    with Job(stack) as job:
        yield from _healthy(job.with_dead_letters(max_ratio=1), tmp_path)
        yield from _beside_the_service(job)
        yield from _broken(job, tmp_path)


def _healthy(job, folder):
    job.send([*job.events(range(5)), None, b"garbage", *job.events([5], note="poison")])
    job.inject("invalid_row", containing="poison")
    (folder / "fits.avsc").write_text(json.dumps(EVENT))
    yield from _outcomes(job, {"run --catch-up": _start(job, "run", "--catch-up")})
    yield from _outcomes(
        job,
        {
            "check": _start(job, "check"),
            "check --schema": _start(job, "check", "--schema", folder / "fits.avsc", "--topic", job.topic),
            "dead-letters list": _start(job, "dead-letters list"),
            "verify": _start(job, "verify", "--max-bytes-billed", "500GiB"),
            "run, bad config": _start(job, "run", bigquery={"api": "nonsense"}),
            "run, bad flag": _start(job, "run", "--nonsense"),
            "run, no such topic": _start(job, "run", kafka={"topics": [f"{job.topic}x"]}),
        },
    )
    job.bigquery.clear_faults()
    yield from _outcomes(
        job,
        {
            "dead-letters replay": _start(job, "dead-letters replay"),
            "backfill": _start(job, "backfill", "--from", "1h ago", "--table", "{topic}_past"),
        },
    )


def _beside_the_service(job):
    """The service is blocked, so that the group has an owner and a lag that stays as it is."""
    job.send([b"garbage"], timestamp=int(time.time() - 60) * 1000)
    service = _start(job, "run", dead_letters=None)
    service.wait_for("blocked")
    successor = {"group_id": f"{job.group}-next", "start_from": {"group": job.group}}
    lag, refused = _start(job, "lag", "--within", "1h"), _start(job, "run", kafka=successor)
    watch = _start(job, "lag", "--watch", "--all")
    yield from _outcomes(job, {"lag": lag, "run, group of start_from is running": refused})

    watch.wait_until(lambda: "\n" in watch.stdout, "a line")
    watch.signal(signal.SIGINT)
    yield f"lag --watch, SIGINT: exits with {watch.wait()}"
    yield from shape("lag --watch: first line.total", json.loads(watch.stdout.splitlines()[0])["total"])
    service.signal(signal.SIGTERM)
    yield from _outcomes(job, {"run, SIGTERM while blocked": service})


def _broken(job, folder):
    job.bigquery.query(f"DELETE FROM {job.table} WHERE id = 1")
    job.bigquery.query(f"INSERT INTO {job.table} SELECT * FROM {job.table} WHERE id = 3")
    job.inject("invalid_row", containing="poison")
    job.send(job.events([6], note="poison"))
    job.catch_up()
    job.bigquery.clear_faults()
    job.inject("access_denied")
    job.send(job.events([7]))
    (folder / "clashes.avsc").write_text(json.dumps(record("Event", id="string")))
    yield from _outcomes(
        job,
        {
            "run --catch-up, blocked": _start(job, "run", "--catch-up"),
            "backfill, blocked": _start(job, "backfill", "--from", "1h ago", "--table", "{topic}_past"),
            "dead-letters replay, blocked": _start(job, "dead-letters replay"),
            "check --schema, failing": _start(job, "check", "--schema", folder / "clashes.avsc"),
            "verify, failing": _start(job, "verify"),
        },
    )


def _start(job, verb, *options, **sections):
    return job.command(*map(str, options), "--json", verb=verb, **sections)


def _outcomes(job, processes):
    for name, process in processes.items():
        yield f"{name}: exits with {process.wait(job.patience)}"
        if not process.stdout:
            continue
        result = json.loads(process.stdout.replace(job.topic, "TOPIC"))
        if members := result.get("members"):  # Their names are made up at each join.
            result["members"] = {"MEMBER": next(iter(members.values()))}
        for finding in result.get("findings", []):
            if finding["check"] != "memory":  # That depends on the machine.
                yield f"{name}: finds {finding['check']} at the level {finding['level']}"
        yield from shape(f"{name}: json", result, _EXACT)
