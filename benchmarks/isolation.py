"""One clinic's latency while another uploads a large case and requests many exports at once.

The clients run on the same machine as the server. The images are synthetic.
"""

import asyncio
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from time import perf_counter

import click
import cv2

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))

from benchmarks.latency import create_target, make_spread, measure_latency
from structip_web.imaging import Source, encode_image
from structip_web.matching.images.synthetic import demo_pair
from tests.support.instance import Client, Instance, wait_until


def measure_clinic(client: Client, cell: Source, seconds: float) -> dict[str, float]:
    """Time one cell's upload and analysis, its karyogram, and then corrections of it for `seconds`."""
    start_time = perf_counter()
    target = create_target(client, cell)
    analysis_time = perf_counter()
    client.get(f"/api/items/{target.item}/karyogram.png").raise_for_status()
    durations = {"upload_s": analysis_time - start_time, "karyogram_s": perf_counter() - analysis_time}
    summary = asyncio.run(measure_latency([target], 1, seconds, interval=0.1))
    return summary | {name: round(duration, 2) for name, duration in durations.items()}


def upload_pair(client: Client, side_pixels: int) -> str:
    moving, fixed = (
        Source("a.png", encode_image(cv2.resize(image, (side_pixels, side_pixels)), "png")) for image in demo_pair()[:2]
    )
    return client.upload(client.create_case("matching"), moving=moving, fixed=fixed)


@click.command(help=__doc__)
@click.option("--cells", "cell_count", default=200, show_default=True)
@click.option("--exports", "export_count", default=32, show_default=True, help="The number of warped images.")
@click.option("--side", "side_pixels", default=4000, show_default=True, help="Of the warped image, in pixels.")
@click.option("--seconds", default=15, show_default=True, help="For how long corrections are timed.")
def main(cell_count: int, export_count: int, side_pixels: int, seconds: int) -> None:
    cell = make_spread(cell_count)
    files = [("cell", (source.name, source.data)) for source in map(make_spread, range(cell_count))]
    with (
        tempfile.TemporaryDirectory() as directory,
        ThreadPoolExecutor(export_count + 1) as executor,
        Instance(Path(directory, "data")).with_users() as instance,
    ):
        uploader, guest, outsider = map(instance.create_client, ("annotator", "guest", "outsider"))
        pair_id, case_id = upload_pair(uploader, side_pixels), uploader.create_case()
        measure_clinic(outsider, cell, 1)  # loads the models and starts a job process
        idle = measure_clinic(outsider, cell, seconds)

        upload = executor.submit(uploader.post, f"/api/cases/{case_id}/items/", files=files, timeout=None)
        warp_path = f"/api/items/{pair_id}/landmarks/warped/"
        exports = [executor.submit(lambda: guest.get(warp_path, timeout=None).status_code) for _ in range(export_count)]
        wait_until(lambda: uploader.get(f"/api/cases/{case_id}/").json()["items"])
        busy = measure_clinic(outsider, cell, seconds)
        busy["exports_left"] = sum(not export.done() for export in exports)
        items = uploader.get(f"/api/cases/{case_id}/").json()["items"]
        busy["cells_left"] = cell_count - sum(item["status"] != "waiting" for item in items)
        upload.result().raise_for_status()
        assert {export.result() for export in exports} == {200}
    click.echo(f"idle: {idle}\nbusy: {busy}\np95_ratio: {busy['p95_ms'] / idle['p95_ms']:.2f}")


if __name__ == "__main__":
    main()
