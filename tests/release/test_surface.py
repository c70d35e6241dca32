"""A program written against a release keeps working."""

import pytest

from tests.helm.chart import CHART
from tests.release.facts import broken
from tests.release.releases import RELEASES, pinned_facts
from tests.release.surface import SURFACES, observe


@pytest.fixture
def chart():
    return CHART


@pytest.mark.timeout(300)
@pytest.mark.parametrize("surface", SURFACES)
def test_all_that_a_release_offered_is_still_there(surface, request):
    pinned = {release: pinned_facts(release, surface) for release in RELEASES}
    if not any(pinned.values()):
        pytest.fail(f"No release has pinned {surface}.")

    present = observe(surface, request.getfixturevalue)

    faults = [f"{release}: {line}" for release, facts in pinned.items() for line in broken(facts, present)]
    assert not faults, "\n".join(faults)
