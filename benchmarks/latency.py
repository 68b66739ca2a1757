"""From sending a correction of a cell to its hypothesis reaching another viewer, beside a bare Django view.

The clients run on the same machine as the server. The spreads are synthetic.
"""

import asyncio
import gc
import json
import random
import socket
import subprocess
import sys
import tempfile
from collections import Counter
from contextlib import AsyncExitStack, ExitStack
from dataclasses import dataclass, field
from pathlib import Path
from time import perf_counter
from typing import Any
from uuid import uuid4

import click
import httpx
import numpy as np
from prometheus_client.process_collector import ProcessCollector
from websockets.asyncio.client import ClientConnection, connect

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))

from structip_web.imaging import Source, encode_image
from structip_web.karyotype.synthetic import draw_spread
from tests.support.instance import Client, Instance, find_free_port, wait_until
from tests.support.services import PostgreSQL

ACTION_INTERVAL_SECONDS = 4  # between one editor's actions, under load
SAMPLE_COUNT = 10
# Puts a copy of an analysed and unedited cell in each case, which is much quicker than analysing an upload.
COPY_CELLS = """
from itertools import cycle
from structip_web.cases.models import Item
for case_id, item in zip({case_ids}, cycle(list(Item.objects.filter(revision=1)))):
    item.pk, item.case_id = None, case_id
    item.save()
    print(item.pk)
"""


@dataclass
class LatencyRecorder:
    send_times: dict[str, float] = field(default_factory=dict)
    receipt_counts: Counter[tuple[str, int]] = field(default_factory=Counter)
    seconds: list[float] = field(default_factory=list)
    failed: int = 0

    async def record_messages(self, viewer: ClientConnection) -> None:
        async for text in viewer:
            now, action = perf_counter(), json.loads(text).get("event", {}).get("action_id")
            if action in self.send_times:
                self.receipt_counts[action, id(viewer)] += 1
                self.seconds.append(now - self.send_times[action])

    def summarise(self, viewers: int) -> dict[str, float]:
        median, p95 = (np.percentile(self.seconds, [50, 95]) * 1000).tolist()
        lost = (len(self.send_times) - self.failed) * viewers - len(self.receipt_counts)
        failures = {
            "lost": lost,
            "doubled": self.receipt_counts.total() - len(self.receipt_counts),
            "failed": self.failed,
        }
        return {"actions": len(self.send_times), "median_ms": round(median, 2), "p95_ms": round(p95, 2), **failures}


@dataclass
class Target:
    """The URL to which one editor posts actions, and the socket on which viewers receive them."""

    url: str
    actions: str = "/"
    socket: str = "/"
    item: str | None = None
    headers: dict[str, str] = field(default_factory=dict)
    chromosomes: dict[str, Any] = field(default_factory=dict)

    def build_body(self, action_id: str, step: int) -> dict[str, Any]:
        """Return a wrong label on even steps and its undo on odd steps. Both are solved again."""
        if not self.item:
            return {"event": {"action_id": action_id}}
        name = random.choice(sorted(self.chromosomes))
        action = {"type": "label", "chromosome": name, "label": "8" if self.chromosomes[name]["answer"] == "7" else "7"}
        return {"id": action_id, "revision": step + 1, "action": {"type": "undo"} if step % 2 else action}


async def measure_latency(targets: list[Target], viewers: int, seconds: float, interval: float = 0) -> dict[str, float]:
    recorder = LatencyRecorder()

    async def run_editor(target: Target, http: httpx.AsyncClient) -> None:
        await asyncio.sleep(random.uniform(0, interval))
        step, end = 0, perf_counter() + seconds
        while (start := perf_counter()) < end:
            body = target.build_body(action_id := str(uuid4()), step)
            recorder.send_times[action_id] = perf_counter()
            recorder.failed += not (await http.post(target.actions, json=body)).is_success
            await asyncio.sleep(max(0.02, start + interval - perf_counter()))
            step += 1

    async with AsyncExitStack() as stack:
        editors, listeners = [], []
        for target in targets:
            http = httpx.AsyncClient(
                base_url=target.url, headers=target.headers, timeout=60, verify=False, trust_env=False
            )
            editors.append(run_editor(target, await stack.enter_async_context(http)))
            for _ in range(viewers):
                address = target.url.replace("http", "ws") + target.socket
                connecting = connect(address, origin=target.url, additional_headers=target.headers, proxy=None)
                viewer = await stack.enter_async_context(connecting)
                await viewer.send(json.dumps({"item": target.item}))
                listeners.append(asyncio.create_task(recorder.record_messages(viewer)))
        gc.freeze()  # a full collection in this process would add 150 ms to the actions in flight
        await asyncio.sleep(0.3)
        await asyncio.gather(*editors)
        await asyncio.sleep(0.5)
    return recorder.summarise(viewers)


def make_spread(seed: int) -> Source:
    return Source(f"{seed}.png", encode_image(draw_spread(seed).image, "png"))


