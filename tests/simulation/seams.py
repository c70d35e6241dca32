"""Where the real code ends: thin stand-ins for its I/O, which talk to the models."""

import asyncio
import sys
import time
from array import array
from bisect import bisect_right
from contextlib import nullcontext
from types import SimpleNamespace

from aiokafka.protocol.commit import OffsetCommitRequest

from kafka2bq.bigquery import BigQuery, StaleRows
from kafka2bq.bigquery.storage.api import table_name
from kafka2bq.bigquery.storage.status import Status
from kafka2bq.bigquery.writer import BatchWriter
from kafka2bq.engine import Encoded
from kafka2bq.kafka.protocol.connection import Unanswered
from kafka2bq.model import (
    BlockedError,
    Chunk,
    InvalidRecord,
    Partition,
    Position,
    Record,
    Rows,
    TableId,
    TransientError,
)
from kafka2bq.pipeline.service import Service
from kafka2bq.runtime import Budget, RateLimiter, retry_forever
from kafka2bq.telemetry import Tally, log
from tests.simulation.chance import Fault
from tests.simulation.loop import PROCESS
from tests.simulation.topic import PARTITIONS, Kind

_ROUTINE_RISK = 0.15


def install(monkeypatch):
    """Leave the service no clock, randomness or I/O but the simulation's."""
    clock = SimpleNamespace(monotonic=_now, time=_now)
    trace = SimpleNamespace(info=_note, warning=_note, error=_note, log=lambda *_, **__: None)
    for name, module in list(sys.modules.items()):
        if name.startswith("kafka2bq."):
            for attribute, real, stand_in in (("time", time, clock), ("log", log, trace)):
                if vars(module).get(attribute) is real:
                    monkeypatch.setattr(module, attribute, stand_in)
    for target, stand_in in {
        "tenacity.wait.random": SimpleNamespace(uniform=lambda *ends: _world().chance.uniform(*ends)),
        "kafka2bq.telemetry.logs._last_reported": {},
        "kafka2bq.pipeline.pipeline.Fetcher": Fetcher,
        "kafka2bq.pipeline.invalid_records.read_records": _read_records,
        "kafka2bq.bigquery.storage.buffered.Connection": Connection,
        "kafka2bq.bigquery.storage.default_stream.Connection": Connection,
        "kafka2bq.bigquery.client.BatchWriter": OrderlyWriter,
    }.items():
        monkeypatch.setattr(target, stand_in)
    # Python salts the hash of a string, which would order sets of partitions differently in each run.
    monkeypatch.setattr(Partition, "__hash__", lambda partition: partition.number)


class SimulatedService(Service):
    def __init__(self, config, stop):
        route = TopicEncoder()
        context = SimpleNamespace(
            config=config,
            cluster=Cluster(config),
            bigquery=SimulatedBigQuery(config, route.table),
            dead_letters=DeadLetterTopic(),
            tally=Tally(),
            rate_limiter=RateLimiter(None),
            encoder=lambda *_: route,
        )
        super().__init__(context, stop)
        self._monitor = SimpleNamespace(run=_for_ever, follow=lambda _: _for_ever())

    async def _prepare(self, catch_up):
        return FromEarliest()


class FromEarliest:
    async def positions(self, partitions, committed):
        return {partition: committed.get(partition, Position(0)) for partition in partitions}


class Cluster:
    """And its link to the coordinator."""

    def __init__(self, config):
        self.properties = config.kafka.properties

    async def partitions(self, topics):
        return {topic: [Partition(topic, number) for number in range(PARTITIONS)] for topic in topics}

    async def ask_any(self, _request):
        return SimpleNamespace(error_code=0, host="coordinator", port=0)

    def connection(self, _address, _purpose):
        return self

    async def send(self, request, _patience):
        risk = 1 if isinstance(request, OffsetCommitRequest) else _ROUTINE_RISK
        silence = Unanswered("kafka_unreachable", "No answer.")
        return await _world().network.call(_world().coordinator.serve, request, silence=silence, risk=risk)


class Fetcher:
    def __init__(self, _cluster, prefetch_bytes):
        self.budget = Budget(prefetch_bytes)

    def feed(self, partition, position):
        return nullcontext(FetchPosition(partition, position))

    async def run(self):
        await _for_ever()


