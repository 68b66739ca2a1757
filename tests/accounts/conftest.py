import pytest

from structip_web.accounts.models import Clinic, User
from structip_web.accounts.signals import audit_event_signal


@pytest.fixture
def main_clinic(users):
    return Clinic.objects.get(name="Main clinic")


@pytest.fixture
def other_clinic(users):
    return Clinic.objects.get(name="Other clinic")


@pytest.fixture
def clinic_admin(get_client):
    """A client signed in as the administrator of the main clinic."""
    return get_client("administrator")


@pytest.fixture
def instance_admin(users, get_client):
    """A client signed in as an administrator of the instance who belongs to no clinic."""
    users["operator"] = User.objects.create(username="operator", is_superuser=True)
    return get_client("operator")


@pytest.fixture
def audit_events():
    """The account events sent to the audit log, as (kind, actor username, text)."""
    events = []

    def record_event(kind, actor, text, **_):
        events.append((kind, actor and actor.username, text))

    audit_event_signal.connect(record_event)
    yield events
    audit_event_signal.disconnect(record_event)
