"""Job rows, for tests that need no job to run."""

from structip_web.interaction.models import Job


def create_job(user, case, **fields):
    return Job.objects.create(
        user=user, clinic=case.clinic, case=case, **{"role": "guest", "queue": "export", **fields}
    )


def create_finished_job(user, case):
    return create_job(user, case, status="succeeded", response_status=200)
