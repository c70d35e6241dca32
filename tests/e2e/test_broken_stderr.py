"""Whatever collects the logs may die, stall or fill its disk."""

import sys
from pathlib import Path

import pytest

from kafka2bq_loadtest.service import ServiceProcess
from kafka2bq_loadtest.stack.lifecycle import free_port
from tests.e2e.metrics import total

CLOSED_PIPE = """
reader, broken = os.pipe()
os.close(reader)
"""
FULL_DISK = """
broken = os.open("/dev/full", os.O_WRONLY)
"""
FULL_PIPE = """
reader, broken = os.pipe()
os.set_blocking(broken, False)
with contextlib.suppress(BlockingIOError):
    while True:
        os.write(broken, bytes(4096))
os.set_blocking(broken, True)
import kafka2bq.telemetry.stderr
kafka2bq.telemetry.stderr._QUEUE_CHARACTERS = 100  # It takes hours to log enough to fill the real queue.
"""
# As with `2>&1`, so that the summary at the end has nowhere to go either.
SERVICE = """
import contextlib, os, runpy
{}
os.dup2(broken, 1)
os.dup2(broken, 2)
runpy.run_module("kafka2bq", run_name="__main__")
"""


@pytest.mark.parametrize(
    "breakage", [CLOSED_PIPE, FULL_DISK, FULL_PIPE], ids=["closed pipe", "full disk", "full pipe"]
)
def test_streaming_goes_on_and_dropped_lines_are_counted(job, breakage):
    if breakage is FULL_DISK and not Path("/dev/full").exists():
        pytest.skip("This system has no /dev/full.")
    command = [sys.executable, "-c", SERVICE.format(breakage), "run"]
    job.send(job.events(range(3)))
    service = job.enter_context(ServiceProcess(job.config(http={"port": free_port()}), command=command))

    job.wait_until_committed(service)

    assert job.ids() == [0, 1, 2]
    service.wait_until(lambda: total(service, "log_lines_dropped_total"), "dropped lines")
    assert service.terminate() == 0
    assert job.kafka.members(job.group) == []
