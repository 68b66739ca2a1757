"""Keeps requests from competing for the GIL."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from time import monotonic, process_time

SAMPLING_INTERVAL_SECONDS = 0.005
MIN_CPU_UTILIZATION = 0.5  # of one core; below it, the running requests are waiting for I/O


class AdmissionQueue:
    """Admits requests in order of arrival, each when the previous one has finished or is not using the CPU.

    A thread hands over the GIL several times in each query, so 16 concurrent actions take twice the CPU time of 16
    consecutive ones, and a backlog sustains itself. No request delays the next for over `time_slice_seconds`.
    """

    def __init__(self, time_slice_seconds: float) -> None:
        self._time_slice_seconds = time_slice_seconds
        self._lock = asyncio.Lock()  # held by the first request in the queue
        self._previous_finished = asyncio.Event()
        self._time_slice_end = 0.0

    @asynccontextmanager
    async def admit_request(self) -> AsyncIterator[None]:
        async with self._lock:
            await self._wait_for_previous_request()
            self._previous_finished = finished = asyncio.Event()
            self._time_slice_end = monotonic() + self._time_slice_seconds
        try:
            yield
        finally:
            finished.set()

    async def _wait_for_previous_request(self) -> None:
        while not self._previous_finished.is_set() and (start_time := monotonic()) < self._time_slice_end:
            start_cpu_time = process_time()
            with suppress(TimeoutError):
                await asyncio.wait_for(self._previous_finished.wait(), SAMPLING_INTERVAL_SECONDS)
            if process_time() - start_cpu_time < MIN_CPU_UTILIZATION * (monotonic() - start_time):
                return
