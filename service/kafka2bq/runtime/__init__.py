"""What asyncio lacks: supervised tasks, a byte budget and patient retries."""

from kafka2bq.runtime.budget import Account, Budget, Lease
from kafka2bq.runtime.memory import trim_heap_above, tune_memory, use_huge_pages
from kafka2bq.runtime.rate_limiter import RateLimiter
from kafka2bq.runtime.retry import retry_forever
from kafka2bq.runtime.tasks import Supervisor, now, run_until, wait_for_signal, wait_while

__all__ = [
    "Account",
    "Budget",
    "Lease",
    "RateLimiter",
    "Supervisor",
    "now",
    "retry_forever",
    "run_until",
    "trim_heap_above",
    "tune_memory",
    "use_huge_pages",
    "wait_for_signal",
    "wait_while",
]
