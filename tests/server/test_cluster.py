"""Two web processes that share PostgreSQL, Redis and S3 storage, and no local files."""

from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import numpy as np
import pytest
from websockets.exceptions import ConnectionClosed

from structip_web.imaging import Source, read_image
from tests.server.editing import deliver_action, edit_continuously
from tests.support.instance import Client, Instance, wait_until
from tests.support.pairs import make_texture
from tests.support.samples import build_set_action, make_point_files
from tests.support.services import SeaweedFS
from tests.support.slides import make_pyramid_file
from tests.support.sockets import open_socket, receive_message

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def storage():
    with SeaweedFS() as service:
        yield service


@pytest.fixture(scope="module")
def shared_settings(postgresql, redis, storage):
    urls = {"DATABASE_URL": postgresql.create_database(), "REDIS_URL": redis.url, "STORAGE_URL": storage.url}
    return {**urls, "SECRET_KEY": "one key for every process of the tests' cluster, and long enough"}


@pytest.fixture(scope="module")
def clients(tmp_path_factory, shared_settings):
    """A client for each of two servers. Only the second server has a worker."""
    directory = tmp_path_factory.mktemp("cluster")
    first = Instance(directory / "first", "--no-demo", "--no-worker", **shared_settings).with_users()
    second = Instance(directory / "second", **shared_settings)
    second.env = first.env | second.env  # for the test users' password hasher
    with first, second:
        yield first.create_client("annotator"), second.create_client("teammate")


@pytest.fixture
def case(clients):
    return clients[0].create_case("matching")


@pytest.fixture
def item(clients, case):
    return clients[0].upload(case, **make_point_files())


def test_action_is_pushed_to_socket_on_another_process(clients, case, item, storage):
    with open_socket(clients[1], case, item) as socket:
        event = clients[0].act(item, build_set_action("m1", "none")).json()
        assert receive_message(socket, "event")["event"] == event
    assert storage.s3.list_objects_v2(Bucket=storage.BUCKET, Prefix=f"files/{case}/")["KeyCount"] == 2


def test_slide_is_read_from_s3_by_range(clients, case):
    pixels = make_texture(2100, 300)
    item = clients[0].upload(case, **make_point_files() | {"moving": make_pyramid_file("a.tif", pixels)})
    tile = read_image(Source("tile", clients[0].get(f"/api/items/{item}/pictures/moving-0-1-0.webp").content))
    assert np.abs(np.atleast_3d(tile).astype(int) - pixels[:, 512:1024, None]).mean() < 4


def test_editing_survives_redis_restart(clients, case, item, redis):
    def is_action_pushed():
        with suppress(ConnectionClosed), open_socket(clients[1], case, item) as socket:
            action_id = deliver_action(clients[0], item, build_set_action("m2", "none"))
            return receive_message(socket, "event", lambda message: message["event"]["action_id"] == action_id)

    with open_socket(clients[1], case, item), edit_continuously(clients[0], item) as acknowledged_ids:
        redis.stop()
        count_before = len(acknowledged_ids)
        wait_until(lambda: len(acknowledged_ids) > count_before + 1)
        assert clients[0].get("/readyz").json()["failing"] == ["cache", "queue"]
        redis.start()
    wait_until(is_action_pushed)
    assert clients[0].upload(case, **make_point_files(seed=1))


def test_editing_survives_postgresql_restart(clients, case, item, postgresql):
    with edit_continuously(clients[0], item):
        postgresql.stop()
        postgresql.start()
    assert clients[0].upload(case, **make_point_files(seed=1))
    assert clients[0].get(f"/api/cases/{case}/landmarks/pairs.csv").is_success  # in a spare process that predates it
    assert clients[1].get("/readyz").is_success


def test_process_with_different_secret_key_exits(case, shared_settings, tmp_path):
    result = Instance(tmp_path, **shared_settings | {"SECRET_KEY": ""}).run_command("worker", timeout=90)
    assert result.returncode == 1
    assert "STRUCTIP_SECRET_KEY" in result.stderr


