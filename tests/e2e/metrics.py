"""What a running service says over HTTP."""

import requests
from prometheus_client.parser import text_string_to_metric_families


def get(service, route):
    port = service.config["http"]["port"] or service.wait_for("listening")["port"]
    with requests.Session() as session:
        session.trust_env = False
        return session.get(f"http://127.0.0.1:{port}/{route}", timeout=30)


def series(service, name, **labels):
    return [each.value for each in _samples(service, name) if labels.items() <= each.labels.items()]


def total(service, name, **labels):
    return sum(series(service, name, **labels))


def wait_for(service, name, condition, **labels):
    service.wait_until(lambda: condition(total(service, name, **labels)), f"{name} {labels}")


def blocked(service):
    """The reason for each (topic, partition) that `partition_blocked` names."""
    return {
        (sample.labels["topic"], sample.labels["partition"]): sample.labels["reason"]
        for sample in _samples(service, "partition_blocked")
    }


def _samples(service, name):
    families = text_string_to_metric_families(get(service, "metrics").text)
    return [sample for family in families for sample in family.samples if sample.name == f"kafka2bq_{name}"]
