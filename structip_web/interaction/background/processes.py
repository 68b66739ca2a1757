"""The child processes that run jobs. Killing one cancels its job, and frees all the memory that it used."""

import os
import pickle
import subprocess
import sys
from collections.abc import Callable, Iterator
from importlib import import_module
from io import BufferedReader, RawIOBase
from queue import SimpleQueue
from threading import Thread
from time import monotonic
from typing import Any, cast

from django.conf import settings
from django.db import close_old_connections

type Call = tuple[Callable[..., Any], tuple[Any, ...]]


class JobProcess:
    """A child that reads a pickled call from standard input, runs it, and writes its pickled result."""

    def __init__(self) -> None:
        arguments = [sys.executable, "-m", "structip_web", "worker", "--jobs"]
        self._process = subprocess.Popen(
            arguments, bufsize=0, stdin=subprocess.PIPE, stdout=subprocess.PIPE, process_group=0
        )
        self._results = BufferedReader(cast("RawIOBase", self._process.stdout))
        self.last_queue: str | None = None  # None until its first job
        self.job_end_time = 0.0
        self._is_killed = False

    @property
    def is_alive(self) -> bool:
        return not self._is_killed and self._process.poll() is None  # a signal takes effect after a delay

    def call_function[T](self, function: Callable[..., T], *arguments: Any) -> T:
        """Return the result of the module-level `function`. Raise ChildProcessError if the process exits first."""
        assert self._process.stdin
        try:
            self._process.stdin.write(pickle.dumps((function, arguments)))
            return pickle.load(self._results)
        except (BrokenPipeError, EOFError, pickle.UnpicklingError) as error:
            self.kill()
            raise ChildProcessError("The job process has exited.") from error
        finally:
            self.job_end_time = monotonic()

    def kill(self) -> None:
        self._is_killed = True
        self._process.kill()

    def close(self) -> None:
        with self._process:
            self._process.kill()


def run_jobs_from_stdin() -> None:
    """Serve a `JobProcess`."""
    # It closes on exit. If an exception closed it, the parent would kill this process before the traceback is written.
    parent_pipe = os.fdopen(os.dup(sys.stdout.fileno()), "wb", closefd=False)
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())  # a library's output must not reach the parent
    import_module(settings.ROOT_URLCONF)  # with most of what a job needs
    close_old_connections()  # the database may restart before the first call
    for function, arguments in _read_calls():
        result = function(*arguments)
        close_old_connections()
        pickle.dump(result, parent_pipe)
        parent_pipe.flush()


def _read_calls() -> Iterator[Call]:
    """Yield the calls on standard input. When it closes, which it does even if the parent is killed, exit at once."""
    calls: SimpleQueue[Call] = SimpleQueue()
    stdin = os.fdopen(sys.stdin.fileno(), "rb", closefd=False)  # Python aborts on exit if a thread holds `sys.stdin`

    def read_until_closed() -> None:
        try:
            while True:
                calls.put(pickle.load(stdin))
        finally:
            os._exit(0)

    Thread(target=read_until_closed, daemon=True).start()
    while True:
        yield calls.get()
