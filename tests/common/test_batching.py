import asyncio
from functools import partial

import pytest

from structip_web.common.batching import CallBatcher

pytestmark = pytest.mark.django_db(transaction=True)


def test_each_caller_receives_its_own_result_when_another_is_cancelled():
    async def run_calls():
        batcher = CallBatcher(0.01)
        calls = [asyncio.create_task(batcher.run_function(partial(str, number))) for number in range(3)]
        await asyncio.sleep(0)
        calls[0].cancel()
        return [await calls[2], await calls[1], await batcher.run_function(partial(str, 3))]

    assert asyncio.run(run_calls()) == ["2", "1", "3"]


def test_exception_reaches_only_the_callers_of_its_batch():
    async def run_calls():
        batcher = CallBatcher(0.01)
        calls = [batcher.run_function(partial(int, text)) for text in ("1", "invalid")]
        assert [type(error) for error in await asyncio.gather(*calls, return_exceptions=True)] == [ValueError] * 2
        assert await batcher.run_function(partial(int, "2")) == 2

    asyncio.run(run_calls())