def test_commits_do_not_wait_for_stalled_redis(shared_settings, clients, case, item, redis, tmp_path):
    # With this timeout, a request that waited for Redis would outlast the client's timeout.
    settings = shared_settings | {"REDIS_URL": f"{redis.url}?socket_timeout=3600"}
    upload_files = {role: (file.name, file.data) for role, file in make_point_files(seed=1).items()}
    with Instance(tmp_path / "data", "--no-demo", "--no-worker", **settings) as instance:
        client = Client(instance.url, cookies=clients[0].cookies, headers=clients[0].headers)
        with redis.stall():
            assert client.act(item, build_set_action("m1", "none")).is_success
            assert client.post(f"/api/cases/{case}/items/", files=upload_files).json()["items"]
            assert clients[0].get("/readyz").json()["failing"] == ["cache", "queue"]
        with open_socket(clients[1], case, item) as socket:
            action_id = deliver_action(client, item, build_set_action("m2", "none"))
            receive_message(socket, "event", lambda message: message["event"]["action_id"] == action_id)


def test_stalled_storage_times_out(shared_settings, clients, case, storage, tmp_path):
    settings = shared_settings | {"STORAGE_TIMEOUT_SECONDS": 0.2}
    upload_files = {role: (file.name, file.data) for role, file in make_point_files().items()}
    with Instance(tmp_path / "data", "--no-demo", "--no-worker", **settings) as instance, storage.stall():
        client = Client(instance.url, cookies=clients[0].cookies, headers=clients[0].headers)
        assert client.post(f"/api/cases/{case}/items/", files=upload_files).status_code == 503
        assert client.get("/readyz").json()["failing"] == ["storage"]


def test_stalled_storage_leaves_request_threads_free(shared_settings, clients, item, storage, tmp_path):
    from structip_web.server.s3_storage import MAX_CONCURRENT_CALLS

    settings, request_count = shared_settings | {"STORAGE_TIMEOUT_SECONDS": 3600}, 3 * MAX_CONCURRENT_CALLS
    with (
        Instance(tmp_path / "data", "--no-demo", "--no-worker", **settings) as instance,
        ThreadPoolExecutor(request_count) as executor,
    ):
        client = Client(instance.url, cookies=clients[0].cookies, headers=clients[0].headers)
        with storage.stall():
            futures = [executor.submit(client.get, "/readyz") for _ in range(request_count)]
            wait_until(lambda: sum(future.done() for future in futures) == request_count - MAX_CONCURRENT_CALLS)
            assert client.act(item, build_set_action("m1", "none")).is_success
        assert Counter(future.result().status_code for future in futures)[200] == MAX_CONCURRENT_CALLS
        assert client.get("/readyz").is_success


def test_job_result_is_downloaded_from_another_process(clients, case, item, storage):
    path = f"/api/cases/{case}/landmarks/pairs.csv"
    job_url = clients[0].get(path, headers={"Prefer": "respond-async"}).headers["Location"]
    client = Client(clients[1].base_url, cookies=clients[0].cookies)
    assert client.get(f"{job_url}result/?delete=true").content == clients[0].get(path).content
    assert storage.s3.list_objects_v2(Bucket=storage.BUCKET, Prefix="files/jobs/")["KeyCount"] == 0


def test_missing_bucket_fails_readiness_and_backup(shared_settings, storage, tmp_path):
    settings = shared_settings | {"STORAGE_URL": storage.url.replace(f"@{storage.BUCKET}", "@missing")}
    with Instance(tmp_path / "data", "--no-demo", "--no-worker", **settings) as instance:
        response = Client(instance.url).get("/readyz")
    assert (response.status_code, response.json()) == (503, {"failing": ["storage"]})
    assert "NoSuchBucket" in instance.run_command("backup", tmp_path / "backup.zip").stderr
    assert not (tmp_path / "backup.zip").exists()


def test_purge_deletes_objects_from_bucket(clients, case, item, storage):
    assert clients[0].post_json(f"/api/cases/{case}/trash/", {}).is_success
    administrator = Client(clients[0].base_url).sign_in("administrator")
    assert administrator.post_json(f"/api/cases/{case}/purge/", {"reason": "A reason"}).is_success
    assert storage.s3.list_objects_v2(Bucket=storage.BUCKET, Prefix=f"files/{case}/")["KeyCount"] == 0
