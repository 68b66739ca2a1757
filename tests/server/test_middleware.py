import pytest

from structip_web.server.middleware import MAX_UPLOAD_BYTES, RequestValidationMiddleware
from tests.accounts.steps import create_token_client
from tests.server.asgi_client import get_asgi_status

UPLOAD_PATH = "/api/cases/00000000-0000-4000-8000-000000000001/items/"


async def respond_no_content(scope, receive, send):
    await send({"type": "http.response.start", "status": 204})


@pytest.mark.django_db(transaction=True)  # the token is read on another thread
@pytest.mark.parametrize(
    ("path_prefix", "request_prefix"),
    [("", ""), ("/lab", "/lab"), ("/lab", "")],
    ids=["no prefix", "prefix kept by proxy", "prefix stripped by proxy"],
)
def test_only_upload_route_accepts_large_body(path_prefix, request_prefix, get_client, settings):
    authorization = create_token_client(get_client("annotator")).defaults["HTTP_AUTHORIZATION"]
    if path_prefix:
        settings.PUBLIC_ORIGIN, settings.PATH_PREFIX = "https://localhost", path_prefix
        settings.PUBLIC_URL = settings.PUBLIC_ORIGIN + path_prefix
    middleware = RequestValidationMiddleware(respond_no_content)
    headers = {"content-length": MAX_UPLOAD_BYTES, "authorization": authorization}
    for path, expected_status in {UPLOAD_PATH: 204, "/api/cases/": 413, f"/unknown{UPLOAD_PATH}": 413}.items():
        assert get_asgi_status(middleware, "POST", request_prefix + path, headers) == expected_status
