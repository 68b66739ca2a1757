import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from structip_web.cases.models import Case, Item
from structip_web.interaction import jobs
from structip_web.workflow.cases import add_items
from tests.support.samples import make_point_files


@pytest.fixture
def waiting_item(get_client, users):
    case = Case.objects.get(pk=get_client("annotator").create_case("matching"))
    return add_items(users["annotator"], case, {role: [file] for role, file in make_point_files().items()}).items[0]


def test_first_proposal_writes_feedback_once(waiting_item):
    with CaptureQueriesContext(connection) as queries:
        jobs.run_analysis(waiting_item)
    assert Item.objects.get().revision == 1
    assert sum(query["sql"].startswith("UPDATE") and '"feedback" =' in query["sql"] for query in queries) == 1
