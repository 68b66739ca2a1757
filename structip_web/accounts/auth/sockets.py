"""Session authentication for WebSockets."""

from django.conf import settings
from django.contrib.auth import get_user
from django.http import HttpRequest

from structip_web.accounts.auth.sessions import SessionStore
from structip_web.accounts.models import User


def get_socket_user(cookies: dict[str, str]) -> User | None:
    """Return the user of the session in `cookies`, or None if it is not valid.

    The session is read from the database on every call, and its idle timeout is not restarted.
    """
    request = HttpRequest()
    request.session = session = SessionStore(cookies.get(settings.SESSION_COOKIE_NAME))
    if not isinstance(user := get_user(request), User):
        return None
    user.session_expires_at = session.expires_at
    return user
