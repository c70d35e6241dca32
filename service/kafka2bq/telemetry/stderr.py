"""Writes log lines from a thread, so that a stderr which is full or closed never stops the event loop."""

import logging
import os
import sys
import threading
from collections import deque

from kafka2bq.telemetry.metrics import LOG_LINES_DROPPED
from kafka2bq.units import MiB

_QUEUE_CHARACTERS = 4 * MiB
_FLUSH_SECONDS = 1
_STDERR = 2


class StderrHandler(logging.Handler):
    """A line that cannot be queued or written is dropped, and counted."""

    def __init__(self) -> None:
        super().__init__()
        self._lines: deque[str] = deque()  # The first stays here while it is being written.
        self._characters = 0
        self._changed = threading.Condition()
        threading.Thread(target=self._write_lines, name="stderr", daemon=True).start()

    def emit(self, record: logging.LogRecord) -> None:
        line = self.format(record) + "\n"
        with self._changed:
            if self._characters > _QUEUE_CHARACTERS:
                LOG_LINES_DROPPED.inc()
                return
            self._lines.append(line)
            self._characters += len(line)
            self._changed.notify_all()

    def flush(self) -> None:
        with self._changed:
            self._changed.wait_for(lambda: not self._lines, _FLUSH_SECONDS)

    def _write_lines(self) -> None:
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._lines)
            try:
                _write(self._lines[0])
            except (OSError, ValueError):
                LOG_LINES_DROPPED.inc()
            with self._changed:
                self._characters -= len(self._lines.popleft())
                self._changed.notify_all()


def _write(line: str) -> None:
    if sys.stderr is not sys.__stderr__:  # A progress bar swaps it, to keep lines above itself.
        sys.stderr.write(line)
        return
    # Not through sys.stderr, whose lock and unwritten bytes would keep the interpreter from exiting.
    data = line.encode(errors="backslashreplace")
    while data:
        data = data[os.write(_STDERR, data) :]
