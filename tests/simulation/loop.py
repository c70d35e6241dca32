"""An event loop whose clock jumps to the next timer, and which can freeze a process as SIGSTOP does."""

import asyncio
import contextvars
from collections import deque
from heapq import heappop, heappush
from itertools import count

PROCESS = contextvars.ContextVar("process", default=None)


class VirtualLoop(asyncio.AbstractEventLoop):
    """A process hears of each of its tasks through `spawned`, and of each callback through `stepped`."""

    def __init__(self):
        self.errors = []
        self._numbers = count()
        self._now = 0.0
        self._ready = deque()
        self._timers = []
        self._frozen = {}  # each process, with the callbacks that wait for it to wake

    def freeze(self, process):
        self._frozen.setdefault(process, [])

    def wake(self, process):
        self._ready.extend(self._frozen.pop(process, ()))

    def run_until_complete(self, job):
        ready, frozen = self._ready, self._frozen
        asyncio._set_running_loop(self)
        try:
            task = self.create_task(job)
            while not task.done():
                if ready:
                    handle = ready.popleft()
                else:
                    self._now, _, handle = heappop(self._timers)
                if handle._cancelled:
                    continue
                if (process := handle._context.get(PROCESS)) in frozen:
                    frozen[process].append(handle)
                    continue
                handle._run()
                if process:
                    process.stepped()
            return task.result()
        finally:
            asyncio._set_running_loop(None)

    def time(self):
        return self._now

    def call_soon(self, callback, *args, context=None):
        self._ready.append(handle := asyncio.Handle(callback, args, self, context))
        return handle

    def call_at(self, when, callback, *args, context=None):
        handle = asyncio.Handle(callback, args, self, context)
        heappush(self._timers, (max(when, self._now), next(self._numbers), handle))
        return handle

    def call_later(self, delay, callback, *args, context=None):
        # As on a real clock, the shortest wait takes some time. Rounding could otherwise make it spin.
        return self.call_at(self._now + delay + 1e-9, callback, *args, context=context)

    def create_future(self):
        return asyncio.Future(loop=self)

    def create_task(self, job, **options):
        task = asyncio.Task(job, loop=self, **options)
        if process := PROCESS.get():
            process.spawned(task)
        return task

    def get_debug(self):
        return False

    def call_exception_handler(self, context):
        self.errors.append(context)
