"""The `structip user` commands."""

from typing import TYPE_CHECKING, Any

import click

from structip_web.errors import ConflictError, InputError
from structip_web.server.startup import start_django

if TYPE_CHECKING:
    from structip_web.accounts.models import Clinic, Secret, User

ROLE_CHOICE = click.Choice(["guest", "annotator", "supervisor", "administrator"])
clinic_option = click.option("--clinic", help="Its name; made if new. Needed where there are several.")
role_option = click.option("--role", type=ROLE_CHOICE, default="annotator", show_default=True)


class DjangoCommand(click.Command):
    """Starts Django only after the arguments are parsed, so that `--help` does not open the data directory."""

    def invoke(self, ctx: click.Context) -> Any:
        start_django(migrate=True)
        try:
            return super().invoke(ctx)
        except ConflictError as error:
            raise click.ClickException(str(error)) from error


@click.group()
def command() -> None:
    """Add, invite, list, reset and deactivate people."""


command.command_class = DjangoCommand


def _get_user(username: str) -> User:
    from structip_web.accounts.models import User

    if user := User.objects.filter(username=username.lower()).first():
        return user
    raise InputError(f"Nobody has the username {username}. `structip user list` shows everyone.")


def _get_or_create_clinic(name: str | None) -> Clinic:
    from structip_web.accounts.models import Clinic
    from structip_web.accounts.services.first_run import get_or_create_first_clinic

    if name is None:
        if Clinic.objects.count() > 1:
            raise InputError("There are several clinics. Name one with --clinic.")
        return get_or_create_first_clinic()
    if not 0 < len(name := name.strip()) <= 150:
        raise InputError("A clinic's name has 1 to 150 characters.")
    clinic, created = Clinic.objects.get_or_create(name__iexact=name, defaults={"name": name})
    if created:
        click.echo(f"Made the clinic {name}.")
    return clinic


def _print_link(url_name: str, secret: Secret) -> None:
    from django.conf import settings
    from django.urls import reverse

    click.echo(f"This link works once, until {secret.expires:%Y-%m-%d %H:%M} UTC:")
    click.echo(f"{settings.PUBLIC_ORIGIN or 'http://127.0.0.1:8000'}{reverse(url_name, args=[secret.secret])}")


@command.command("add")
@click.argument("username")
@click.option("--name", default="", help="The name that others see.")
@clinic_option
@role_option
@click.option("--password", help="For a new person; asked for if left out.")
def add_user(username: str, name: str, clinic: str | None, role: str, password: str | None) -> None:
    """Add a person to a clinic, making their account if it is new."""
    from structip_web.accounts.models import User
    from structip_web.accounts.pages.forms import SignUpForm
    from structip_web.accounts.permissions import account_lock
    from structip_web.accounts.services.clinics import add_member

    user = User.objects.filter(username=username.lower()).first()
    if user and (name or password):
        raise InputError(f"{user.username} has an account. Leave out --name and --password to add them to a clinic.")
    if not user:
        password = password or click.prompt("Password", hide_input=True, confirmation_prompt=True)
        form = SignUpForm({"username": username, "name": name, "password1": password, "password2": password})
        if not form.is_valid():
            raise InputError(" ".join(str(error) for errors in form.errors.values() for error in errors))
        user = form.save(commit=False)
    with account_lock():
        if user.pk is None:
            user.save()
        add_member(None, user, target_clinic := _get_or_create_clinic(clinic), role)
    click.echo(f"Added {user.username} to {target_clinic} as {role}.")


@command.command("invite")
@clinic_option
@role_option
def invite_user(clinic: str | None, role: str) -> None:
    """Print an invitation link."""
    from structip_web.accounts.services import clinics

    _print_link("invitation", clinics.create_invitation(None, _get_or_create_clinic(clinic).pk, role))


@command.command("list")
def list_users() -> None:
    """List everyone, a line each: username, name, state and roles, with tabs between."""
    from structip_web.accounts.models import User

    for user in User.objects.order_by("username").prefetch_related("memberships__clinic"):
        roles = ["administrator of the instance"] if user.is_superuser else []
        roles += [f"{membership.role} of {membership.clinic}" for membership in user.memberships.all()]
        columns = [user.username, user.name, "active" if user.is_active else "deactivated", "; ".join(roles)]
        click.echo("\t".join("".join(filter(str.isprintable, column)) for column in columns))


@command.command("reset")
@click.argument("username")
@click.option("--totp", is_flag=True, help="Also remove their authenticator app, once the link is used.")
def reset_password(username: str, totp: bool) -> None:
    """Print a link that sets a new password."""
    from structip_web.accounts.services import users

    _print_link("reset", users.issue_reset(None, _get_user(username).pk, totp))


@command.command("deactivate")
@click.argument("username")
def deactivate_user(username: str) -> None:
    """Stop a person from signing in, and end their sessions and tokens. Their work stays."""
    from structip_web.accounts.services import users

    users.set_active(None, _get_user(username).pk, active=False)
    click.echo(f"Deactivated {username}.")


@command.command("reactivate")
@click.argument("username")
def reactivate_user(username: str) -> None:
    """Let a deactivated person sign in again."""
    from structip_web.accounts.services import users

    users.set_active(None, _get_user(username).pk, active=True)
    click.echo(f"Reactivated {username}.")


@command.command("promote")
@click.argument("username")
def promote_user(username: str) -> None:
    """Make a person an administrator of the instance."""
    from structip_web.accounts.services import users

    users.promote_to_instance_admin(_get_user(username))
    click.echo(f"{username} is an administrator of the instance.")
