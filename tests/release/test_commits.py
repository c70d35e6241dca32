"""Installing a commit, tried on a small repository of the test's own."""

import os
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

from kafka2bq_loadtest import commits
from kafka2bq_loadtest.errors import LoadtestError

pytestmark = pytest.mark.skipif(not shutil.which("git"), reason="git is not on the PATH")


@pytest.fixture
def clone(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", os.devnull)
    # Inside a git hook these name the developer's own repository.
    for name in "GIT_DIR", "GIT_INDEX_FILE", "GIT_WORK_TREE":
        monkeypatch.delenv(name, raising=False)
    subprocess.run(["git", "init", "--quiet", tmp_path / "clone"], check=True)
    return tmp_path / "clone"


def commit(clone, setup):
    (clone / "setup.py").write_text(setup)
    (clone / "sample.py").write_text("committed")
    git = ["git", "-C", clone, "-c", "user.name=Test", "-c", "user.email=test@example.com"]
    subprocess.run([*git, "add", "."], check=True)
    subprocess.run([*git, "commit", "--quiet", "--message", "Add a sample"], check=True)


def test_concurrent_installs_give_one_folder_that_holds_the_commit(clone):
    commit(clone, "from setuptools import setup; setup(name='sample', py_modules=['sample'])")
    (clone / "sample.py").write_text("edited")
    names = ["HEAD", commits.resolve("HEAD", clone)[:7]]

    with ThreadPoolExecutor() as pool:
        [folder] = set(pool.map(lambda name: commits.install(name, clone), names))

    assert (folder / "sample.py").read_text() == "committed"


def test_failed_build_says_why_and_caches_nothing(clone, tmp_path):
    commit(clone, "raise SystemExit('the compiler is missing')")

    with pytest.raises(LoadtestError, match="the compiler is missing"):
        commits.install("HEAD", clone)

    assert list((tmp_path / "cache/kafka2bq").glob("*/")) == []


def test_unknown_commit_and_a_folder_that_is_no_clone_are_named(clone):
    with pytest.raises(LoadtestError, match="has no commit 'v9'"):
        commits.install("v9", clone)
    with pytest.raises(LoadtestError, match="needs a git clone"):
        commits.install("HEAD", clone / "unpacked")
