"""Where the real code ends: subclasses whose I/O goes to the models."""

import asyncio
import random
import sys
from contextlib import ExitStack, contextmanager
from unittest.mock import patch
from uuid import UUID

import structlog
from aiokafka.errors import IncompatibleBrokerVersion, KafkaConnectionError
from aiokafka.protocol.group import JoinGroupRequest, SyncGroupRequest
from aiokafka.protocol.produce import ProduceRequest

from kafka2bq.bigquery import BigQuery
from kafka2bq.bigquery.catalog import Catalog
from kafka2bq.bigquery.endpoint import Endpoint
from kafka2bq.bigquery.storage.api import WriteApi, table_name
from kafka2bq.bigquery.storage.status import Code, Status
from kafka2bq.kafka import Cluster
from kafka2bq.kafka.protocol.commit import ConsumerGroupCommitRequest, OffsetCommitRequest
from kafka2bq.kafka.protocol.dialer import Dialer, Session
from kafka2bq.kafka.protocol.groups import ConsumerGroupHeartbeatRequest
from kafka2bq.model import BlockedError, TransientError
from kafka2bq.pipeline.context import Context
from kafka2bq.pipeline.monitor import Monitor
from kafka2bq.registry import RegistryClient
from tests.simulation.chance import Fault
from tests.simulation.loop import PROCESS
from tests.simulation.topics import coordinates_in

_ROUTINE_RISK = 0.08
_RISKS = {
    OffsetCommitRequest: 1,
    ConsumerGroupCommitRequest: 1,
    ProduceRequest: 1,
    JoinGroupRequest: 0.6,
    SyncGroupRequest: 0.6,
    ConsumerGroupHeartbeatRequest: 0.4,
}
_RENEWAL_SECONDS = 4  # of offsets, in place of an hour


@contextmanager
def substituted(*subclasses):
    """Wherever the service or this module would use a class, it uses the subclass."""
    modules = [each for name, each in sys.modules.items() if name.startswith(("kafka2bq.", __name__))]
    with ExitStack() as patches:
        for subclass in subclasses:
            base = subclass.__base__
            for module in [each for each in modules if vars(each).get(base.__name__) is base]:
                patches.enter_context(patch.object(module, base.__name__, subclass))
        yield


@contextmanager
def simulated_surroundings():
    """The log goes to the trace, and nothing reads the machine's clocks to fill gauges."""
    logging = structlog.get_config() if structlog.is_configured() else None
    structlog.configure(processors=[_trace], wrapper_class=structlog.make_filtering_bound_logger(0))
    try:
        with (
            substituted(IdleMonitor),
            patch("kafka2bq.kafka.group.consumer_protocol.uuid4", _seeded_uuid),
            patch("kafka2bq.pipeline.committer._RENEWAL_SECONDS", _RENEWAL_SECONDS),
        ):
            yield
    finally:
        structlog.configure(**logging) if logging else structlog.reset_defaults()


class IdleMonitor(Monitor):
    async def run(self):
        await asyncio.Event().wait()


class SimulatedContext(Context):
    def __init__(self, config, on_pipeline):
        super().__init__(config, SimulatedCluster(config.kafka), http=None)
        self.bigquery = SimulatedBigQuery(config, http=None)
        self.schemas = SimulatedRegistry(config.schema_registry, http=None)
        self._on_pipeline = on_pipeline

    def pipeline(self, supervisor):
        self._on_pipeline(pipeline := super().pipeline(supervisor))
        return pipeline


class SimulatedCluster(Cluster):
    def __init__(self, config):
        super().__init__(config)
        self._dialer = SimulatedDialer(config)


class SimulatedDialer(Dialer):
    async def dial(self, address):
        if _world().chance.strikes(Fault.NO_CONNECTION, 0.15):
            raise TransientError("kafka_unreachable", "The connection was refused.")
        return Session(KafkaConnection(int(address.rpartition(":")[2])))

    async def check_for_missing_login(self, address):
        """The model's brokers ask for none."""


class KafkaConnection:
    def __init__(self, node):
        self._node = node

    def connected(self):
        return not _world().chance.strikes(Fault.NO_CONNECTION, 0.1)

    async def send(self, request):
        world = _world()
        if isinstance(request, ConsumerGroupHeartbeatRequest) and world.chance.has(Fault.KAFKA_3):
            raise IncompatibleBrokerVersion(type(request).__name__)
        if isinstance(request, JoinGroupRequest) and world.fleet.endanger_join(PROCESS.get()):
            await asyncio.sleep(0)
        risk = _RISKS.get(type(request), _ROUTINE_RISK)
        return await world.network.call(
            world.brokers.serve, self._node, request, silence=KafkaConnectionError(), risk=risk
        )

    def close(self):
        """A request that has left may still arrive."""


class SimulatedRegistry(RegistryClient):
    async def fetch(self, schema_id, subject):
        silence = TransientError("registry", "No answer.")
        return await _world().network.call(_world().registry.serve, schema_id, silence=silence, risk=0.3)


class SimulatedBigQuery(BigQuery):
    def __init__(self, config, http):
        super().__init__(config, http)
        nowhere = Endpoint("http://simulated.invalid", None)
        self.catalog = SimulatedCatalog(nowhere, config.bigquery.project)
        self._write_api = SimulatedWriteApi(nowhere)


class SimulatedCatalog(Catalog):
    async def get_table(self, table):
        try:
            return await ask_bigquery("get_table", table_name(table), risk=_ROUTINE_RISK)
        except Status as status:
            kind = BlockedError if status.code == Code.PERMISSION_DENIED else TransientError
            raise kind("bigquery_error", str(status)) from None


class SimulatedWriteApi(WriteApi):
    async def create_stream(self, table):
        return await ask_bigquery("create_stream", table_name(table), risk=0.3)

    def connect(self, table, stream):
        return AppendConnection(stream)

    async def _flush_rows(self, stream, offset):
        await ask_bigquery("flush", stream, offset)


class AppendConnection:
    appends, usable = 0, True

    def __init__(self, stream):
        self._stream = stream

    async def append(self, batch, offset=None):
        await ask_bigquery("append", self._stream, offset, coordinates_in(b"".join(batch.data)))

    def close(self):
        self.usable = False


async def ask_bigquery(*request, risk=1):
    silence = TransientError("bigquery_unreachable", "No answer.")
    return await _world().network.call(_world().bigquery.serve, *request, silence=silence, risk=risk)


def _seeded_uuid():
    return UUID(int=random.getrandbits(128))


def _world():
    return PROCESS.get().world


def _trace(_logger, _level, line):
    if (event := line.pop("event")) != "retrying":  # Those lines are thinned out by the machine's clock.
        PROCESS.get().logged(event, line)
    raise structlog.DropEvent