def create_target(client: Client, cell: Source) -> Target:
    case = client.create_case()
    return build_target(client, case, client.upload(case, cell=cell))


def build_target(client: Client, case: str, item: str) -> Target:
    cookies = "; ".join(f"{cookie.name}={cookie.value}" for cookie in client.cookies.jar)
    headers = {"Cookie": cookies, "X-CSRFToken": client.headers["X-CSRFToken"]}
    url, chromosomes = str(client.base_url).rstrip("/"), client.get_snapshot(item)["hypothesis"]["things"]
    return Target(url, f"/api/items/{item}/actions/", f"/ws/cases/{case}/", item, headers, chromosomes)


def measure_floor(database: str, seconds: float) -> dict[str, float]:
    port = find_free_port()
    with subprocess.Popen([sys.executable, Path(__file__).with_name("floor.py"), str(port), database]) as server:
        try:
            wait_until(lambda: socket.socket().connect_ex(("127.0.0.1", port)) == 0)
            return asyncio.run(measure_latency([Target(f"http://127.0.0.1:{port}")], 1, seconds))
        finally:
            server.terminate()


def read_process_metrics(instance: Instance) -> dict[str, float]:
    families = ProcessCollector(pid=lambda: instance.process.pid, registry=None).collect()
    return {sample.name: sample.value for family in families for sample in family.samples}


def measure_during_analysis(client: Client, cell: Source) -> dict[str, float]:
    target, case = create_target(client, cell), client.create_case()
    files = [("cell", (source.name, source.data)) for source in map(make_spread, range(1, 51))]
    client.post(f"/api/cases/{case}/items/", files=files).raise_for_status()
    summary = asyncio.run(measure_latency([target], 1, 6))

    def count_waiting_items() -> int:
        return sum(item["status"] == "waiting" for item in client.get(f"/api/cases/{case}/").json()["items"])

    summary["spreads_left_at_the_end"] = count_waiting_items()
    wait_until(lambda: not count_waiting_items(), 600)
    return summary


def measure_under_load(instance: Instance, client: Client, editors: int, seconds: float) -> dict[str, Any]:
    cases = [client.create_case() for _ in range(editors)]
    items = instance.run_python(COPY_CELLS.format(case_ids=cases)).split()
    targets = [build_target(client, case, item) for case, item in zip(cases, items, strict=True)]

    async def sample_during_load() -> dict[str, Any]:
        load = asyncio.create_task(measure_latency(targets, 3, seconds, ACTION_INTERVAL_SECONDS))
        samples = []
        for _ in range(SAMPLE_COUNT):
            await asyncio.sleep(seconds / SAMPLE_COUNT)
            samples.append(read_process_metrics(instance))
        memory = [round(sample["process_resident_memory_bytes"] / 1e6) for sample in samples]
        cpu_seconds = samples[-1]["process_cpu_seconds_total"] - samples[1]["process_cpu_seconds_total"]
        cores = cpu_seconds / (seconds * (SAMPLE_COUNT - 2) / SAMPLE_COUNT)
        return {**await load, "memory_mb": memory, "cores": round(cores, 2)}

    return asyncio.run(sample_during_load())


@click.command(help=__doc__)
@click.option("--quick", is_flag=True, help="One editor only.")
@click.option("--json", "as_json", is_flag=True)
@click.option("--postgresql", is_flag=True, help="Start PostgreSQL, and use it in place of SQLite.")
@click.option("--editors", default=200, show_default=True, help="How many work at once, each with three sockets open.")
@click.option("--seconds", default=300, show_default=True, help="For how long they work.")
def main(quick: bool, as_json: bool, postgresql: bool, editors: int, seconds: int) -> None:
    random.seed(0)
    with ExitStack() as stack:
        directory = stack.enter_context(tempfile.TemporaryDirectory())
        url = stack.enter_context(PostgreSQL()).url if postgresql else ""
        instance = stack.enter_context(Instance(Path(directory, "data"), DATABASE_URL=url).with_users())
        client, cell = instance.create_client("annotator"), make_spread(0)
        runs: dict[str, dict[str, Any]] = {}
        runs["one_editor"] = asyncio.run(measure_latency([create_target(client, cell)], 1, 6))
        runs["floor"] = measure_floor(url or f"sqlite:///{directory}/floor", 4)
        if not quick:
            runs["while_analysing"] = measure_during_analysis(client, cell)
            runs[f"{editors}_editors"] = measure_under_load(instance, client, editors, seconds)
    ratio = round(runs["one_editor"]["median_ms"] / runs["floor"]["median_ms"], 2)
    lost = sum(run["lost"] + run["failed"] for run in runs.values())
    results = {"ratio_to_floor": ratio, "lost": lost, **runs}
    click.echo(json.dumps(results) if as_json else "\n".join(f"{name}: {value}" for name, value in results.items()))


if __name__ == "__main__":
    main()
