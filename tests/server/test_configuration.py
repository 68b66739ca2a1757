import os

import pytest
import redis as redis_client

from structip_web.errors import InputError
from structip_web.karyotype.vision import networks
from structip_web.server.service_urls import parse_s3_url
from tests.support.instance import Instance

SEND_MESSAGE = "from structip_web.common import broadcast; broadcast.recheck_access(user_id=1)"


@pytest.mark.parametrize(
    ("credentials", "key", "secret"),
    [
        ("", None, None),
        ("KEY:plain@", "KEY", "plain"),
        ("KEY:/a/b+c=@", "KEY", "/a/b+c="),
        ("KEY:a%2Fb%40@", "KEY", "a/b@"),
        ("KEY:a?b#c:d@e@", "KEY", "a?b#c:d@e"),
    ],
)
def test_s3_url_is_parsed(credentials, key, secret):
    assert parse_s3_url(f"s3://{credentials}my.bucket/a@b/c/?endpoint_url=http://127.0.0.1:9000") == {
        "bucket_name": "my.bucket",
        "location": "a@b/c",
        "access_key": key,
        "secret_key": secret,
        "endpoint_url": "http://127.0.0.1:9000",
    }


def test_invalid_s3_url_is_rejected_without_quoting_secret():
    with pytest.raises(InputError, match="STRUCTIP_STORAGE_URL") as error:
        parse_s3_url("s3://KEY:hunter2")
    assert "hunter2" not in str(error.value)


@pytest.mark.parametrize("method", ["get", "post"])
def test_unknown_path_gives_json_only_under_api(get_client, method):
    send_request = getattr(get_client("annotator"), method)
    for path in ("/api/cases/abc/", "/api/unknown", "/api/"):
        response = send_request(path)
        assert (response.status_code, list(response.json())) == (404, ["detail"])
    assert send_request("/unknown/")["Content-Type"].startswith("text/html")


@pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="needs Linux")
def test_thread_count_follows_cpu_affinity(monkeypatch):
    import onnxruntime

    options = onnxruntime.SessionOptions()
    monkeypatch.setattr(onnxruntime, "SessionOptions", lambda: options)
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    original_cpus = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {min(original_cpus)})
    try:
        networks.load_network(networks.get_model_path(networks.SHIPPED_MODEL_DIRECTORY, "rescorer"))
    finally:
        os.sched_setaffinity(0, original_cpus)
    assert options.intra_op_num_threads == 1


@pytest.mark.slow
def test_redis_databases_do_not_share_channel_groups(redis, tmp_path):
    with redis_client.Redis.from_url(redis.url).pubsub() as subscription:
        subscription.psubscribe("*person.1")
        assert subscription.get_message(timeout=60)["type"] == "psubscribe"
        for database_number in (1, 2):
            redis_url = redis.url.removesuffix("0") + str(database_number)
            Instance(tmp_path / f"data-{database_number}", REDIS_URL=redis_url).with_users().run_python(SEND_MESSAGE)
        first_message, second_message = (subscription.get_message(timeout=60) for _ in range(2))
    assert first_message["channel"] != second_message["channel"]
