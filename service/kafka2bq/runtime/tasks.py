"""Background tasks that cannot end unnoticed."""

import asyncio
from collections.abc import Coroutine
from contextlib import suppress
from typing import Any, Self, TypeVar

T = TypeVar("T")


class Supervisor:
    """Tasks that live no longer than an `async with` block, and whose failure is the block's.

    Unlike a TaskGroup, it cancels its tasks at the end of the block, raises the first error bare,
    and takes a cancellation that it did not ask for as an error.
    """

    def __init__(self) -> None:
        self._tasks: set[asyncio.Task[Any]] = set()
        self._endless: set[asyncio.Task[Any]] = set()
        self._dismissed: set[asyncio.Task[Any]] = set()
        self._error: BaseException | None = None
        self._interrupted_owner = False
        self._closing = False

    def spawn(self, job: Coroutine[Any, Any, T]) -> asyncio.Task[T]:
        task = asyncio.create_task(job, name=getattr(job, "__qualname__", None))
        self._tasks.add(task)
        task.add_done_callback(self._ended)
        if self._closing:
            self._dismiss(task)
        return task

    def spawn_daemon(self, job: Coroutine[Any, Any, object]) -> None:
        """Spawn a job that must never return."""
        self._endless.add(self.spawn(job))

    async def idle(self) -> None:
        """Wait until no task is left."""
        while self._tasks:
            await asyncio.wait(self._tasks)

    async def __aenter__(self) -> Self:
        owner = asyncio.current_task()
        assert owner
        self._owner, self._cancellations_before = owner, owner.cancelling()
        return self

    async def __aexit__(self, _kind: object, raised: BaseException | None, _traceback: object) -> None:
        self._closing = True
        for task in self._tasks:
            self._dismiss(task)
        while self._tasks:
            with suppress(asyncio.CancelledError):  # Raised again below, once no task is left.
                await self.idle()
        if self._interrupted_owner:
            self._owner.uncancel()
        if self._owner.cancelling() > self._cancellations_before:
            # An error could be caught further up, and whoever cancelled us would then wait for ever.
            raise asyncio.CancelledError from self._error
        if self._error and (self._interrupted_owner or not raised):
            raise self._error

    def _dismiss(self, task: asyncio.Task[Any]) -> None:
        if task.cancel():
            self._dismissed.add(task)

    def _ended(self, task: asyncio.Task[Any]) -> None:
        self._tasks.discard(task)
        error = None if task.cancelled() else task.exception()
        if not error and task not in self._dismissed and (task.cancelled() or task in self._endless):
            error = RuntimeError(f"{task.get_name()} ended unasked")
        if error and not self._error:
            self._error = error
            self._interrupted_owner = not self._closing and self._owner.cancel()


async def run_until(event: asyncio.Event, job: Coroutine[Any, Any, T]) -> T | None:
    """The job's result, or None if the event comes first, which cancels the job."""
    async with Supervisor() as supervisor:
        work = supervisor.spawn(job)
        await asyncio.wait([work, supervisor.spawn(event.wait())], return_when=asyncio.FIRST_COMPLETED)
    return None if work.cancelled() else work.result()
