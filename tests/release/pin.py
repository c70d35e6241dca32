"""`python -m tests.release.pin COMMIT [NAME ...]` writes pinned/COMMIT/, or the named parts of it."""

import os
import subprocess
import sys
import tempfile

from kafka2bq_loadtest import commits
from tests.release.releases import PINNED


def main(commit, *names):
    full_hash, packages = commits.resolve(commit), commits.install(commit)
    environment = os.environ | commits.environment(packages) | {"NO_GCE_CHECK": "true"}
    environment["PYTHONPATH"] += f"{os.pathsep}{commits.CHECKOUT}"
    with tempfile.TemporaryDirectory() as source:
        chart = subprocess.check_output(["git", "-C", commits.CHECKOUT, "archive", full_hash, "helm"])
        subprocess.run(["tar", "-x", "-C", source], input=chart, check=True)
        capture = [sys.executable, "-m", "tests.release.capture", packages, source, PINNED / full_hash[:7]]
        sys.exit(subprocess.run([*capture, *names], env=environment).returncode)


if __name__ == "__main__":
    main(*sys.argv[1:])
