"""Runs the periodic database calls of many sockets together."""

import asyncio
from collections.abc import Callable

from channels.db import database_sync_to_async


class CallBatcher[T]:
    """Delays each call by up to `interval_seconds`, so that many share one thread switch and one pooled connection."""

    def __init__(self, interval_seconds: float) -> None:
        self._interval_seconds = interval_seconds
        self._functions: list[Callable[[], T]] = []
        self._batch_task: asyncio.Task[list[T]]

    async def run_function(self, function: Callable[[], T]) -> T:
        """Return the result of `function`. An exception ends the batch, and is raised in each of its callers."""
        if not (index := len(self._functions)):
            self._batch_task = asyncio.create_task(self._run_batch())
        self._functions.append(function)
        return (await asyncio.shield(self._batch_task))[index]

    async def _run_batch(self) -> list[T]:
        try:
            await asyncio.sleep(self._interval_seconds)
        finally:
            functions, self._functions = self._functions, []
        return await database_sync_to_async(lambda: [function() for function in functions])()
