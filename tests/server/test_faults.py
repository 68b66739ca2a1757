"""Fault injection on one machine. No acknowledged action may be lost."""

import os
import signal
import time
from contextlib import ExitStack
from pathlib import Path

import pytest

from structip_web.imaging import Source, encode_image, stream_zip
from structip_web.karyotype.synthetic import draw_spread
from tests.server.editing import edit_continuously
from tests.support.instance import Instance, assert_success, wait_until
from tests.support.job_processes import list_job_process_ids, signal_job_processes
from tests.support.samples import build_set_action, make_point_files

pytestmark = pytest.mark.slow
LEASE_SECONDS = 1
IMPORT_TIMEOUT_SECONDS = 600  # jobs have a lower CPU priority than the editors
linux_only = pytest.mark.skipif(not Path("/proc/self/task").exists(), reason="needs Linux")


@pytest.fixture(scope="module")
def instance(tmp_path_factory):
    with Instance(tmp_path_factory.mktemp("faults") / "data", JOB_LEASE_SECONDS=LEASE_SECONDS).with_users() as server:
        yield server


@pytest.fixture
def client(instance):
    return instance.create_client("annotator")


def get_worker_pids(instance):
    children_files = Path(f"/proc/{instance.process.pid}/task").glob("*/children")
    child_pids = {int(pid) for children in children_files for pid in children.read_text().split()}
    return child_pids - set(list_job_process_ids(instance))


def is_running(pid):
    status = Path(f"/proc/{pid}/status")
    return status.exists() and "zombie" not in status.read_text()


def make_spread_zip(count):
    spreads = (Source(f"{seed}.png", encode_image(draw_spread(seed).image, "png")) for seed in range(count))
    return b"".join(stream_zip(spreads))


def upload_spreads(client, zip_data):
    """Upload a zip of spreads, and return a predicate for whether all have been analysed."""
    case, files = client.create_case(), {"cell": ("all.zip", zip_data)}
    receipt = assert_success(client.post(f"/api/cases/{case}/items/", files=files, timeout=IMPORT_TIMEOUT_SECONDS))
    count = len(receipt["items"])
    assert not receipt["problems"], receipt
    return lambda: [item["status"] for item in client.get(f"/api/cases/{case}/").json()["items"]] == ["ready"] * count


@linux_only
def test_editing_survives_killed_web_process(instance, client):
    with edit_continuously(client, client.upload(client.create_case("matching"), **make_point_files())):
        [worker_pid] = get_worker_pids(instance)
        instance.stop(kill=True)
        wait_until(lambda: not is_running(worker_pid))
        instance.start()


@linux_only
def test_job_is_retried_after_worker_is_killed(instance, client):
    def get_claimed_items():
        with instance.connect_to_database() as database:
            return database.execute("SELECT id FROM cases_item WHERE status = 'waiting' AND attempts > 0").fetchall()

    def try_stop_during_job():
        os.kill(worker_pid, signal.SIGSTOP)
        return get_claimed_items() or os.kill(worker_pid, signal.SIGCONT)

    [worker_pid] = wait_until(lambda: get_worker_pids(instance))
    with instance.connect_to_database() as database:
        database.execute("BEGIN IMMEDIATE")  # the worker must not be stopped while it holds the write lock
        os.kill(worker_pid, signal.SIGSTOP)
    are_all_ready = upload_spreads(client, make_spread_zip(2))
    wait_until(try_stop_during_job)
    os.kill(worker_pid, signal.SIGKILL)
    wait_until(are_all_ready)


@linux_only
def test_full_disk_returns_503_and_loses_nothing(instance, client):
    import resource

    case = client.create_case("matching")
    item = client.upload(case, **make_point_files())
    upload_files = {role: (file.name, file.data) for role, file in make_point_files(seed=1).items()}
    with edit_continuously(client, item):
        original_limits = resource.prlimit(instance.process.pid, resource.RLIMIT_FSIZE, (0, resource.RLIM_INFINITY))
        try:  # no file can grow now
            assert client.act(item, build_set_action("m2", "none"), revision=1).status_code == 503
            assert client.post(f"/api/cases/{case}/items/", files=upload_files).status_code == 503
        finally:
            resource.prlimit(instance.process.pid, resource.RLIMIT_FSIZE, original_limits)
    assert len(client.get(f"/api/cases/{case}/").json()["items"]) == 1


@linux_only
def test_running_job_survives_write_lock_that_outlasts_its_lease(instance, client):
    def get_running_leases():
        return database.execute("SELECT lease FROM interaction_job WHERE status = 'running'").fetchall()

    case = client.create_case("matching")
    client.upload(case, **make_point_files())
    path = f"/api/cases/{case}/landmarks/pairs.csv"
    expected = client.get(path).raise_for_status().content
    with signal_job_processes(instance), instance.connect_to_database() as database:
        job_url = client.get(path, headers={"Prefer": "respond-async"}).headers["Location"]
        wait_until(get_running_leases)
        database.execute("BEGIN IMMEDIATE")
        time.sleep(2 * LEASE_SECONDS)
        for _ in range(2):  # the delayed renewal, and then the one that follows its clean-up
            leases = get_running_leases()
            database.rollback()
            wait_until(lambda: not leases or get_running_leases() != leases)  # noqa: B023
    assert client.get(f"{job_url}result/").content == expected


def test_five_users_edit_during_large_import(instance, client):
    case = client.create_case("matching")
    items = [client.upload(case, **make_point_files(seed=seed)) for seed in range(5)]
    zip_data = make_spread_zip(20)
    with ExitStack() as editors:
        for item, name in zip(items, ["annotator", "teammate", "supervisor", "administrator", "teammate"], strict=True):
            editors.enter_context(edit_continuously(instance.create_client(name), item))
        are_all_ready = upload_spreads(client, zip_data)
    wait_until(are_all_ready, IMPORT_TIMEOUT_SECONDS)
