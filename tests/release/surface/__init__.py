"""What programs rely on. Each function looks at the code that is installed, and yields facts about it."""

import inspect

from tests.release.surface import commands, config, helm, loadtest, outputs, python, telemetry

SURFACES = {
    "commands": commands.facts,
    "config": config.facts,
    "helm": helm.facts,
    "loadtest-bench": loadtest.bench_facts,
    "loadtest-outputs": loadtest.facts,
    "outputs": outputs.facts,
    "python-names": python.name_facts,
    "python-results": python.result_facts,
    "telemetry": telemetry.facts,
}


def observe(name, fixture):
    """`fixture` gives each argument by its name, so that a surface which needs no servers starts none."""
    function = SURFACES[name]
    return set(function(*map(fixture, inspect.signature(function).parameters)))
