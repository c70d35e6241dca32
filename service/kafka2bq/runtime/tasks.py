"""Background tasks that cannot end unnoticed."""

import asyncio
import math
from collections.abc import Callable, Coroutine, Hashable
from contextlib import suppress
from typing import Any, Self, TypeVar

T = TypeVar("T")

_POLL_SECONDS = 0.02


class Supervisor:
    """Tasks that live no longer than an `async with` block, and whose failure is the block's.

    Unlike a TaskGroup, it cancels its tasks at the end of the block, raises the first error bare,
    and takes a cancellation that it did not ask for as an error.
    """

    def __init__(self) -> None:
        self._tasks: dict[asyncio.Task[Any], Hashable] = {}  # each with its owner
        self._owned: dict[Hashable, dict[asyncio.Task[Any], None]] = {}  # in the order of their start
        self._endless: set[asyncio.Task[Any]] = set()
        self._cancelled: set[asyncio.Task[Any]] = set()
        self._error: BaseException | None = None
        self._interrupted_host = False
        self._closing = False

    def spawn(self, job: Coroutine[Any, Any, T], owner: Hashable = None) -> asyncio.Task[T]:
        task = asyncio.create_task(job, name=getattr(job, "__qualname__", None))
        self._tasks[task] = owner
        self._owned.setdefault(owner, {})[task] = None
        task.add_done_callback(self._ended)
        if self._closing:
            self.cancel(task)
        return task

    def spawn_daemon(self, job: Coroutine[Any, Any, object], owner: Hashable = None) -> None:
        """Spawn a job that must never return."""
        self._endless.add(self.spawn(job, owner))

    def call_later(self, seconds: float, callback: Callable[[], object]) -> asyncio.TimerHandle:
        """Like the loop's own, but an error in the callback is ours."""

        def call() -> None:
            try:
                callback()
            except Exception as error:
                self._fail(error)

        return asyncio.get_running_loop().call_later(seconds, call)

    def cancel(self, task: asyncio.Task[Any]) -> None:
        if task.cancel():
            self._cancelled.add(task)

    def cancel_jobs_of(self, owner: Hashable) -> None:
        for task in self._owned.get(owner, ()):
            self.cancel(task)

    async def idle(self) -> None:
        """Wait until no task is left."""
        while self._tasks:
            await asyncio.wait(self._tasks)

    async def __aenter__(self) -> Self:
        host = asyncio.current_task()
        assert host
        self._host, self._cancellations_before = host, host.cancelling()
        return self

    async def __aexit__(self, _kind: object, raised: BaseException | None, _traceback: object) -> None:
        self._closing = True
        for task in self._tasks:
            self.cancel(task)
        while self._tasks:
            with suppress(asyncio.CancelledError):  # Raised again below, once no task is left.
                await self.idle()
        if self._interrupted_host:
            self._host.uncancel()
        if self._host.cancelling() > self._cancellations_before:
            # An error could be caught further up, and whoever cancelled us would then wait for ever.
            raise asyncio.CancelledError from self._error
        if self._error and (self._interrupted_host or not raised):
            raise self._error

    def _ended(self, task: asyncio.Task[Any]) -> None:
        del self._owned[owner := self._tasks.pop(task)][task]
        if not self._owned[owner]:
            del self._owned[owner]
        error = None if task.cancelled() else task.exception()
        if not error and task not in self._cancelled and (task.cancelled() or task in self._endless):
            error = RuntimeError(f"{task.get_name()} ended unasked")
        self._endless.discard(task)
        self._cancelled.discard(task)
        if error:
            self._fail(error)

    def _fail(self, error: BaseException) -> None:
        if not self._error:
            self._error = error
            self._interrupted_host = not self._closing and self._host.cancel()


def now() -> float:
    """Seconds by the event loop's clock, which is virtual in the simulation."""
    return asyncio.get_running_loop().time()


async def wait_for_signal(event: asyncio.Event, seconds: float | None = None) -> None:
    """Wait until the event is set or the time is up, and clear the event."""
    if not event.is_set():
        timer = None if seconds is None else asyncio.get_running_loop().call_later(seconds, event.set)
        try:
            await event.wait()
        finally:
            if timer:
                timer.cancel()
    event.clear()


async def wait_while(condition: Callable[[], object], deadline: float = math.inf) -> None:
    """For a rare wait on state that many things change, where a signal from each would cost more."""
    while condition() and now() < deadline:  # noqa: ASYNC110
        await asyncio.sleep(_POLL_SECONDS)


async def run_until(event: asyncio.Event, job: Coroutine[Any, Any, T]) -> T | None:
    """The job's result, or None if the event comes first, which cancels the job."""
    async with Supervisor() as supervisor:
        work = supervisor.spawn(job)
        await asyncio.wait([work, supervisor.spawn(event.wait())], return_when=asyncio.FIRST_COMPLETED)
    return None if work.cancelled() else work.result()
