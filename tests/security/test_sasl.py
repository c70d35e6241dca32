import asyncio
import base64
import json
import time

import pytest

from kafka2bq.config import KafkaConfig, reveal
from kafka2bq.kafka.security.tokens import GoogleTokens
from kafka2bq.model import TransientError
from kafka2bq_loadtest.librdkafka import connection_properties
from kafka2bq_loadtest.stack import Cluster as BenchCluster
from tests.security.broker import SESSION_SECONDS
from tests.security.conftest import TOPIC, reaches, rejection

MECHANISMS = ["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"]


def grant(expires_in=3600, subject="alice"):
    """An unsigned token, as Kafka's validator for tests takes them."""
    now = int(time.time())
    parts = [{"alg": "none"}, {"sub": subject, "iat": now - 5, "exp": now + 3600}]
    encoded = (base64.urlsafe_b64encode(json.dumps(part).encode()).decode().rstrip("=") for part in parts)
    return 200, {"access_token": ".".join([*encoded, ""]), "expires_in": expires_in}


@pytest.fixture
def oauth(tls, server):
    return tls | {
        "security.protocol": "SASL_SSL",
        "sasl.mechanism": "OAUTHBEARER",
        "sasl.oauthbearer.token.endpoint.url": f"{server.url}/token",
        "sasl.jaas.config": 'a.B required clientId="app" clientSecret="hunter2" '
        'scope="kafka" extension_pool="p";',
    }


@pytest.mark.parametrize("mechanism", MECHANISMS)
async def test_login(connect, sasl, mechanism):
    assert await reaches(connect("sasl", sasl | {"sasl.mechanism": mechanism}))


@pytest.mark.parametrize("mechanism", MECHANISMS)
async def test_wrong_password(connect, sasl, mechanism):
    cluster = connect("sasl", sasl | {"sasl.mechanism": mechanism, "sasl.password": "hunter2"})
    assert "refuses the user name or password" in await rejection(cluster)


async def test_mechanism_that_the_broker_lacks(connect, sasl):
    cluster = connect(
        "brief", sasl | {"security.protocol": "SASL_PLAINTEXT", "sasl.mechanism": "SCRAM-SHA-512"}
    )
    assert "Set sasl.mechanism to PLAIN." in await rejection(cluster)


async def test_no_login_where_one_is_required_and_the_reverse(connect, tls, sasl):
    assert "requires a login. Set security.protocol to SASL_SSL" in await rejection(connect("sasl", tls))
    assert "takes no SASL login. Set security.protocol to SSL." in await rejection(connect("tls", sasl))


async def test_no_request_goes_unanswered_when_the_brokers_session_runs_out(connect, sasl):
    cluster = connect("brief", sasl | {"security.protocol": "SASL_PLAINTEXT"})
    assert await reaches(cluster)
    await asyncio.sleep(SESSION_SECONDS)
    assert await reaches(cluster)


async def test_one_token_serves_many_connections(connect, oauth, server):
    server.will_answer(grant())
    cluster = connect("sasl", oauth)
    assert await reaches(cluster)
    cluster.close()
    assert await reaches(cluster)
    [request] = server.requests
    assert request.body == b"grant_type=client_credentials&scope=kafka"
    assert base64.b64decode(request.headers["Authorization"].removeprefix("Basic ")) == b"app:hunter2"


async def test_connection_is_renewed_with_a_new_token_when_its_own_runs_out(connect, oauth, server):
    server.will_answer(grant(expires_in=0.001), grant())
    cluster = connect("sasl", oauth)
    for _ in range(3):
        assert await reaches(cluster)
    assert len(server.requests) == 2


async def test_refused_token_is_replaced(connect, oauth, server):
    server.will_answer(grant(subject=""), grant())
    cluster = connect("sasl", oauth)
    assert "refuses the token" in await rejection(cluster)
    assert await reaches(cluster)


async def test_wrong_client_secret_differs_from_an_outage(connect, oauth, server):
    server.will_answer((401, {"error": "hunter2 is wrong"}), (503, "down"))
    cluster = connect("sasl", oauth)
    assert "refuses the client id, secret or scope" in await rejection(cluster)
    with pytest.raises(TransientError, match="answered 503") as raised:
        await reaches(cluster)
    assert raised.type is TransientError


async def test_google_token_wraps_the_access_token(google):
    token = await GoogleTokens().get()
    header, claims, access = (
        base64.urlsafe_b64decode(f"{part}==") for part in reveal(token.value).split(".")
    )
    assert json.loads(header) == {"typ": "JWT", "alg": "GOOG_OAUTH2_TOKEN"}
    expected = {"sub": "loadtest@made-up.invalid", "scope": "kafka", "exp": int(token.expiry)}
    assert json.loads(claims).items() >= expected.items()
    assert access == b"hunter2"


async def test_google_account_that_the_broker_refuses(connect, google, tls):
    cluster = connect("sasl", tls | {"security.protocol": "SASL_SSL"}, auth="google")
    assert "Grant it roles/managedkafka.client" in await rejection(cluster)


async def test_bench_gets_in_the_same_ways(broker, tls, oauth, server):
    server.will_answer(grant())
    identity = {
        "ssl.certificate.location": broker.client.cert_file,
        "ssl.key.location": broker.client.key_file,
    }
    for listener, properties in [("mutual", tls | identity), ("sasl", oauth)]:
        servers = broker.addresses[listener]
        config = KafkaConfig(bootstrap_servers=servers, group_id="g", topics=TOPIC, properties=properties)
        bench = BenchCluster(servers, connection_properties(config))
        assert TOPIC in await asyncio.to_thread(bench.topics, 10)
        bench.disconnect()
