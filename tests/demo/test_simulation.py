import grimp
import pytest
from django.utils import timezone

from structip_web.accounts.models import User
from structip_web.accounts.services.first_run import get_or_create_first_clinic
from structip_web.cases.models import Case
from structip_web.demo.simulation import DemoSimulation
from structip_web.errors import InputError
from structip_web.review.audit import verification
from structip_web.review.models import Entry


@pytest.mark.slow
def test_simulation_creates_valid_history_in_separate_clinics(users, get_client):
    User.objects.filter(username="administrator").update(is_superuser=True)
    list(DemoSimulation().simulate_cases(6))
    assert set(Case.objects.values_list("status", flat=True)) == {"signed", "submitted", "in_progress"}
    assert not Case.objects.filter(synthetic=False).exists()
    assert not get_or_create_first_clinic().cases.exists()
    assert not any(user.has_usable_password() for user in User.objects.filter(name__startswith="Demo "))
    assert Entry.objects.latest("created").created < timezone.now()
    assert not list(verification.find_faults())
    dashboard = get_client("administrator").get("/api/review/dashboard/").json()
    assert {task["name"] for task in dashboard["tasks"] if task["items"]} == {"karyotype", "matching"}
    assert all(dashboard["total"][measure] > 0 for measure in ("corrections", "saved", "seconds", "turnaround"))
    with pytest.raises(InputError, match="already"):
        list(DemoSimulation().simulate_cases(1))


def test_only_the_demo_command_imports_the_simulation():
    """The module patches the clock of its process, so the server and the worker must never load it."""
    graph = grimp.build_graph("structip_web", cache_dir=None)
    assert graph.find_downstream_modules("structip_web.demo.simulation") == {"structip_web.commands.demo"}
