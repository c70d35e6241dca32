"""What each example in configs.yaml means, as `load_config` reads it."""

import json
from pathlib import Path

import yaml
from pydantic import SecretStr

import kafka2bq
from kafka2bq_loadtest.stack.servers import merge
from tests.release.facts import leaves

_FILES = {
    "password": "made-up\n",
    "client.properties": (
        "bootstrap.servers=kafka-3:9095\n"
        "client.id=loses\n"
        "security.protocol=SASL_SSL\n"
        "sasl.mechanism=PLAIN\n"
        "sasl.jaas.config=org.apache.kafka.common.security.plain.PlainLoginModule required \\\n"
        "  username='shop' password='made-up';\n"
        "schema.registry.url=https://other-registry.example.com\n"
        "basic.auth.user.info=KEY:made-up\n"
    ),
}
_OVERRIDES = {
    "KAFKA2BQ_BIGQUERY__DATASET": "staging",
    "KAFKA2BQ_BIGQUERY__METADATA_COLUMN": "null",
    "KAFKA2BQ_BIGQUERY__TABLES": "{orders.v2: sales.orders}",
    "KAFKA2BQ_KAFKA__PROPERTIES__FETCH_MIN_BYTES": "1024",
    "KAFKA2BQ_KAFKA__TOPICS": "beacons,orders.v2",
    "KAFKA2BQ_PORT": "tcp://127.0.0.1:8080",
}


def facts(tmp_path):
    """The minimal config gives every default. Each of the others gives what differs from that."""
    for name, text in _FILES.items():
        (tmp_path / name).write_text(text)
    examples = yaml.safe_load(Path(__file__).with_name("configs.yaml").read_text())
    minimal = examples.pop("minimal")

    def meaning(example, environment):
        file = tmp_path / "config.yaml"
        file.write_text(yaml.safe_dump(merge(minimal, example)))
        return {
            each.replace(str(tmp_path), "FOLDER")
            for each in _settings(kafka2bq.load_config(file, environment))
        }

    defaults = meaning({}, {})
    yield from (f"minimal: {each}" for each in defaults)
    yield from (f"environment: {each}" for each in meaning({}, _OVERRIDES) - defaults)
    for name, example in examples.items():
        yield f"{name}: loads"
        yield from (f"{name}: {each}" for each in meaning(example, {"USER_NAME": "shop"}) - defaults)
    if _settings(kafka2bq.Config(**minimal)) == defaults:
        yield "minimal: means the same as keyword arguments of Config"


def _settings(config):
    return {
        f"{'.'.join(keys)} = {json.dumps(value, default=_text)}"
        for keys, value in leaves(config.model_dump())
    }


def _text(value):
    return value.get_secret_value() if isinstance(value, SecretStr) else str(value)
