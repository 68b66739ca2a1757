import asyncio
from time import monotonic

import pytest

from structip_web.server import admission
from structip_web.server.admission import AdmissionQueue


def run_requests(queue, *, is_cancelling=False):
    """Send three requests, of which the first lasts for ten sampling intervals. Return their starts and ends."""
    log = []

    async def send_request(name, seconds):
        async with queue.admit_request():
            log.append(f"start {name}")
            await asyncio.sleep(seconds)
        log.append(f"end {name}")

    async def send_requests():
        durations = {"a": 10 * admission.SAMPLING_INTERVAL_SECONDS, "b": 0, "c": 0}
        tasks = [asyncio.create_task(send_request(*entry)) for entry in durations.items()]
        if is_cancelling:
            await asyncio.sleep(0)
            tasks[0].cancel()
            tasks[1].cancel()
        assert not (await asyncio.wait(tasks, timeout=60))[1]

    asyncio.run(send_requests())
    return log


def simulate_cpu_utilization(monkeypatch, utilization):
    monkeypatch.setattr(admission, "process_time", lambda: utilization * monotonic())


def test_requests_run_consecutively_while_the_process_is_busy(monkeypatch):
    simulate_cpu_utilization(monkeypatch, 1000)
    assert run_requests(AdmissionQueue(3600)) == ["start a", "end a", "start b", "end b", "start c", "end c"]


def test_cancelled_requests_do_not_block_the_queue(monkeypatch):
    simulate_cpu_utilization(monkeypatch, 1000)
    assert run_requests(AdmissionQueue(3600), is_cancelling=True) == ["start a", "start c", "end c"]


@pytest.mark.parametrize(("utilization", "time_slice_seconds"), [(0, 3600), (1000, 0.01)], ids=["idle", "expired"])
def test_unfinished_request_does_not_block_the_next(monkeypatch, utilization, time_slice_seconds):
    simulate_cpu_utilization(monkeypatch, utilization)
    queue = AdmissionQueue(time_slice_seconds)

    async def nest_requests():
        async with asyncio.timeout(60), queue.admit_request(), queue.admit_request():
            return True

    assert asyncio.run(nest_requests())
