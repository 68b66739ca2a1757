"""Helpers that take a case through the workflow by the HTTP API."""

from dataclasses import dataclass

from tests.support.cells import upload_cell
from tests.support.instance import assert_success
from tests.support.samples import build_set_action, make_point_files
from tests.support.specimens import make_specimen_file, make_tps_file
from tests.support.users import PASSWORD

TASK_NAMES = ("karyotype", "matching")
CORRECTIONS = {
    "karyotype": {"type": "label", "chromosome": "c1", "label": "2"},
    "matching": build_set_action("m1", "none"),
}


def assert_error(response, status=409):
    assert response.status_code == status, response.content
    return response.json()["detail"]


def run_worker():
    """Analyse and refresh the queued items in this process."""
    from structip_web.interaction import item_queue, jobs

    while item := item_queue.get_unclaimed_items().first():
        jobs.run_analysis(item)


def add_item(client, case, task, seed=0):
    if task == "collection":
        return client.upload(case, specimen=make_specimen_file(seed), landmarks=make_tps_file([seed]))
    return (
        upload_cell(client, case, seed=seed)
        if task == "karyotype"
        else client.upload(case, **make_point_files(seed=seed))
    )


@dataclass
class CaseDriver:
    """Sends requests about a case with one item. `get_client` returns the client for a username."""

    get_client: object
    task: str
    case: str
    item: str

    @classmethod
    def create(cls, get_client, task="matching", **details):
        case = get_client("annotator").create_case(task, **details)
        return cls(get_client, task, case, add_item(get_client("annotator"), case, task))

    def get(self, username, path=""):
        return self.get_client(username).get(f"/api/cases/{self.case}/{path}")

    def post(self, username, path, **body):
        return self.get_client(username).post_json(f"/api/cases/{self.case}/{path}/", body)

    def post_item(self, username, path, **body):
        return self.get_client(username).post_json(f"/api/items/{self.item}/{path}/", body)

    def act(self, username, action=None):
        return self.get_client(username).act(self.item, action or CORRECTIONS[self.task])

    def sign(self, username="supervisor", **body):
        return self.post(
            username,
            "sign",
            **{"revision": assert_success(self.get(username))["revision"], "password": PASSWORD, **body},
        )

    def accept_and_submit(self, username="annotator"):
        """Accept the item and submit the case as `username`. Return this driver."""
        assert_success(self.get_client(username).accept(self.item))
        assert_success(self.post(username, "submit"))
        return self

    def submit_and_sign(self):
        """Submit the case as the annotator and sign it as the supervisor. Return this driver."""
        assert_success(self.accept_and_submit().sign())
        return self

    def start_double_reading(self, readers=("annotator", "teammate")):
        """Start a double reading, and return a driver for each reader's copy."""
        reader_ids = [assert_success(self.get_client(reader).get("/api/me/"))["id"] for reader in readers]
        reading_ids = {
            reading["reader"]["id"]: reading["id"]
            for reading in assert_success(self.post("supervisor", "readings", readers=reader_ids))["readings"]
        }
        copies = [
            assert_success(self.get_client(username).get(f"/api/cases/{reading_ids[user_id]}/"))
            for username, user_id in zip(readers, reader_ids, strict=True)
        ]
        return [CaseDriver(self.get_client, self.task, reading["id"], reading["items"][0]["id"]) for reading in copies]
