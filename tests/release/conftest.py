from contextlib import ExitStack

import pytest

from tests.e2e.job import Job
from tests.release.releases import RELEASES


@pytest.fixture(params=RELEASES)
def release(request):
    return request.param


@pytest.fixture
def new_job(stack):
    with ExitStack() as jobs:
        yield lambda *args, **options: jobs.enter_context(Job(stack, *args, **options))
