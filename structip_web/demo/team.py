"""The synthetic clinics and users. No user has a password."""

from dataclasses import dataclass

from structip_web.accounts.models import Clinic, Role, User
from structip_web.accounts.permissions import account_lock
from structip_web.accounts.services.clinics import add_member
from structip_web.accounts.services.first_run import get_or_create_first_clinic
from structip_web.errors import InputError

ANNOTATOR_NUMBERS_BY_CLINIC = {"Demo clinic A (synthetic)": (1, 2, 3), "Demo clinic B (synthetic)": (4, 5)}
SUPERVISOR_USERNAMES = ("demo-supervisor-1", "demo-supervisor-2")


@dataclass(frozen=True)
class Team:
    annotators: list[tuple[User, Clinic]]
    supervisors: list[User]  # of both clinics
    clinics: list[Clinic]


@account_lock()
def create_team() -> Team:
    """Create the demo's clinics and users. The instance's administrators become administrators of the clinics."""
    usernames = [
        *SUPERVISOR_USERNAMES,
        *(f"demo-annotator-{number}" for numbers in ANNOTATOR_NUMBERS_BY_CLINIC.values() for number in numbers),
    ]
    if (
        User.objects.filter(username__in=usernames).exists()
        or Clinic.objects.filter(name__in=ANNOTATOR_NUMBERS_BY_CLINIC).exists()
    ):
        raise InputError("This instance has the demo team already.")
    get_or_create_first_clinic()  # the first administrator joins the first clinic, which must not be a demo clinic
    team = Team(
        [],
        [*map(_create_user, SUPERVISOR_USERNAMES)],
        [Clinic.objects.create(name=name) for name in ANNOTATOR_NUMBERS_BY_CLINIC],
    )
    for clinic in team.clinics:
        for administrator in User.objects.filter(is_superuser=True, is_active=True):
            add_member(None, administrator, clinic, Role.ADMINISTRATOR)
        for supervisor in team.supervisors:
            add_member(None, supervisor, clinic, Role.SUPERVISOR)
        for number in ANNOTATOR_NUMBERS_BY_CLINIC[clinic.name]:
            add_member(None, annotator := _create_user(f"demo-annotator-{number}"), clinic, Role.ANNOTATOR)
            team.annotators.append((annotator, clinic))
    return team


def _create_user(username: str) -> User:
    return User.objects.create_user(username, name=username.replace("-", " ").capitalize())
