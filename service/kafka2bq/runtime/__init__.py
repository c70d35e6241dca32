"""What asyncio lacks: supervised tasks, a byte budget and patient retries."""

from kafka2bq.runtime.budget import Budget, Share
from kafka2bq.runtime.memory import tune_memory
from kafka2bq.runtime.rate_limiter import RateLimiter
from kafka2bq.runtime.retry import retry_forever
from kafka2bq.runtime.tasks import Supervisor, run_until

__all__ = ["Budget", "RateLimiter", "Share", "Supervisor", "retry_forever", "run_until", "tune_memory"]
