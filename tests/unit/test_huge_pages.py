"""The advice to the kernel, in a process of its own, since it lasts."""

import json
import platform
import subprocess
import sys
from pathlib import Path

import pytest

from kafka2bq.units import MiB

pytestmark = pytest.mark.skipif(
    platform.libc_ver()[0] != "glibc" or not Path("/sys/kernel/mm/transparent_hugepage").exists(),
    reason="needs glibc, and a kernel with transparent huge pages",
)

SCRIPT = r"""
import json, re, sys
from kafka2bq.runtime import tune_memory, use_huge_pages

tune_memory()
use_huge_pages(int(sys.argv[1]))
areas = re.findall(r"(?ms)^(\w+)-(\w+) .*?^Rss: +(\d+).*?^VmFlags:(.*?)$", open("/proc/self/smaps").read())
advised = [(range(int(a, 16), int(b, 16)), int(rss)) for a, b, rss, flags in areas if "hg" in flags.split()]
buffers = [b"x" * (size << 20) for size in [4] * 8]
inside = sum(id(each) in area for each in buffers for area, _ in advised)
print(json.dumps([inside, sum(rss for _, rss in advised) << 10]))
"""


def buffers_inside_and_rss(nbytes):
    return json.loads(subprocess.check_output([sys.executable, "-c", SCRIPT, str(nbytes)], timeout=60))


def test_buffers_come_from_the_advised_heap_which_takes_no_memory_before():
    inside, rss = buffers_inside_and_rss(192 * MiB)

    assert inside == 8
    assert rss <= 8 * MiB


def test_a_budget_that_the_machine_cannot_reserve_gets_the_usual_pages():
    assert buffers_inside_and_rss(2**60) == [0, 0]
