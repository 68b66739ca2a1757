from functools import cache

import pytest

from structip_web.accounts.models import Clinic
from tests.support.workflow import TASK_NAMES, CaseDriver


@pytest.fixture
def create_driver(get_client):
    get_cached_client = cache(get_client)
    return lambda task="matching", **details: CaseDriver.create(get_cached_client, task, **details)


@pytest.fixture
def driver(create_driver):
    return create_driver()


@pytest.fixture(params=TASK_NAMES)
def task_driver(create_driver, request):
    """A driver for each task in turn."""
    return create_driver(request.param)


@pytest.fixture
def other_clinic_id(users):
    return Clinic.objects.get(name="Other clinic").pk
