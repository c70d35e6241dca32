import asyncio
import weakref
from unittest.mock import AsyncMock

import pytest

from kafka2bq.model import BlockedError, RecoverableError, TransientError
from kafka2bq.runtime import retry, retry_forever
from tests.unit.support import settle


async def test_transient_trouble_is_retried_without_limit_and_with_capped_jittered_waits(monkeypatch):
    waits, backoff = [], retry._BACKOFF
    monkeypatch.setattr(retry, "_BACKOFF", lambda state: waits.append(backoff(state)) or 0)
    # Enough attempts for 2 ** attempts to overflow a float.
    attempt = AsyncMock(side_effect=[*(TransientError("test", "down") for _ in range(1100)), "done"])

    assert await retry_forever(lambda: attempt()) == "done"
    assert 0 < min(waits) <= waits[0] <= 0.1
    assert 4 < max(waits) <= 8
    assert len(set(waits[-100:])) > 50


@pytest.mark.parametrize("error", [BlockedError("test", "refused"), KeyError("a bug")])
async def test_other_errors_are_raised_at_once(error):
    attempt = AsyncMock(side_effect=error)
    with pytest.raises(type(error)):
        await retry_forever(attempt)
    assert attempt.await_count == 1


async def test_blocks_are_waited_out_on_request(no_backoff):
    attempt = AsyncMock(side_effect=[BlockedError("test", "refused"), TransientError("test", "down"), "done"])
    assert await retry_forever(attempt, through=RecoverableError) == "done"


async def test_each_failure_is_reported(no_backoff, monkeypatch):
    reported, errors = [], [TransientError("test", "down"), TransientError("test", "still down")]
    monkeypatch.setattr(retry, "report_retry", reported.append)
    await retry_forever(AsyncMock(side_effect=[*errors, None]))
    assert reported == errors


async def test_backoff_holds_no_request_in_memory_and_can_be_cancelled(monkeypatch):
    monkeypatch.setattr(retry, "_BACKOFF", lambda _: 3600)
    requests = []

    async def attempt():
        request = memoryview(b"rows")
        requests.append(weakref.ref(request))
        raise TransientError("test", "down")

    waiting = asyncio.create_task(retry_forever(attempt))
    await settle()
    assert [request() for request in requests] == [None]

    waiting.cancel()
    await settle()
    assert waiting.cancelled()
