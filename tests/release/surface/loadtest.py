"""The exit codes and the JSON of the `loadtest` commands."""

import json
import os
import subprocess
import sys

import yaml

from tests.release.facts import shape

# A sample has these only if a row became visible, or a replica was scraped, in its second.
_UNSTEADY = ("[].latency_p50", "[].latency_p99", ".time_shares", ".peak_records_per_second")


def loadtest(folder, arguments):
    """With a state folder of its own, so that it cannot find a stack that the developer has running."""
    command = [sys.executable, "-m", "kafka2bq_loadtest", *arguments.split()]
    environment = os.environ | {"XDG_STATE_HOME": str(folder)}
    return subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True, timeout=240)


def run_steady(stack, folder, max_p99):
    (folder / "staging.yaml").write_text(json.dumps(stack.config("unused")))
    flags = f"--rate 200 --duration 1s --partitions 2 --max-p99 {max_p99}"
    return loadtest(folder, f"run steady -c staging.yaml --json {flags}")


def facts(stack, tmp_path):
    # No row arrives within a microsecond, so the verdict is the same on a busy machine and on a quiet one.
    yield from _outcome("run, failing", run_steady(stack, tmp_path, max_p99="0.001ms"))
    for name, arguments in {
        "produce": "produce --rate max --count 100 --topic pinned.beacons -c staging.yaml --json",
        "plan": "plan --events-per-day 35e9 --retention 1h --json",
        "plan, bad usage": "plan --events-per-day 35e9 --helm --json",
    }.items():
        yield from _outcome(name, loadtest(tmp_path, arguments))
    values = yaml.safe_load(loadtest(tmp_path, "plan --events-per-day 35e9 --helm").stdout)
    yield from shape("plan --helm: yaml", values)


def bench_facts(tmp_path, java):
    """The benchmark starts servers of its own."""
    bench = loadtest(tmp_path, "bench --workload lag --only insert_all --rounds 1 --scale 0.01 --json")
    assert bench.stdout, bench.stderr
    yield from _outcome("bench", bench)


def _outcome(name, process):
    yield f"{name}: exits with {process.returncode}"
    if process.stdout:
        exact = (".workload", ".against", ".contender", ".scenario", ".mode")
        yield from shape(f"{name}: json", json.loads(process.stdout), exact, _UNSTEADY)
