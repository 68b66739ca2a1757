"""CPU priorities: first the web process, then analyses and most jobs, and then exports.

An upload does not have the lowest priority, since it would be preempted while it holds SQLite's write lock.
"""

import os

WORKER_NICE_INCREMENT = 7
EXPORT_NICE_INCREMENT = 5  # in addition; it leaves an export a quarter of a core that it shares with an analysis


def lower_priority(increment: int) -> None:
    """Lower the priority of this thread, and of those that it starts. It cannot be raised again."""
    if hasattr(os, "nice"):
        os.nice(increment)
