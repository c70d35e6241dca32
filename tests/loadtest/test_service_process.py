"""The harness, around small scripts that play the service."""

import signal
import subprocess
import sys

import psutil
import pytest

from kafka2bq_loadtest.errors import LoadtestError
from kafka2bq_loadtest.service import ServiceProcess
from kafka2bq_loadtest.stack.lifecycle import wait_until
from kafka2bq_loadtest.stack.servers import merge


def playing(script, config=None):
    prelude = "import json, os, sys, time\ndef log(**entry): print(json.dumps(entry), file=sys.stderr)\n"
    return ServiceProcess(config or {}, command=[sys.executable, "-c", prelude + script])


def test_output_is_there_after_the_process_and_its_files_are_gone():
    script = "log(event='a', n=1); print('noise', file=sys.stderr); print(open(sys.argv[2]).read(), end='')"
    with playing(script, {"flow": {}}) as process:
        assert process.wait() == 0

    assert process.logs == [{"event": "a", "n": 1}]
    assert process.stdout == '{"flow": {}}'


def test_waiting_for_an_event_ends_with_the_process_and_quotes_it():
    with (
        playing("sys.exit('no broker')") as process,
        pytest.raises(LoadtestError, match=r"code 1 .*\nno broker"),
    ):
        process.wait_for("assigned")


def test_usage_is_that_of_the_process_and_survives_it():
    script = "held = b'x' * 2**26\nwhile time.process_time() < 0.2: pass\nlog(event='full'); time.sleep(60)"
    with playing(script) as process:
        process.wait_for("full")
        assert process.rss > 2**26
        assert process.terminate() == -signal.SIGTERM

    assert process.peak_rss > 2**26
    assert process.cpu_seconds > 0.1


@pytest.mark.skipif(sys.platform != "linux", reason="Only Linux shows another process's CPU clock.")
def test_cpu_time_is_the_process_own_clock_with_its_finished_threads():
    script = (
        "import threading\nthread = threading.Thread(target=sum, args=[range(10**6)])\n"
        "thread.start(); thread.join()\nlog(event='done', cpu=time.process_time()); time.sleep(60)"
    )
    with playing(script) as process:
        own = process.wait_for("done")["cpu"]

        # Ticks are rounded down, so they would fall short.
        assert own < process.cpu_seconds < 2 * own


@pytest.mark.skipif(sys.platform != "linux", reason="Only Linux tells mapped files apart.")
def test_anonymous_memory_leaves_mapped_files_out(tmp_path):
    (tmp_path / "library").write_bytes(bytes(2**26))
    script = (
        f"import mmap\nfile = open({str(tmp_path / 'library')!r}, 'r+b')\n"
        "mapped = mmap.mmap(file.fileno(), 0); mapped.find(b'x')\n"
        "held = b'x' * 2**25\nlog(event='full'); time.sleep(60)"
    )
    with playing(script) as process:
        process.wait_for("full")

        assert 2**25 < process.anonymous_rss < 2**26 < process.rss


def test_settings_in_the_environment_do_not_reach_the_service(monkeypatch):
    monkeypatch.setenv("KAFKA2BQ_BIGQUERY__DATASET", "production")

    with playing("log(event='seen', dataset=os.environ.get('KAFKA2BQ_BIGQUERY__DATASET'))") as process:
        assert process.wait_for("seen")["dataset"] is None


def test_a_child_dies_with_a_parent_that_was_killed():
    script = (
        "import sys, time; from kafka2bq_loadtest.stack.child import Child\n"
        "child = Child(['sleep', '60'], sys.stderr, sys.stderr); print(child.pid, flush=True); time.sleep(60)"
    )
    with subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE) as parent:
        child = psutil.Process(int(parent.stdout.readline()))
        assert is_alive(child)
        parent.kill()

    wait_until(lambda: not is_alive(child), "the child to die", timeout=20)


def is_alive(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def test_overrides_merge_at_every_depth_and_none_removes():
    base = {"kafka": {"topics": ["a"], "group_id": "g"}, "schema_registry": {"url": "u"}}
    overrides = {"kafka": {"topics": ["b"]}, "schema_registry": None, "bigquery": {"metadata_column": None}}

    assert merge(base, overrides) == {
        "kafka": {"topics": ["b"], "group_id": "g"},
        "bigquery": {"metadata_column": None},
    }
