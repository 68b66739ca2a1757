"""Jobs on a real server. A job's process is paused with SIGSTOP, so that no test depends on its speed."""

import os
import signal
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from http.client import HTTPConnection
from uuid import uuid4

import httpx
import numpy as np
import pytest

from structip_web.common.priority import EXPORT_NICE_INCREMENT
from structip_web.imaging import Source, read_image
from structip_web.server.handler import REQUEST_EXECUTOR
from tests.support.instance import Client, Instance, wait_until
from tests.support.job_processes import has_process_exited, list_job_process_ids, signal_job_processes
from tests.support.pairs import PairDriver, make_image_file, make_point_file, make_shifted_images
from tests.support.samples import make_point_files
from tests.support.slides import make_sparse_slide_file
from tests.support.workflow import CaseDriver, assert_error, assert_success

pytestmark = pytest.mark.slow
ASYNC = {"Prefer": "respond-async"}


@pytest.fixture(scope="module")
def instance(tmp_path_factory):
    with Instance(tmp_path_factory.mktemp("jobs") / "data", LOG_LEVEL="INFO").with_users() as instance:
        yield instance


@pytest.fixture(scope="module")
def pair(instance):
    return PairDriver(instance.create_client("annotator"), **make_shifted_images())


def list_job_statuses(client):
    return [job["status"] for job in client.get("/api/jobs/").json()]


def list_job_blobs(instance):
    return list((instance.data_directory / "files/jobs").glob("*"))


def start_job(client, path):
    response = client.get(path, headers=ASYNC)
    assert response.status_code == 202, response.text
    return response.headers["Location"]


def run_job(client, path):
    job_url = start_job(client, path)
    wait_until(lambda: client.get(job_url).json()["status"] == "succeeded")
    return job_url


def test_waiting_downloads_hold_no_request_thread(instance, pair):
    expected = pair.get("warped/").content
    other_clinic = CaseDriver.create(lambda _: instance.create_client("outsider"))
    request_count = REQUEST_EXECUTOR._max_workers + 2
    with ThreadPoolExecutor(request_count) as executor:
        with signal_job_processes(instance):
            futures = [executor.submit(pair.get, "warped/") for _ in range(request_count)]
            wait_until(lambda: list_job_statuses(pair.client) == ["running", *["waiting"] * (request_count - 1)])
            assert pair.client.get("/healthz").is_success
            assert other_clinic.act("outsider").is_success
        assert {future.result().content for future in futures} == {expected}
    assert not list_job_blobs(instance)


def test_web_process_does_not_decode_a_small_upload(instance, pair):
    client = pair.client
    with ThreadPoolExecutor(1) as executor:
        with signal_job_processes(instance):
            upload = executor.submit(client.upload, client.create_case("matching"), **make_point_files())
            wait_until(lambda: upload.done() or list_job_statuses(client) == ["running"])
            assert not upload.done()
        assert upload.result()


def test_slide_tiles_are_rendered_in_a_job_process_and_hold_no_request_thread(instance, pair):
    points = make_point_file("b.csv", np.array([[10.0, 10], [250, 12], [245, 140]]))
    slide = PairDriver(pair.client, moving=make_sparse_slide_file("a.tif", 4000, 4000), fixed=points)
    client, path = pair.client, f"/api/items/{slide.id}/pictures/moving-0-1-0.webp"
    expected = client.get(path)
    assert (expected.headers["Content-Type"], expected.content[8:12]) == ("image/webp", b"WEBP")
    assert "no picture" in assert_error(client.get(path.replace("-0-1", "-9-1")), 404)

    def count_deferred_requests():
        return instance.log_path.read_text().count('pictures/<filename:name>", "method": "GET", "status": 202')

    request_count, initial_count = REQUEST_EXECUTOR._max_workers + 2, count_deferred_requests()
    with ThreadPoolExecutor(request_count) as executor:
        with signal_job_processes(instance) as paused_ids:
            futures = [executor.submit(client.get, path) for _ in range(request_count)]
            wait_until(lambda: count_deferred_requests() == initial_count + request_count)
            assert client.get("/api/me/").is_success
            for process_id in paused_ids:
                os.kill(process_id, signal.SIGKILL)
        responses = [future.result() for future in futures]
    assert {response.status_code for response in responses} == {200, 500}
    assert {response.content for response in responses if response.is_success} == {expected.content}


