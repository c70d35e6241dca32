"""The scenario `isolation`, on a broker that enforces ACLs."""

import pytest

from kafka2bq_loadtest.scenarios import SCENARIOS
from kafka2bq_loadtest.stack import ApacheKafka


@pytest.fixture
def kafka(java):
    with ApacheKafka(SCENARIOS["isolation"].broker_properties) as broker:
        yield broker


@pytest.mark.timeout(300)
def test_a_healthy_topic_does_not_wait_for_its_neighbours(play):
    # A fault lasts until the healthy records are in, so a service that waits for it fails at any limit.
    result = play("isolation", rate=10, backlog=40_000, max_wait=20)

    assert [check for check in result.checks if not check.passed] == []
    assert set(result.figures) == {
        f"wait_beside_{name}_seconds" for name in ("forbidden", "throttled", "junk")
    }
    assert result.accounting.dead_lettered == 800
