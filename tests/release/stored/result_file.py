"""A result of `loadtest run --json`, and what `loadtest plan` takes from it."""

import json

from tests.release.surface.loadtest import loadtest, run_steady


def write(stack, folder):
    run = run_steady(stack, folder, max_p99="10m")
    assert run.returncode == 0, run.stderr
    return {"file": run.stdout, "read": read(run.stdout, folder)}


def read(text, folder):
    (folder / "result.json").write_text(text)
    process = loadtest(folder, "plan --events-per-day 35e9 --result result.json --json")
    assert process.returncode == 0, process.stderr
    plan = json.loads(process.stdout)
    return {
        "mode": plan["workload"]["mode"],
        "record_bytes": plan["workload"]["record_bytes"],
        "records_per_second": plan["capacity"]["records_per_second"],
    }
