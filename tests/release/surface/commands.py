"""The commands and flags of `kafka2bq` and `loadtest`."""

import re
from importlib.metadata import distribution

import typer

import kafka2bq.cli
import kafka2bq_loadtest.cli

_MODES = ["insert_all", "storage_write", "exactly_once"]

# Some of these take free text and check it themselves, so the help is the one place where all choices show.
_CHOICES = {
    "loadtest demo --kafka": ["apache", "embedded"],
    "loadtest up --kafka": ["apache", "embedded"],
    "loadtest produce --acks": ["all", "1"],
    "loadtest produce --compression": ["none", "gzip", "snappy", "lz4", "zstd"],
    "loadtest plan --mode": _MODES,
    "loadtest run argument 0": ["steady", "catch-up", "overload", "endurance", "scale-out", "chaos"],
    "loadtest run --mode": _MODES,
    "loadtest bench --workload": ["beacons", "beacons-300", "tls", "lag", "flat", "wide", "unbatched"],
    "loadtest bench --only": [
        *_MODES,
        "fastavro",
        "obvious",
        "java_insert_all",
        "java_storage_write",
        "floor",
    ],
}


def facts():
    for script in distribution("kafka2bq").entry_points.select(group="console_scripts"):
        if callable(script.load()):
            yield f"{script.name} is installed"
    yield from _command("kafka2bq", typer.main.get_command(kafka2bq.cli.app))
    yield from _command("loadtest", typer.main.get_command(kafka2bq_loadtest.cli.app))


def _command(path, command):
    yield f"{path} exists"
    arguments = [each for each in command.params if each.param_type_name == "argument"]
    for parameter in command.params:
        names = [f"argument {arguments.index(parameter)}"] if parameter in arguments else parameter.opts
        if parameter.required:
            yield f"{path} requires {max(names, key=len)}"
        for name in names:
            yield from _parameter(f"{path} {name}", parameter, typer.Context(command))
    for name, subcommand in getattr(command, "commands", {}).items():
        yield from _command(f"{path} {name}", subcommand)


def _parameter(path, parameter, context):
    yield f"{path} takes {'no value' if getattr(parameter, 'is_flag', False) else 'a value'}"
    if parameter.multiple:
        yield f"{path} can be repeated"
    if parameter.default is not None and parameter.default is not False:
        default = parameter.process_value(context, parameter.default)
        yield f"{path} defaults to {f'{default:g}' if isinstance(default, int | float) else default}"
    mentioned = re.findall(r"[\w-]+", " ".join(parameter.get_help_record(context) or ()))
    yield from (f"{path} offers {choice}" for choice in _CHOICES.get(path, []) if choice in mentioned)
