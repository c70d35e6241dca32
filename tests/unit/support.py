import asyncio
from array import array
from collections.abc import Mapping
from functools import wraps
from itertools import accumulate
from typing import NamedTuple

from aiohttp import web

from kafka2bq.engine import Rows
from kafka2bq.mapping import TableSchema
from tests.simulation.loop import VirtualLoop

HANG_UP = (None, None)
SCHEMA = TableSchema()


class Seen(NamedTuple):
    method: str
    path: str
    headers: Mapping[str, str]
    body: bytes


class Script:
    """Answers are (status, body), with a dict or list sent as JSON. The last one repeats."""

    def __init__(self):
        self.url = None
        self.requests = []
        self._answers = []

    def will_answer(self, *answers):
        self._answers = list(answers)

    async def answer(self, request):
        body = await request.content.read()
        self.requests.append(Seen(request.method, request.raw_path, request.headers, body))
        status, answer = self._answers.pop(0) if len(self._answers) > 1 else self._answers[0]
        if status is None:
            return None
        if isinstance(answer, str):
            return web.Response(status=status, text=answer)
        return web.json_response(answer, status=status)


def rows_of(text, first_offset=0, schema=SCHEMA):
    """A row for each word, at every other offset so that a row's number cannot pass for its offset."""
    rows = text.encode().split()
    ends = array("q", accumulate(map(len, rows)))
    offsets = array("q", range(first_offset, first_offset + 2 * len(rows), 2))
    zeros = array("q", [0] * len(rows))
    return Rows(schema, b"".join(rows), ends, offsets, zeros, b"", zeros)


def in_virtual_time(test):
    """Run a test on a clock that starts at 0 and jumps to the next timer."""

    @wraps(test)
    def run(**arguments):
        (loop := VirtualLoop()).run_until_complete(test(**arguments))
        assert loop.errors == []

    return run


async def settle():
    """Let every task run as far as it can without I/O or a timer."""
    for _ in range(20):
        await asyncio.sleep(0)


async def forever():
    await asyncio.Event().wait()