def test_audit_log_is_exported_by_a_job_process(instance, pair):
    client = instance.create_client("supervisor")
    assert client.get("/api/review/log.csv").is_success  # so that a process for calls is idle
    with signal_job_processes(instance) as paused_ids, client.stream("GET", "/api/review/log.jsonl") as response:
        with pytest.raises(httpx.ReadTimeout):
            client.get("/api/review/log.jsonl", timeout=0.5)
        for process_id in paused_ids:
            os.kill(process_id, signal.SIGCONT)
        assert b'"text": "exported review/log.csv"' in response.read()


def test_server_keeps_a_spare_job_process_that_yields_the_cpu(tmp_path):
    with Instance(tmp_path / "data", "--no-demo", "--no-worker").with_users() as instance:
        [process_id] = wait_until(lambda: list_job_process_ids(instance))
        wait_until(lambda: os.getpriority(os.PRIO_PROCESS, process_id) > os.getpriority(os.PRIO_PROCESS, 0))
        assert os.getsid(process_id) == os.getsid(instance.process.pid)  # Linux may share the CPU equally by session
        client = instance.create_client("annotator")
        with signal_job_processes(instance):
            start_job(client, f"/api/cases/{client.create_case()}/exports/cells.csv")
            wait_until(lambda: len(list_job_process_ids(instance)) == 2)


def test_large_mapped_file_is_streamed_and_then_deleted(instance, pair):
    pixels = np.random.default_rng(0).normal(size=(320, 400, 3))
    files = {"file": ("image.tif", make_image_file("image.tif", pixels.astype("float32")).data)}
    response = pair.client.post(f"/api/items/{pair.id}/landmarks/map/", files=files, data={"side": "moving"})
    assert int(response.headers["Content-Length"]) == len(response.content) > 2**20
    assert read_image(Source("mapped.tif", response.content)).shape == (320, 400, 3)
    wait_until(lambda: not list_job_blobs(instance))


def test_cancelling_or_disconnecting_kills_the_process(instance, pair):
    client, path = pair.client, f"/api/items/{pair.id}/landmarks/warped/"
    for disconnects in (False, True):
        assert client.get(path).is_success
        process_ids = set(list_job_process_ids(instance))
        with signal_job_processes(instance):
            if disconnects:
                with closing(HTTPConnection("127.0.0.1", instance.port)) as connection:
                    connection.request("GET", path, headers=client.build_request("GET", path).headers)
                    wait_until(lambda: list_job_statuses(client) == ["running"])
            else:
                job_url = start_job(client, path)
                wait_until(lambda: list_job_statuses(client) == ["running"])
                assert client.delete(job_url).status_code == 204
                assert assert_error(client.get(f"{job_url}result/")) == "It was cancelled."
            wait_until(lambda: process_ids - set(list_job_process_ids(instance)))  # noqa: B023
            assert not list_job_statuses(client)


def test_killed_process_fails_only_its_job(instance, pair):
    assert pair.get("warped/").is_success
    with signal_job_processes(instance):
        job_url = start_job(pair.client, f"/api/items/{pair.id}/landmarks/warped/")
        wait_until(lambda: list_job_statuses(pair.client) == ["running"])
        with signal_job_processes(instance, signal.SIGKILL) as process_ids:
            assert "lack of memory" in assert_error(pair.client.get(f"{job_url}result/"), 500)
    # The idle processes were killed too, and count as alive until they have exited.
    wait_until(lambda: all(map(has_process_exited, process_ids)))
    assert pair.get("warped/").is_success


def test_repeated_search_action_is_applied_once(instance, pair):
    action, action_id = {"type": "configure", "mirrored": True}, uuid4()
    revision = pair.client.get_snapshot(pair.id)["revision"]
    with ThreadPoolExecutor(2) as executor:
        futures = [executor.submit(pair.client.act, pair.id, action, revision=revision, id=action_id) for _ in range(2)]
    assert [assert_success(future.result())["revision"] for future in futures] == [revision + 1] * 2
    assert "too late" in assert_error(pair.client.delete(f"/api/jobs/{action_id}/"))
    pair.act("undo")


