"""The releases that are pinned, and their data."""

import json
from pathlib import Path

PINNED = Path(__file__).with_name("pinned")
RELEASES = sorted(folder.name for folder in PINNED.glob("*/"))


def pinned_json(release, name):
    return json.loads((PINNED / release / f"{name}.json").read_text())


def pinned_facts(release, surface):
    """A surface that came after the release has no file."""
    file = PINNED / release / f"{surface}.txt"
    return set(file.read_text().splitlines()) if file.exists() else set()
