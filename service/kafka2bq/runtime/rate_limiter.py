"""A bound on bytes a second."""

import sys

_BURST_SECONDS = 0.1  # of unused allowance that may be made up for, since timers fire late


class RateLimiter:
    """A size is known only after the work, so whoever comes next waits it out. It is handed the time."""

    def __init__(self, bytes_per_second: int | None) -> None:
        self.bytes_per_second = bytes_per_second or sys.maxsize
        self._free_at = 0.0

    def delay(self, now: float) -> float:
        """The seconds until more may be sent."""
        return max(0, self._free_at - now)

    def spend(self, size: int, now: float) -> None:
        self._free_at = max(self._free_at, now - _BURST_SECONDS) + size / self.bytes_per_second
