from urllib.parse import urlsplit

import pytest
from click.testing import CliRunner
from django.test import Client

from structip_web.accounts.models import Clinic, User
from structip_web.cli import main as structip
from tests.accounts.steps import NEW_PASSWORD, get_username, submit_reset_form, submit_sign_in_form
from tests.support.users import PASSWORD


@pytest.fixture
def run_user_command(users, monkeypatch):
    monkeypatch.setattr("structip_web.commands.user.start_django", lambda migrate: None)  # pytest has started it

    def run_command(*arguments, exit_code=0, stdin=None):
        result = CliRunner().invoke(structip, ["user", *arguments], input=stdin, catch_exceptions=False)
        assert result.exit_code == exit_code, result.output
        return result.output

    return run_command


def test_user_is_added_to_two_clinics_and_listed(run_user_command):
    run_user_command("add", "New", "--name", "A newcomer", "--clinic", "main clinic", stdin=f"{PASSWORD}\n{PASSWORD}\n")
    assert "Made the clinic Third" in run_user_command("add", "new", "--clinic", "Third", "--role", "guest")
    run_user_command("promote", "new")
    line = next(line for line in run_user_command("list").splitlines() if line.startswith("new\tA newcomer\tactive\t"))
    expected_roles = {"administrator of the instance", "annotator of Main clinic", "guest of Third"}
    assert set(line.split("\t")[3].split("; ")) == expected_roles
    assert get_username(submit_sign_in_form("new").client) == "new"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["add", "new", "--clinic", "Third", "--password", "short"], "too short"),
        (["add", "new", "--password", PASSWORD], "--clinic"),
        (["add", "guest", "--clinic", "Third", "--password", NEW_PASSWORD], "has an account"),
        (["add", "guest", "--clinic", "Main clinic"], "already belongs"),
        (["reset", "nobody"], "Nobody has the username"),
        (["deactivate", "administrator"], "last administrator"),
    ],
)
def test_invalid_arguments_give_message_and_change_nothing(arguments, message, run_user_command, users):
    assert message in run_user_command(*arguments, exit_code=1)
    assert (User.objects.filter(is_active=True).count(), Clinic.objects.count()) == (len(users), 2)


def test_invite_and_reset_print_valid_links(run_user_command):
    assert (
        Client().get(urlsplit(run_user_command("invite", "--clinic", "Main clinic").split()[-1]).path).status_code
        == 200
    )
    submit_reset_form(Client(), urlsplit(run_user_command("reset", "administrator").split()[-1]).path)
    assert get_username(submit_sign_in_form("administrator", NEW_PASSWORD).client) == "administrator"


def test_deactivation_is_audited_and_reversible(run_user_command, audit_events):
    run_user_command("deactivate", "guest")
    assert audit_events == [("account", None, "A command on the server deactivated guest")]
    assert get_username(submit_sign_in_form("guest").client) is None
    run_user_command("reactivate", "guest")
    assert get_username(submit_sign_in_form("guest").client) == "guest"
