"""`kafka2bq run`."""

import os
import select
import sys
from contextlib import nullcontext
from typing import Annotated

import typer

from kafka2bq import pipeline
from kafka2bq.cli.options import AsJson, ConfigFile
from kafka2bq.cli.terminal import ExitCode, print_summary, progress_bar
from kafka2bq.config import load_config

CatchUp = Annotated[bool, typer.Option("--catch-up", help="Stop at the end offsets seen at the start.")]

_PRINT_SECONDS = 1


def run(config_file: ConfigFile, catch_up: CatchUp = False, as_json: AsJson = False) -> None:
    """Stream the topics into their tables."""
    config = load_config(config_file)
    with progress_bar("Catching up") if catch_up else nullcontext() as progress:
        summary = pipeline.run(config, catch_up=catch_up, progress=progress)
    if not catch_up:
        _print_if_possible(summary, as_json)
        return
    print_summary(summary, as_json)
    if summary.blocked:
        raise typer.Exit(ExitCode.BLOCKED)


def _print_if_possible(summary: pipeline.Summary, as_json: bool) -> None:
    """A service's stdout mostly goes where its logs go, and a fault there must not spoil a clean stop."""
    try:
        if select.select([], [sys.stdout], [], _PRINT_SECONDS)[1]:
            print_summary(summary, as_json)
            sys.stdout.flush()
    except OSError:
        # Python flushes again as it exits, and would change the exit code if that failed.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
