"""The jobs of a collection. A job's process imports this module, and has no URL configuration."""

from structip_web.accounts.models import User
from structip_web.cases.models import Case
from structip_web.interaction.background.definitions import Download, JobFunction


@JobFunction
def export_collection(user: User, case: Case, name: str, *, accepted_only: bool) -> Download:
    from structip_web.tasks.matching.collection.case_results import build_collection_export

    return Download.from_source(build_collection_export(case, name, accepted_only=accepted_only))
