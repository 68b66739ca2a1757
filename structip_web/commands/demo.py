"""`structip demo`."""

import click

from structip_web.commands import user
from structip_web.commands.progress import track_progress
from structip_web.server.startup import check_secret_key, start_django


@click.command()
@click.option(
    "--cases", "case_count", type=click.IntRange(1, 1000), default=30, show_default=True, help="How many to simulate."
)
@click.pass_context
def command(context: click.Context, case_count: int) -> None:
    """Add two synthetic clinics, with a team and twelve weeks of its work. The instance may be running."""
    start_django(migrate=True)
    check_secret_key()
    from structip_web.accounts.services.first_run import get_or_create_first_clinic
    from structip_web.cases.models import Case
    from structip_web.demo.cases import add_demo_cases
    from structip_web.demo.simulation import DemoSimulation
    from structip_web.demo.team import SUPERVISOR_USERNAMES

    is_new_instance = not Case.objects.exists()
    for _ in track_progress(DemoSimulation().simulate_cases(case_count), "Simulating cases", case_count):
        pass
    if is_new_instance:
        add_demo_cases(get_or_create_first_clinic())
    click.echo(
        f"Added {case_count} synthetic cases. Nobody in the team has a password: set one for {SUPERVISOR_USERNAMES[0]}."
    )
    context.invoke(user.reset_password, username=SUPERVISOR_USERNAMES[0])
