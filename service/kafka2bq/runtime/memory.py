"""The allocator and the collector, set for a process that moves large buffers and keeps few objects."""

import asyncio
import ctypes
import gc
import mmap
import platform
from functools import cache
from pathlib import Path

from kafka2bq.units import MiB

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD, _M_MMAP_MAX, _M_ARENA_MAX = -1, -3, -4, -8
_DEFAULT_MMAP_MAX = 65_536
_YOUNG_OBJECTS = 20_000
_TRIM_SECONDS = 1
_IS_GLIBC = platform.libc_ver()[0] == "glibc"
_MEMORY_STATISTICS = Path("/proc/self/statm")


def tune_memory() -> None:
    gc.freeze()  # What the imports made stays for good, and need not be scanned at each collection.
    gc.set_threshold(_YOUNG_OBJECTS)
    if _IS_GLIBC:
        mallopt = ctypes.CDLL(None).mallopt
        # Left alone, glibc returns each large buffer to the kernel, and the next costs a fault a page.
        mallopt(_M_MMAP_THRESHOLD, 16 * MiB)
        mallopt(_M_TRIM_THRESHOLD, 64 * MiB)
        mallopt(_M_ARENA_MAX, 1)  # Each of gRPC's threads would keep free memory of its own.


@cache  # A program may launch one job after another.
def use_huge_pages(nbytes: int) -> None:
    """For the heap's next `nbytes`, where the kernel allows it. They take no memory until they are used.

    Buffers in flight span far more small pages than the processor keeps addresses for.
    """
    if not _IS_GLIBC:
        return
    libc = ctypes.CDLL(None)
    libc.malloc.restype, libc.malloc.argtypes = ctypes.c_void_p, [ctypes.c_size_t]
    libc.mallopt(_M_MMAP_MAX, 0)
    if start := libc.malloc(nbytes):
        libc.malloc(4 * MiB)  # It stays at the top, or the heap would shrink again and forget our advice.
        libc.madvise(
            ctypes.c_void_p(start - start % mmap.PAGESIZE), ctypes.c_size_t(nbytes), mmap.MADV_HUGEPAGE
        )
        libc.free(ctypes.c_void_p(start))
    libc.mallopt(_M_MMAP_MAX, _DEFAULT_MMAP_MAX)


async def trim_heap_above(rss: int) -> None:
    """While RSS is over that, return the heap's free pages to the kernel each second. It never ends.

    Each table's small, lasting objects lie between the buffers, and leave gaps too narrow to use again.
    """
    while True:
        await asyncio.sleep(_TRIM_SECONDS)
        if _IS_GLIBC and _resident_bytes() > rss:
            ctypes.CDLL(None).malloc_trim(0)


def _resident_bytes() -> int:
    pages = int(_MEMORY_STATISTICS.read_bytes().split()[1]) if _MEMORY_STATISTICS.exists() else 0
    return pages * mmap.PAGESIZE
