"""Runs code on an instance's data in a process that is killed at a chosen call."""

import signal
import subprocess

import pytest

KILL_AT_CALL = """
import os, pkgutil, signal
owner = pkgutil.resolve_name({owner!r})
original, calls = getattr(owner, {method!r}), []
def call_and_kill(*args, **kwargs):
    calls.append(original(*args, **kwargs))
    if len(calls) == {call_count}:
        os.kill(os.getpid(), signal.SIGKILL)
    return calls[-1]
setattr(owner, {method!r}, call_and_kill)
"""
STORAGE_CLASS = "structip_web.server.local_storage.SyncedFileSystemStorage"
UPLOAD_PAIR = """
from structip_web.accounts.models import User
from structip_web.workflow import cases
from tests.support.samples import make_point_files
user = User.objects.get(username="administrator")
case = cases.create_case(user, user.memberships.get().clinic, task="matching", name="A case")
cases.add_items(user, case, {role: [source] for role, source in make_point_files().items()})
"""


def run_until_killed(instance, code, method_path, call_count=1):
    """Run `code`, and send it SIGKILL when the method `method_path` has returned `call_count` times."""
    owner, _, method = method_path.rpartition(".")
    with pytest.raises(subprocess.CalledProcessError) as error:
        instance.run_python(KILL_AT_CALL.format(owner=owner, method=method, call_count=call_count) + code)
    assert error.value.returncode == -signal.SIGKILL


def list_stored_files(data_directory):
    return {path for path in (data_directory / "files").rglob("*") if path.is_file()}
