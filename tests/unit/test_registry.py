import json
from uuid import UUID

import pytest

from kafka2bq.config import RegistryConfig
from kafka2bq.model import BlockedError, ConfigError, TransientError
from kafka2bq.registry import NoSuchSchema, RegistryClient, SchemaFile
from kafka2bq_loadtest.stack import Registry
from tests.unit.support import HANG_UP

pytestmark = pytest.mark.usefixtures("no_backoff")


def record(name, **fields):
    return {"type": "record", "name": name, "fields": [{"name": k, "type": v} for k, v in fields.items()]}


def reference(name, subject):
    return {"name": name, "subject": subject, "version": 1}


def client(url, http, **settings):
    return RegistryClient(RegistryConfig(url=url, **settings), http)


ORDER = record("Order", id="long")
FOUND = (200, {"schema": json.dumps(ORDER)})


async def test_schema_is_fetched_once(registry, http):
    schemas, schema_id = client(registry.url, http), registry.register("unit-orders", ORDER)
    before = registry.requests
    assert [(await schemas.get(schema_id)).name for _ in range(2)] == ["Order", "Order"]
    assert registry.requests == before + 1


async def test_schema_is_found_by_guid(registry, http):
    guid = registry.guid(registry.register("unit-orders", ORDER))
    assert (await client(registry.url, http).get(guid)).name == "Order"


async def test_references_that_share_a_type_resolve(registry, http):
    money = [reference("Money", "unit/money")]
    registry.register("unit/money", record("Money", cents="long"))
    registry.register("unit-price", record("Price", net="Money"), money)
    registry.register("unit-tax", record("Tax", due="Money"), money)
    both = [reference("Price", "unit-price"), reference("Tax", "unit-tax")]
    schema_id = registry.register("unit-bill", record("Bill", price="Price", tax="Tax"), both)

    bill = await client(registry.url, http).get(schema_id)
    assert [field.type.fields[0].type.name for field in bill.fields] == ["Money", "Money"]


@pytest.mark.parametrize("schema_id", [999_999, UUID(int=1)])
async def test_confirmed_not_found_is_the_fault_of_the_record(registry, http, schema_id):
    with pytest.raises(NoSuchSchema, match=f"schema {schema_id} is not in the registry"):
        await client(registry.url, http).get(schema_id)


async def test_not_found_is_not_remembered(server, http):
    server.will_answer((404, {"error_code": 40403}), FOUND)
    schemas = client(server.url, http)
    with pytest.raises(NoSuchSchema):
        await schemas.get(1)
    assert (await schemas.get(1)).name == "Order"


async def test_schema_of_another_format_is_the_fault_of_the_record(registry, http):
    schema_id = registry.register("unit-proto", "message Order {}", schema_type="PROTOBUF")
    with pytest.raises(NoSuchSchema, match="is PROTOBUF"):
        await client(registry.url, http).get(schema_id)


async def test_missing_reference_blocks_rather_than_blame_the_record(registry, http):
    schema_id = registry.register("unit-orphan", record("Orphan", a="Gone"), [reference("Gone", "unit-gone")])
    with pytest.raises(BlockedError, match="subjects/unit-gone/versions/1"):
        await client(registry.url, http).get(schema_id)


async def test_unusable_schema_blocks(registry, http):
    schema_id = registry.register("unit-odd", record("Odd", a="Undefined"))
    with pytest.raises(BlockedError, match=f"Schema {schema_id} cannot be used"):
        await client(registry.url, http).get(schema_id)


@pytest.mark.parametrize(
    "outage",
    [
        HANG_UP,
        (401, {"error_code": 401}),
        (403, {"error_code": 40301}),
        (429, "Slow down"),
        (500, {"error_code": 50001}),
        (503, {"error_code": 40403}),
        (404, "<html>Not Found</html>"),
        (404, {"error_code": 404}),
        (200, "<html>Sign in</html>"),
        (200, []),
    ],
)
async def test_anything_but_a_confirmed_answer_is_waited_out(server, http, outage):
    server.will_answer(outage, outage, outage, FOUND)
    assert (await client(server.url, http).get(1)).name == "Order"
    assert len(server.requests) == 4


async def test_outage_while_following_a_reference_is_waited_out(server, http):
    cart = (200, {"schema": json.dumps(record("Cart", a="Order")), "references": [reference("Order", "o")]})
    server.will_answer(cart, (404, "<html>Not Found</html>"), cart, FOUND)
    assert (await client(server.url, http).get(1)).fields[0].type.name == "Order"
    assert server.requests[-1].path == "/subjects/o/versions/1?deleted=true"


async def test_wrong_path_in_the_url_points_at_the_setting(registry, http):
    with pytest.raises(TransientError, match=r"Check schema_registry\.url"):
        await client(f"{registry.url}/wrong", http).fetch(1)


async def test_login_is_sent_and_a_wrong_one_is_named_but_not_shown(http):
    with Registry(basic_auth=("me", "pässword")) as guarded:
        schema_id = guarded.register("orders", ORDER)
        schema = await client(guarded.url, http, username="me", password="pässword").fetch(schema_id)
        with pytest.raises(TransientError, match="username and password") as raised:
            await client(guarded.url, http, username="me", password="hunter2").fetch(schema_id)
    assert schema.name == "Order"
    assert "hunter2" not in str(raised.value)


@pytest.mark.parametrize("key", ["ca_file", "cert_file"])
async def test_unreadable_certificate_is_a_config_error(server, http, tmp_path, key):
    with pytest.raises(ConfigError, match=r"schema_registry\.tls"):
        client(server.url, http, tls={key: tmp_path / "missing.pem"})


async def test_schema_file_serves_bare_records(tmp_path):
    (path := tmp_path / "order.avsc").write_text(json.dumps(ORDER))
    assert (await SchemaFile(path).get(None)).name == "Order"


def test_schema_file_that_is_not_avro_is_a_config_error(tmp_path):
    (path := tmp_path / "order.avsc").write_text("{")
    with pytest.raises(ConfigError, match=r"order\.avsc is not an Avro schema"):
        SchemaFile(path)
