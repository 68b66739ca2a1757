"""Account operations for Django's test client."""

from urllib.parse import urlsplit

from django.test import Client

from tests.support.users import PASSWORD

NEW_PASSWORD = "another password for tests"


def send_json(client, method, path, **body):
    return getattr(client, method)(path, body, content_type="application/json")


def get_link_path(response):
    """Return the path of the link in an API response."""
    assert response.status_code == 201, response.content
    return urlsplit(response.json()["link"]).path


def create_invitation_path(client, clinic, role="annotator"):
    return get_link_path(send_json(client, "post", f"/api/clinics/{clinic.pk}/invitations/", role=role))


def create_reset_path(client, user, **options):
    return get_link_path(send_json(client, "post", f"/api/people/{user.pk}/reset/", **options))


def submit_reset_form(client, link):
    return client.post(link, {"new_password1": NEW_PASSWORD, "new_password2": NEW_PASSWORD})


def submit_sign_in_form(username, password=PASSWORD, client=None, **extra):
    """Submit the sign-in form and return the response, whose `client` holds the session."""
    return (client or Client()).post("/accounts/login/", {"login": username, "password": password}, **extra)


def get_username(client):
    """Return the username that `client` is authenticated as, or None."""
    return client.get("/api/me/").json().get("username")


def create_token_client(client, **credentials):
    response = send_json(client, "post", "/api/me/tokens/", **{"name": "A script", "password": PASSWORD, **credentials})
    assert response.status_code == 201, response.content
    return Client(headers={"Authorization": f"Bearer {response.json()['secret']}"}, enforce_csrf_checks=True)
