"""Helpers that create events for the review tests."""

from structip_web.cases.models import Case
from structip_web.workflow import signing
from tests.support.cells import MALE_LABELS, upload_cell
from tests.support.pairs import make_reversed_point_files

# The proposal swaps the classes of c13 and c15, so correcting one corrects both.
SWAPPED_BELIEFS = [*MALE_LABELS[:12], {"8": 0.6, "7": 0.4}, "7", {"7": 0.6, "8": 0.4}, *MALE_LABELS[15:]]


def create_cell_case(client, beliefs=SWAPPED_BELIEFS, **details):
    case = client.create_case(**details)
    return case, upload_cell(client, case, beliefs)


def create_pair_case(client, **details):
    case = client.create_case("matching", **details)
    return case, client.upload(case, **make_reversed_point_files())


def label_chromosome(client, item, chromosome, answer):
    response = client.act(item, {"type": "label", "chromosome": chromosome, "label": answer})
    assert response.status_code == 200, response.json()


def sign_latest_revision(user, case):
    return signing.sign_case(user, case, Case.objects.get(pk=case).revision)


def get_review_results(client, resource, **query):
    response = client.get(f"/api/review/{resource}/", query)
    assert response.status_code == 200, response.json()
    return response.json()["results"]