class FetchPosition:
    """Cuts its chunks anywhere, so that records which are read again fall into other batches."""

    suspended = False

    def __init__(self, partition, position):
        self.position = position
        self._partition = partition
        self._arrivals = _world().topic.arrivals[partition.number]

    async def ready(self):
        if self.position == len(self._arrivals):
            await _for_ever()
        await asyncio.sleep(max(0, self._arrivals[self.position] - _now()) + _world().chance.uniform(0, 0.05))

    def peek(self, before):
        arrived = bisect_right(self._arrivals, _now())
        end = min(before, arrived, self.position + _world().chance.randint(1, 4))
        return Chunk(self._partition, self.position, end)

    def advance(self, offset):
        self.position = offset

    def suspend(self):
        pass


class DeadLetterTopic:
    async def store(self, letters):
        world, records = _world(), [(letter.origin.number, letter.record.offset) for letter in letters]

        def attempt():
            silence = Unanswered("kafka_unreachable", "No answer.")
            return world.network.call(world.topic.store_dead_letters, records, silence=silence)

        if not await retry_forever(attempt):
            raise BlockedError("dead_letter_topic", "Access denied.")


class TopicEncoder:
    """A row is two bytes: the coordinates of its record."""

    named_table = None

    def __init__(self):
        self.table = Table()
        self.diverted = {}

    def encode(self, chunk):
        number, span = chunk.partition.number, range(chunk.first_offset, chunk.next_offset)
        kinds = _world().topic.kinds[number]
        offsets = [each for each in span if kinds[each] in (Kind.GOOD, Kind.REFUSED, Kind.DOUBTFUL)]
        data = b"".join(bytes([number, offset]) for offset in offsets)
        return Encoded(
            Rows(data, array("q", range(2, len(data) + 1, 2)), array("q", offsets)),
            invalid=[
                InvalidRecord(each, "decode", "not Avro") for each in span if kinds[each] is Kind.UNDECODABLE
            ],
            tombstones=sum(kinds[each] is Kind.TOMBSTONE for each in span),
            next_offset=chunk.next_offset,
            schema_ids=None,
        )


class Table:
    id = TableId("p", "d", "t")
    exists, is_new, created, version = True, False, 0, 0

    async def ready_for(self, version):
        self.version += _world().chance.strikes(Fault.SCHEMA_CHANGE, 0.08)
        if version != self.version:
            raise StaleRows(self.id)

    async def refresh(self):
        pass

    async def watch(self):
        await _for_ever()


class SimulatedBigQuery(BigQuery):
    def __init__(self, config, table):
        self._config, self._tables, self._write_api = config, {table.id: table}, WriteApi()


class OrderlyWriter(BatchWriter):
    """Has a place in a set that does not depend on its address."""

    def __init__(self, *args):
        super().__init__(*args)
        self._number = next(_world().chance.loop.numbers)

    def __hash__(self):
        return self._number


class WriteApi:
    async def create_stream(self, table):
        return await self.call("create_stream", table_name(table))

    async def flush(self, stream, offset):
        await self.call("flush", stream, offset)

    async def call(self, *request):
        silence = TransientError("bigquery_unreachable", "No answer.")
        answer = await _world().network.call(_world().bigquery.serve, *request, silence=silence)
        if isinstance(answer, Status):
            raise answer
        return answer


class Connection:
    appends, usable = 0, True

    def __init__(self, api, _table, stream):
        self._api, self._stream = api, stream

    async def append(self, batch, offset=None):
        data = b"".join(batch.data)
        await self._api.call("append", self._stream, offset, list(zip(data[::2], data[1::2], strict=True)))

    def close(self):
        self.usable = False


def _read_records(chunk):
    return [Record(offset, 0, None, b"") for offset in range(chunk.first_offset, chunk.next_offset)]


def _world():
    return PROCESS.get().world


def _now():
    return asyncio.get_running_loop().time()


def _note(event, **details):
    _world().chance.note(event, details)


async def _for_ever():
    await asyncio.get_running_loop().create_future()
