"""Control of the job processes of a real server."""

import os
import signal
from contextlib import contextmanager, suppress
from pathlib import Path


def list_job_process_ids(instance):
    process_ids = []
    for path in Path(f"/proc/{instance.process.pid}/task").glob("*/children"):
        with suppress(OSError):
            children = path.read_text().split()
            process_ids += [int(child) for child in children if "--jobs" in Path(f"/proc/{child}/cmdline").read_text()]
    return process_ids


def has_process_exited(process_id):
    """Return whether the process is gone, or is a zombie that its parent can reap."""
    try:
        status = Path(f"/proc/{process_id}/status").read_text()
    except OSError:
        return True
    return "State:\tZ" in status and "Threads:\t1\n" in status


@contextmanager
def signal_job_processes(instance, signal_number=signal.SIGSTOP):
    process_ids = list_job_process_ids(instance)
    assert process_ids
    for process_id in process_ids:
        os.kill(process_id, signal_number)
    try:
        yield process_ids
    finally:
        for process_id in process_ids:
            with suppress(ProcessLookupError):
                os.kill(process_id, signal.SIGCONT)
