"""A thread pool whose clients take turns."""

from collections import deque
from collections.abc import Callable, Hashable
from concurrent.futures import Future, ThreadPoolExecutor
from threading import Lock
from typing import Any

from structip_web.interaction.scheduling import RoundRobin


class FairExecutor[K: Hashable]:
    """Keeps a queue for each key. A free thread takes a call from the queue that was served least recently."""

    def __init__(self, thread_count: int, thread_name: str) -> None:
        self._executor = ThreadPoolExecutor(thread_count, thread_name)
        self._queues: dict[K, deque[tuple[Future[Any], Callable[[], Any]]]] = {}
        self._turns = RoundRobin[K]()
        self._lock = Lock()

    def submit_call[T](self, key: K, function: Callable[[], T]) -> Future[T]:
        """Queue `function`. Cancelling the future skips it, unless it has started."""
        future: Future[T] = Future()
        with self._lock:
            self._queues.setdefault(key, deque()).append((future, function))
        self._executor.submit(self._run_next_call)
        return future

    def _run_next_call(self) -> None:
        with self._lock:
            key = self._turns.select_key(self._queues)
            future, function = self._queues[key].popleft()
            if not self._queues[key]:
                del self._queues[key]
        if future.set_running_or_notify_cancel():
            try:
                future.set_result(function())
            except Exception as error:
                future.set_exception(error)
