"""A TOTP generator that uses a different library from the server's."""

import time
from base64 import b32decode

from cryptography.hazmat.primitives.hashes import SHA1
from cryptography.hazmat.primitives.twofactor.totp import TOTP

SECRET = "ABCDEFGHIJKLMNOPQRSTUVWXYZ234567"


def enrol_totp(user):
    """Activate TOTP for `user` and return the secret."""
    from allauth.mfa.totp.internal import auth

    auth.TOTP.activate(user, SECRET)
    return SECRET


def generate_totp_code(secret=SECRET, periods_ahead=0):
    """Return the current TOTP code. A code works once, so a second sign-in needs `periods_ahead=1`."""
    return TOTP(b32decode(secret), 6, SHA1(), 30).generate(time.time() + 30 * periods_ahead).decode()
