"""Tells a few bad records from a bad deploy."""

import math

_SHORTEST_WINDOW = 10_000
_ENOUGH_TO_JUDGE = 100


class DeadLetterLimit:
    """The share of bad records among the recent ones of one partition."""

    def __init__(self, max_ratio: float) -> None:
        self._max_ratio = max_ratio
        # A window too short to hold enough bad records at this ratio would enforce a higher one.
        self._window = max(_SHORTEST_WINDOW, _ENOUGH_TO_JUDGE / max_ratio) if max_ratio else math.inf
        self._seen = 0.0
        self._bad = 0.0

    def admits(self, seen: int, bad: int) -> bool:
        """Whether these bad records may be dead-lettered. If not, they will be read again, and count then."""
        all_seen, all_bad = self._seen + seen, self._bad + bad
        if bad and all_bad >= _ENOUGH_TO_JUDGE and all_bad > self._max_ratio * all_seen:
            return False
        fading = self._window / all_seen if all_seen > self._window else 1
        self._seen, self._bad = all_seen * fading, all_bad * fading
        return True
