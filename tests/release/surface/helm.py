"""The chart's values, their defaults, and the names that `helm upgrade` must find again."""

import json
import subprocess
from pathlib import Path

import yaml

from kafka2bq_loadtest.stack.servers import merge
from tests.helm.chart import tool
from tests.release.facts import leaves


def facts(chart):
    for keys, value in leaves(yaml.safe_load((chart / "values.yaml").read_text())):
        yield f"{'.'.join(keys)} defaults to {json.dumps(value)}"

    examples = yaml.safe_load(Path(__file__).with_name("helm_values.yaml").read_text())
    base = examples["base"]
    rendered = _render(chart, base)
    assert rendered.returncode == 0, rendered.stderr
    yield from _names(rendered.stdout)
    for change in examples["changes"]:
        changed = _render(chart, merge(base, change))
        if changed.returncode == 0 and changed.stdout != rendered.stdout:
            yield f"{json.dumps(change)} has an effect"

    fixed = _render(chart, merge(base, {"autoscaling": {"enabled": False}, "replicaCount": 7}))
    if "replicas: 7\n" in fixed.stdout:
        yield "replicaCount sets the replicas"


def _render(chart, values):
    command = [tool("helm"), "template", "shop", chart, "-f", "-"]
    return subprocess.run(command, input=json.dumps(values), capture_output=True, text=True, timeout=60)


def _names(rendered):
    for each in filter(None, yaml.safe_load_all(rendered)):
        if each["kind"] != "Job":  # Its name holds a hash of its spec.
            yield f"renders the {each['kind']} {each['metadata']['name']}"
        if each["kind"] == "Deployment":  # Kubernetes refuses to change a selector.
            yield f"the Deployment selects {json.dumps(each['spec']['selector'], sort_keys=True)}"
        if each["kind"] == "PrometheusRule":
            rules = [rule for group in each["spec"]["groups"] for rule in group["rules"]]
            yield from (f"has the alert {rule['alert']}" for rule in rules if "alert" in rule)
