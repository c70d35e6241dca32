"""Requests and replies that are lost, late or overtaken, and senders that die or freeze around them."""

import asyncio

from tests.simulation.chance import Fault
from tests.simulation.loop import PROCESS


class Network:
    def __init__(self, chance, on_step):
        self.late = 0  # requests that are still to be applied, though nobody waits for them
        self._on_step = on_step  # says whether it has halted the process
        self._chance = chance

    async def call(self, serve, *args, silence, risk=1):
        """What `serve` returns, now or through a future. An error is raised, as is `silence` for no reply.

        `risk` scales the odds of every fault, so that routine requests do not use up a short schedule.
        """
        chance, reply = self._chance, self._chance.loop.create_future()
        await self._step(risk)
        if chance.strikes(Fault.LOST_REQUEST, 0.1 * risk):
            self._give_up(reply, silence)
        elif chance.strikes(Fault.LATE_REQUEST, 0.15 * risk):
            self._give_up(reply, silence)
            self.late += 1
            chance.after(chance.expovariate(1 / 1.5), self._arrive_late, serve, args)
        elif chance.strikes(Fault.LOST_REPLY, 0.15 * risk):
            self._give_up(reply, silence)
            chance.after(self._latency(risk), serve, *args)
        else:
            chance.after(self._latency(risk), self._arrive, serve, args, reply, risk)
        answer = await reply
        await self._step(risk)
        if isinstance(answer, Exception):
            raise answer
        return answer

    async def _step(self, risk):
        if not self._chance.is_calm and self._on_step(PROCESS.get(), risk):
            await asyncio.sleep(0)  # The loop can hold a process back only where it yields.

    def _latency(self, risk):
        return self._chance.uniform(0.001, 1.5 if self._chance.strikes(Fault.SLOW, 0.15 * risk) else 0.02)

    def _give_up(self, reply, silence):
        self._chance.after(
            self._chance.uniform(0.02, 0.4), lambda: reply.done() or reply.set_exception(silence)
        )

    def _arrive_late(self, serve, args):
        self._chance.note("a late request arrives")
        self.late -= 1
        serve(*args)

    def _arrive(self, serve, args, reply, risk):
        def respond(answer):
            self._chance.after(self._latency(risk), lambda: reply.done() or reply.set_result(answer))

        answer = serve(*args)
        if isinstance(answer, asyncio.Future):
            answer.add_done_callback(lambda _: respond(answer.result()))
        else:
            respond(answer)
