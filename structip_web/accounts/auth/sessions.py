"""Database sessions with an idle timeout."""

from datetime import datetime, timedelta

from django.conf import settings
from django.contrib.sessions.backends import db
from django.contrib.sessions.models import Session
from django.db.models import QuerySet
from django.utils import timezone

from structip_web.common.compiled_queries import CompiledGet

MAX_RENEWALS_PER_IDLE_TIMEOUT = 30  # bounds the database writes


@CompiledGet
def _get_unexpired_session(session_key: str, now: datetime) -> QuerySet[Session]:
    return Session.objects.filter(pk=session_key, expire_date__gt=now)


class SessionStore(db.SessionStore):
    """Records the expiry time of the session that it loads.

    Do not rename this class: Django derives the signing salt of stored sessions from its `__qualname__`.
    """

    expires_at: datetime

    def _get_session_from_db(self) -> Session | None:
        if session := _get_unexpired_session(self.session_key or "", timezone.now()):
            self.expires_at = session.expire_date
        else:
            self._session_key = None  # as in the base class, to prevent session fixation
        return session

    def renew(self) -> None:
        """Restart the idle timeout.

        Only `expire_date` is updated, so that this cannot undo a concurrent sign-out in another tab.
        """
        now, idle_timeout = timezone.now(), timedelta(seconds=settings.SESSION_COOKIE_AGE)
        if now + idle_timeout - self.expires_at > idle_timeout / MAX_RENEWALS_PER_IDLE_TIMEOUT:
            self.model.objects.filter(pk=self.session_key).update(expire_date=now + idle_timeout)
