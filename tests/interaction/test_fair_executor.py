from contextlib import contextmanager
from functools import partial
from threading import Event

import pytest

from structip_web.interaction.background.fair_executor import FairExecutor


@contextmanager
def occupy_thread(executor, key):
    started, released = Event(), Event()
    executor.submit_call(key, lambda: (started.set(), released.wait()))
    assert started.wait(60)
    try:
        yield
    finally:
        released.set()


def test_keys_take_turns_and_keep_the_order_of_their_calls():
    executor, names = FairExecutor(1, "test"), []
    with occupy_thread(executor, "a"):
        futures = [
            executor.submit_call(name[0], partial(names.append, name)) for name in ("a1", "a2", "a3", "b1", "b2", "c1")
        ]
    for future in futures:
        future.result(60)
    assert names == ["b1", "c1", "a1", "b2", "a2", "a3"]


def test_cancelled_call_is_skipped_and_exception_reaches_only_its_caller():
    executor, names = FairExecutor(1, "test"), []
    with occupy_thread(executor, "a"):
        assert executor.submit_call("a", partial(names.append, "cancelled")).cancel()
        failing, succeeding = (executor.submit_call("a", partial(int, text)) for text in ("invalid", "2"))
    with pytest.raises(ValueError, match="invalid"):
        failing.result(60)
    assert (succeeding.result(60), names) == (2, [])
