"""The service as it was at a commit of this repository, built once and kept in the user's cache folder."""

import fcntl
import os
import subprocess
import sys
import sysconfig
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path

from kafka2bq_loadtest.errors import LoadtestError, MissingToolError, UsageError
from kafka2bq_loadtest.stack.jars import cache_folder

CHECKOUT = Path(__file__).resolve().parents[2]

_STEP_TIMEOUT = 600


def resolve(commit: str, checkout: Path = CHECKOUT) -> str:
    """The full hash of `commit`, which may be any name that git knows, such as a tag or `HEAD~2`."""
    # Left to itself, git would search the parent folders and could find another project's repository.
    if not (checkout / ".git").exists():
        raise UsageError(f"Running a commit needs a git clone of kafka2bq, and {checkout} is not one.")
    command = ["git", "-C", str(checkout), "rev-parse", "--verify", "--quiet", "--end-of-options"]
    try:
        git = subprocess.run([*command, f"{commit}^{{commit}}"], capture_output=True, text=True)
    except FileNotFoundError:
        raise MissingToolError("Running a commit needs git, and `git` is not on the PATH.") from None
    if git.returncode:
        advice = git.stderr.strip() or "Check the name, or fetch the history that holds it."
        raise UsageError(f"The clone at {checkout} has no commit {commit!r}. {advice}")
    return git.stdout.strip()


def install(commit: str, checkout: Path = CHECKOUT) -> Path:
    """A folder that holds the packages of `commit`, native engine included. Run them with `environment`.

    The dependencies are not installed: the commit uses those of this Python environment.
    """
    full_hash = resolve(commit, checkout)
    # The native engine only loads in the kind of interpreter that built it.
    folder = cache_folder(f"commit-{full_hash}-{sysconfig.get_config_var('SOABI')}")
    if not folder.is_dir():
        folder.parent.mkdir(parents=True, exist_ok=True)
        with (folder.parent / f"{folder.name}.lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not folder.is_dir():  # Otherwise another process built it while this one waited.
                _build(full_hash, checkout, folder)
    return folder


def environment(folder: Path) -> dict[str, str]:
    """The variables with which `python -m kafka2bq` runs the packages in `folder`, whatever is installed."""
    return {"PYTHONPATH": str(folder), "PYTHONSAFEPATH": "1"}


def _build(full_hash: str, checkout: Path, folder: Path) -> None:
    """Works in a scratch folder that is then renamed, so that nobody ever sees half of the result."""
    with tempfile.TemporaryDirectory(dir=folder.parent, prefix="building-") as scratch:
        archive, target = Path(scratch, "source.tar"), Path(scratch, "target")
        export = ["git", "-C", str(checkout), "archive", "--prefix=source/", f"--output={archive}", full_hash]
        _run(f"export commit {full_hash[:12]}", export)
        pip = [sys.executable, "-m", "pip", "install", "--quiet", "--disable-pip-version-check"]
        pip += ["--no-index", "--no-deps", "--no-build-isolation", "--no-cache-dir"]
        pip += ["--target", str(target), str(archive)]
        purpose = f"build commit {full_hash[:12]}, which takes pip, setuptools, Cython and a C compiler"
        _run(purpose, pip, {"KAFKA2BQ_REQUIRE_NATIVE": "1"})
        target.rename(folder)


def _run(purpose: str, command: Sequence[str], env: Mapping[str, str] = {}) -> None:
    try:
        step = subprocess.run(
            command, capture_output=True, text=True, timeout=_STEP_TIMEOUT, env={**os.environ, **env}
        )
    except subprocess.TimeoutExpired:
        raise LoadtestError(f"Could not {purpose}: no result within {_STEP_TIMEOUT} s.") from None
    if step.returncode:
        raise LoadtestError(f"Could not {purpose}:\n{(step.stdout + step.stderr)[-2000:]}")
