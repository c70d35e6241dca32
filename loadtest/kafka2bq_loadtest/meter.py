"""A process's use of CPU and memory, seen from outside."""

import re
import sys
import threading
import time
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

from kafka2bq_loadtest.stack.lifecycle import Resource

_INTERVAL = 0.1


@dataclass(frozen=True)
class Usage:
    cpu_seconds: float = 0
    rss: int = 0
    peak_rss: int = 0
    anonymous_rss: int = 0  # without mapped files, whose pages the kernel drops and rereads as it likes


class Meter(Resource):
    """Samples in the background, so that there is a last reading however the process ends."""

    def __init__(self, pid: int) -> None:
        super().__init__()
        self._process = psutil.Process(pid)
        self._usage = Usage()
        self._lock = threading.Lock()

    def read(self) -> Usage:
        with self._lock, suppress(psutil.Error, OSError):
            cpu_seconds, memory = self._cpu_seconds(), self._process.memory_info()
            peak_rss = max(self._usage.peak_rss, memory.rss, self._high_water_mark())
            mapped = getattr(memory, "shared", 0)  # Only Linux tells.
            self._usage = Usage(cpu_seconds, memory.rss, peak_rss, memory.rss - mapped)
        return self._usage

    def sockets(self) -> int:
        """Counted on demand, since it costs far more than the rest."""
        with suppress(psutil.Error):
            return len(self._process.net_connections("inet"))
        return 0

    def _cpu_seconds(self) -> float:
        """User and system time of all threads. psutil counts ticks of 10 ms, and Linux nanoseconds."""
        if sys.platform == "linux":
            # This is the id that clock_getcpuclockid(3) gives, which Python does not offer.
            return time.clock_gettime(~self._process.pid << 3 | 2)
        cpu = self._process.cpu_times()
        return cpu.user + cpu.system

    def _high_water_mark(self) -> int:
        """Linux also knows of the peaks that fall between samples."""
        with suppress(OSError):
            if found := re.search(
                r"VmHWM:\s*(\d+) kB", Path(f"/proc/{self._process.pid}/status").read_text()
            ):
                return int(found[1]) * 1024
        return 0

    def _open(self, cleanup: ExitStack) -> None:
        stopped = threading.Event()
        threading.Thread(target=self._sample, args=[stopped], name="meter", daemon=True).start()
        cleanup.callback(stopped.set)

    def _sample(self, stopped: threading.Event) -> None:
        while not stopped.wait(_INTERVAL) and self._process.is_running():
            self.read()
