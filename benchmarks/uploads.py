"""Peak memory of the web process during large synthetic uploads to a real server. It needs Linux.

python -m benchmarks.uploads [--count N]
"""

import argparse
import re
import tempfile
from concurrent.futures import ThreadPoolExecutor
from io import BytesIO
from pathlib import Path

import numpy as np
import tifffile
from PIL import Image

from structip_web.imaging import Source, stream_zip
from tests.support.instance import Client, Instance

SIDE_PIXELS = 12_000


def make_pixels(side: int, seed: int = 0) -> np.ndarray:
    pixels = np.random.default_rng(seed).integers(0, 256, (max(side // 40, 1),) * 2 + (3,), np.uint8)
    return np.asarray(Image.fromarray(pixels).resize((side, side), Image.Resampling.BILINEAR))


def encode_jpeg(side: int, seed: int = 0) -> bytes:
    Image.fromarray(make_pixels(side, seed)).save(file := BytesIO(), "jpeg", quality=85)
    return file.getvalue()


def encode_tiff(pixels: np.ndarray, **options: str) -> bytes:
    tifffile.imwrite(file := BytesIO(), pixels, metadata=None, **options)
    return file.getvalue()


def upload_files(client: Client, task: str, files: dict[str, bytes]) -> None:
    parts = {role: (role, BytesIO(data)) for role, data in files.items()}
    receipt = client.post(f"/api/cases/{client.create_case(task)}/items/", files=parts, timeout=None).json()
    assert receipt.get("items"), receipt


def run_benchmark(instance: Instance, tiff_count: int) -> None:
    client = instance.create_client("annotator")

    def measure_uploads(title: str, task: str, files: dict[str, bytes], count: int, concurrency: int) -> None:
        with ThreadPoolExecutor(concurrency) as executor:
            list(executor.map(lambda _: upload_files(client, task, files), range(count)))
        peak_match = re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{instance.process.pid}/status").read_text())
        megabytes = sum(map(len, files.values())) / 1e6
        print(f"{count} x {title}, {megabytes:.1f} MB each: the peak so far is {int(peak_match[1]) / 976:.0f} MB")

    blank = encode_tiff(np.zeros((SIDE_PIXELS, SIDE_PIXELS), np.uint8), compression="zlib")
    measure_uploads("a small file of many pixels, at once", "karyotype", {"cell": blank}, 4, 4)
    photographs = {"moving": encode_jpeg(1500), "fixed": encode_jpeg(1500, 1)}
    measure_uploads("a small pair, at once", "matching", photographs, 40, 40)
    jpeg = encode_jpeg(SIDE_PIXELS)
    measure_uploads("a JPEG pair, at once", "matching", {"moving": jpeg, "fixed": jpeg}, 3, 3)
    measure_uploads("a zipped JPEG", "karyotype", {"cell": b"".join(stream_zip([Source("a.jpg", jpeg)]))}, 1, 1)
    measure_uploads("a TIFF, in turn", "karyotype", {"cell": encode_tiff(make_pixels(SIDE_PIXELS))}, tiff_count, 1)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--count", type=int, default=7, help="The number of TIFF uploads.")
    options = parser.parse_args()
    with (
        tempfile.TemporaryDirectory() as directory,
        Instance(Path(directory, "data"), "--no-demo", "--no-worker").with_users() as server,
    ):
        run_benchmark(server, options.count)
