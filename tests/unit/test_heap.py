"""What the allocator and the kernel are told, in a process of its own, since it lasts."""

import json
import platform
import subprocess
import sys
from pathlib import Path

import pytest

from kafka2bq.units import MiB

pytestmark = pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="needs glibc")
needs_huge_pages = pytest.mark.skipif(
    not Path("/sys/kernel/mm/transparent_hugepage").exists(), reason="needs transparent huge pages"
)

HUGE_PAGES = r"""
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


GAPS = """
import asyncio, sys, psutil
from kafka2bq.runtime import trim_heap_above, tune_memory

async def main():
    buffers = [b"x" * 2**20 for _ in range(200)]
    del buffers[::2]
    before = psutil.Process().memory_info().rss
    await asyncio.wait([asyncio.create_task(trim_heap_above(int(sys.argv[1])))], timeout=1.5)
    print(before - psutil.Process().memory_info().rss)

tune_memory()
asyncio.run(main())
"""


def result_of(script, nbytes):
    return json.loads(subprocess.check_output([sys.executable, "-c", script, str(nbytes)], timeout=60))


@needs_huge_pages
def test_buffers_come_from_the_advised_heap_which_takes_no_memory_before():
    inside, rss = result_of(HUGE_PAGES, 192 * MiB)

    assert inside == 8
    assert rss <= 8 * MiB


def test_a_budget_that_the_machine_cannot_reserve_gets_the_usual_pages():
    assert result_of(HUGE_PAGES, 2**60) == [0, 0]


def test_gaps_in_the_heap_go_back_to_the_kernel_only_above_the_limit():
    assert result_of(GAPS, 150 * MiB) > 90 * MiB
    assert result_of(GAPS, 1000 * MiB) < 10 * MiB
