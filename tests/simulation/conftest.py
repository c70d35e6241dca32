import pytest

from tests.simulation.seams import simulated_surroundings


@pytest.fixture(autouse=True)
def _simulated_surroundings():
    with simulated_surroundings():
        yield