def test_result_needs_access_and_does_not_outlive_a_purge(instance):
    clients = {name: instance.create_client(name) for name in ("annotator", "administrator", "outsider")}
    driver, outsider = CaseDriver.create(clients.get), clients["outsider"]
    clinic_id = outsider.get("/api/me/").json()["clinics"][0]["id"]
    assert_success(driver.post("administrator", "shares", clinic=clinic_id))
    path = f"/api/cases/{driver.case}/landmarks/pairs.csv"
    job_url = run_job(outsider, path)
    assert outsider.get(f"{job_url}result/").content == outsider.get(path).content
    entries = clients["administrator"].get("/api/review/log/", params={"topic": "export"}).text
    assert entries.count("exported landmarks/pairs.csv") == 2

    assert_success(clients["administrator"].delete(f"/api/cases/{driver.case}/shares/{clinic_id}/"))
    assert outsider.get(f"{job_url}result/").status_code == 404
    assert_success(driver.post("annotator", "trash"))
    assert not list_job_blobs(instance)
    job_url = run_job(clients["annotator"], path)
    assert list_job_blobs(instance)
    assert driver.post("administrator", "purge", reason="A test").status_code == 204
    assert (clients["annotator"].get(f"{job_url}result/").status_code, list_job_blobs(instance)) == (404, [])


def test_waiting_job_survives_a_killed_server_under_a_path_prefix(tmp_path):
    instance = Instance(tmp_path / "data", JOB_LEASE_SECONDS=2).with_users()
    instance.env["STRUCTIP_PUBLIC_URL"] = f"{instance.url}/lab/"
    with instance:
        client = Client(f"{instance.url}/lab").sign_in("annotator")
        path = f"/api/cases/{CaseDriver.create(lambda _: client).case}/landmarks/pairs.csv"
        expected = client.get(path).raise_for_status().content
        with signal_job_processes(instance) as paused_ids:
            job_urls = [instance.url + start_job(client, path) for _ in range(2)]
            wait_until(lambda: list_job_statuses(client) == ["running", "waiting"])
            instance.stop(kill=True)
            for process_id in paused_ids:
                os.kill(process_id, signal.SIGKILL)
        instance.start()
        assert "The server stopped" in assert_error(client.get(f"{job_urls[0]}result/"), 503)
        assert client.get(f"{job_urls[1]}result/").content == expected


def test_exports_run_in_another_process_of_lower_priority(tmp_path):
    with Instance(tmp_path / "data", "--no-demo", "--no-worker").with_users() as instance:
        client = instance.create_client("annotator")
        [first_process_id] = wait_until(lambda: list_job_process_ids(instance))
        case = client.create_case("matching")
        files = {role: (file.name, file.data) for role, file in make_point_files().items()}
        assert_success(client.post(f"/api/cases/{case}/items/", files=files))
        os.kill(first_process_id, signal.SIGSTOP)
        try:
            for _ in range(2):
                assert client.get(f"/api/cases/{case}/landmarks/summary.csv").is_success
        finally:
            os.kill(first_process_id, signal.SIGCONT)
        niceness = {each: os.getpriority(os.PRIO_PROCESS, each) for each in list_job_process_ids(instance)}
        assert max(niceness.values()) == min(niceness[first_process_id] + EXPORT_NICE_INCREMENT, 19)


def test_large_upload_has_its_own_process_and_is_not_deprioritised(tmp_path):
    with Instance(tmp_path / "data", "--no-demo", "--no-worker").with_users() as instance:
        client = instance.create_client("annotator")
        [first_process_id] = wait_until(lambda: list_job_process_ids(instance))
        path = f"/api/cases/{client.create_case()}/items/"
        assert client.post(path, files={"cell": ("small.png", bytes(100))}).json()
        os.kill(first_process_id, signal.SIGSTOP)
        try:
            assert "large.png" in client.post(path, files={"cell": ("large.png", bytes(30_000_000))}).text
        finally:
            os.kill(first_process_id, signal.SIGCONT)
        process_ids, expected = list_job_process_ids(instance), os.getpriority(os.PRIO_PROCESS, first_process_id)
        wait_until(lambda: {os.getpriority(os.PRIO_PROCESS, each) for each in process_ids} == {expected})
