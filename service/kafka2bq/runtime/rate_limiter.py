"""A bound on bytes a second."""

import asyncio
import time

_BURST_SECONDS = 0.1  # of unused allowance that may be made up for, since timers fire late


class RateLimiter:
    """As with a budget, the size is known only afterwards, so whoever comes next waits it out."""

    def __init__(self, bytes_per_second: int | None) -> None:
        self._rate = bytes_per_second
        self._free_at = 0.0
        self._turn = asyncio.Lock()

    @property
    def is_free(self) -> bool:
        return time.monotonic() >= self._free_at

    async def wait(self) -> None:
        async with self._turn:
            await asyncio.sleep(self._free_at - time.monotonic())

    def spend(self, size: int) -> None:
        if self._rate:
            self._free_at = max(self._free_at, time.monotonic() - _BURST_SECONDS) + size / self._rate
