import logging
import traceback

import pytest

from kafka2bq.config import KafkaConfig
from kafka2bq.kafka import Cluster, LoginError
from kafka2bq_loadtest.stack.tokens import ServiceAccount
from tests.security.broker import PASSWORD, USER, SecureKafka
from tests.unit.conftest import server  # noqa: F401 - a fixture

TOPIC = "secured"


@pytest.fixture(scope="package")
def broker(java, tmp_path_factory):
    with SecureKafka(tmp_path_factory.mktemp("certificates")) as broker:
        broker.add_scram_user()
        broker.create_topic(TOPIC)  # Also waits out the users, which come earlier in the same log.
        yield broker


@pytest.fixture
def google(broker, monkeypatch):
    with ServiceAccount("hunter2") as account:
        for name, value in account.environment(trusting=broker.identity.cert_file).items():
            monkeypatch.setenv(name, value)
        yield account


@pytest.fixture
def tls(broker):
    return {"security.protocol": "SSL", "ssl.truststore.location": str(broker.identity.cert_file)}


@pytest.fixture
def sasl(tls):
    login = {"sasl.mechanism": "PLAIN", "sasl.username": USER, "sasl.password": PASSWORD}
    return tls | login | {"security.protocol": "SASL_SSL"}


@pytest.fixture
async def connect(broker, caplog):
    """Every test through it also shows that no secret is logged, at any level."""
    caplog.set_level(logging.DEBUG)
    clusters = []

    def connect(listener, properties, **settings):
        servers = broker.addresses[listener]
        config = KafkaConfig(
            bootstrap_servers=servers, group_id="g", topics=TOPIC, properties=properties, **settings
        )
        clusters.append(Cluster(config))
        return clusters[-1]

    yield connect
    for cluster in clusters:
        cluster.close()
    logged = "".join(record.getMessage() for record in caplog.get_records("call"))
    assert not any(secret in logged for secret in ("hunter2", "Bearer", "PRIVATE KEY"))


async def reaches(cluster):
    return TOPIC in await cluster.partitions([TOPIC])


async def rejection(cluster):
    with pytest.raises(LoginError) as raised:
        await cluster.partitions([TOPIC])
    assert "hunter2" not in "".join(traceback.format_exception(raised.value))
    return str(raised.value)
