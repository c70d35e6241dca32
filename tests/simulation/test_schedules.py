"""The code as it is comes through every schedule."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.simulation.chance import Fault
from tests.simulation.world import simulate

FIRST_SEED = int(os.environ.get("SIMULATION_FIRST_SEED", 0))
SCHEDULES = int(os.environ.get("SIMULATION_SCHEDULES", 300))

PRINT_SCHEDULES = """
from tests.simulation.seams import simulated_surroundings
from tests.simulation.world import simulate

with simulated_surroundings():
    for seed in range(10):
        print(simulate(seed))
"""


def test_no_schedule_shows_a_symptom():
    for seed in range(FIRST_SEED, FIRST_SEED + SCHEDULES):
        if (outcome := simulate(seed)).symptoms:
            pytest.fail(str(outcome), pytrace=False)


def test_a_seed_fixes_the_whole_schedule_whatever_the_addresses_and_the_salt_of_hashes():
    elsewhere = subprocess.check_output(
        [sys.executable, "-c", PRINT_SCHEDULES],
        cwd=Path(__file__).parents[2],
        env=os.environ | {"PYTHONHASHSEED": "random"},
        text=True,
        timeout=100,
    )
    assert elsewhere.splitlines() == [line for seed in range(10) for line in str(simulate(seed)).splitlines()]


@pytest.mark.parametrize("fault", Fault)
def test_each_kind_of_fault_happens(fault):
    faults = [fault, Fault.TABLE_DOWN] if fault is Fault.LONG_OUTAGE else [fault]
    assert any(fault in simulate(seed, faults).chance.struck for seed in range(20))
