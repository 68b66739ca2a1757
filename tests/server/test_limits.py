from structip_web.imaging import Source
from structip_web.server.throttle import PerUserThrottle


def test_too_many_files_get_error_message(get_client):
    client = get_client("annotator")
    response = client.send_files(client.create_case(), cell=[Source("a.png", b"a")] * 501)
    assert (response.status_code, response.json()["detail"][:33]) == (400, "An upload holds at most 500 files")


def test_rate_limit_applies_per_user(get_client, monkeypatch):
    monkeypatch.setattr(PerUserThrottle, "max_request_count", 20)
    client = get_client("annotator")
    assert {client.get("/api/me/").status_code for _ in range(20)} == {200}
    assert client.get("/api/me/").status_code == 429
    assert get_client("teammate").get("/api/me/").status_code == 200
