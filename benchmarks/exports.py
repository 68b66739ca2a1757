"""Times uploads and every export over HTTP, against a real server, on synthetic cells and a synthetic pair.

python benchmarks/exports.py [--cells N] [--side PIXELS]
"""

import argparse
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import cv2
import numpy as np

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))

from structip_web.imaging import Source, encode_image, stream_zip
from structip_web.karyotype.synthetic import draw_spread
from structip_web.matching.formats import write_point_list
from structip_web.matching.images.synthetic import demo_pair
from tests.support.instance import Client, Instance, wait_until
from tests.support.job_processes import list_job_process_ids

EXPORT_NAMES = ("report.pdf", "case.json", "cells.csv", "chromosomes.csv", "karyograms.zip", "coco.zip", "training.zip")
MAPPED_POINT_COUNT = 20_000


@contextmanager
def measure_time(label: str) -> Iterator[None]:
    start_time = time.perf_counter()
    yield
    print(f"| {label} | {1000 * (time.perf_counter() - start_time):,.0f} | | |", flush=True)


def time_request(client: Client, label: str, path: str, method: str = "GET", **options: object) -> None:
    start_time = time.perf_counter()
    with client.stream(method, path, **options) as response:
        first_byte_time = time.perf_counter()
        byte_count = sum(map(len, response.raise_for_status().iter_raw()))
    elapsed_seconds = time.perf_counter() - start_time
    elapsed_ms, first_byte_ms = 1000 * elapsed_seconds, 1000 * (first_byte_time - start_time)
    print(f"| {label} | {elapsed_ms:,.0f} | {first_byte_ms:,.0f} | {byte_count / 1000:,.0f} |", flush=True)


def time_upload(client: Client, case: str, description: str, **sources: Source) -> list[str]:
    def get_items() -> list[dict[str, str]]:
        return client.get(f"/api/cases/{case}/").json()["items"]

    files = {role: (source.name, source.data) for role, source in sources.items()}
    with measure_time(f"Upload {description}, until analysed"):
        with measure_time(f"Upload {description}, until stored"):
            upload_result = client.post(f"/api/cases/{case}/items/", files=files).json()
        assert not upload_result["problems"], upload_result
        wait_until(lambda: all(item["status"] == "ready" for item in get_items()), seconds=3600)
    return [item["id"] for item in get_items()]


def benchmark_cells(client: Client, cell_count: int) -> None:
    case = client.create_case()
    spreads = (Source(f"{number}.png", encode_image(draw_spread(number).image, "png")) for number in range(cell_count))
    items = time_upload(
        client, case, f"a zip of {cell_count} spreads", cell=Source("cells.zip", b"".join(stream_zip(spreads)))
    )
    for item in items:
        client.accept(item).raise_for_status()
    time_request(client, "The live result", f"/api/cases/{case}/report/")
    time_request(client, "One karyogram, the first since the start", f"/api/items/{items[0]}/karyogram.png")
    for file_format in ("svg", "png", "tiff"):
        time_request(client, f"One karyogram, {file_format}", f"/api/items/{items[0]}/karyogram.{file_format}")
    for name in EXPORT_NAMES:
        time_request(client, name, f"/api/cases/{case}/exports/{name}")


def benchmark_pair(client: Client, side_pixels: int) -> None:
    moving, fixed = (
        Source("a.png", encode_image(cv2.resize(image, (side_pixels, side_pixels)), "png")) for image in demo_pair()[:2]
    )
    (item,) = time_upload(
        client, client.create_case("matching"), f"two {side_pixels:,}-pixel images", moving=moving, fixed=fixed
    )
    time_request(client, "A tile", f"/api/items/{item}/pictures/moving-0-0-0.webp")
    base_url = f"/api/items/{item}/landmarks"
    time_request(client, "The pairs, the first since the start", f"{base_url}/pairs/csv-pairs/")
    time_request(client, "The pairs, as a zip for elastix", f"{base_url}/pairs/elastix/")
    time_request(client, "The transform", f"{base_url}/transform/")
    time_request(client, "The warped image", f"{base_url}/warped/")
    points = write_point_list("csv", np.random.default_rng(0).uniform(0, side_pixels, (MAPPED_POINT_COUNT, 2)))
    form = {"data": {"side": "moving"}, "files": {"file": (points.name, points.data)}}
    time_request(client, f"Map {MAPPED_POINT_COUNT:,} points", f"{base_url}/map/", "POST", **form)
    with measure_time("Place a pair that contradicts the images, which triggers every search"):
        pair_points = {"m0.a": [side_pixels / 4, side_pixels / 4], "f0.a": [0.8 * side_pixels, 0.7 * side_pixels]}
        client.act(item, {"type": "add", "points": pair_points, "pair": list(pair_points)}).raise_for_status()


def read_peak_megabytes(process_id: int) -> int:
    return int(Path(f"/proc/{process_id}/status").read_text().partition("VmHWM:")[2].split()[0]) // 1000


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cells", type=int, default=20)
    parser.add_argument("--side", type=int, default=4000)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as directory, Instance(Path(directory, "data")).with_users() as instance:
        client = instance.create_client("annotator")
        print("| Job | ms | Until the first byte, ms | kB |\n|---|---:|---:|---:|")
        benchmark_cells(client, options.cells)
        benchmark_pair(client, options.side)
        print(f"\nThe web process's peak memory: {read_peak_megabytes(instance.process.pid):,} MB")
        print(f"That of each job process: {list(map(read_peak_megabytes, list_job_process_ids(instance)))} MB")


if __name__ == "__main__":
    main()
