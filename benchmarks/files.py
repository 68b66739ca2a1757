"""Time the reading and warping of large synthetic files against equivalent calls to established libraries.

python benchmarks/files.py
"""

import time
from collections.abc import Callable
from io import BytesIO

import cv2
import numpy as np
from PIL import Image
from skimage import data, transform

from structip_web.imaging import Source, read_image
from structip_web.matching import Transform
from structip_web.matching.formats import read_points, write_point_list
from structip_web.matching.io.export import warp_image

IMAGE_SIDE_PIXELS, POINT_COUNT = 4000, 20_000


def measure_cpu_seconds(function: Callable[[], object]) -> float:
    """Return the lower CPU time of two calls to `function`."""
    durations = []
    for _ in range(2):
        start_time = time.process_time()
        function()
        durations.append(time.process_time() - start_time)
    return min(durations)


def main() -> None:
    image = cv2.resize(data.astronaut(), (IMAGE_SIDE_PIXELS, IMAGE_SIDE_PIXELS))
    jpeg = BytesIO()
    Image.fromarray(image).save(jpeg, "JPEG")
    matrix = transform.AffineTransform(rotation=0.2, scale=1.1).params
    point_file = write_point_list("csv", np.random.default_rng(0).uniform(0, IMAGE_SIDE_PIXELS, (POINT_COUNT, 2)))
    cases = [
        (
            f"Read a {IMAGE_SIDE_PIXELS} x {IMAGE_SIDE_PIXELS} JPEG",
            lambda: read_image(Source("a.jpg", jpeg.getvalue())),
            "Pillow",
            lambda: np.asarray(Image.open(BytesIO(jpeg.getvalue()))),
        ),
        (
            "Warp it, affine",
            lambda: warp_image(image, Transform("affine", matrix), image.shape),
            "scikit-image",
            lambda: transform.warp(image, np.linalg.inv(matrix), order=1),
        ),
        (
            f"Read {POINT_COUNT:,} points, with every check",
            lambda: read_points(point_file),
            "numpy.genfromtxt",
            lambda: np.genfromtxt(BytesIO(point_file.data), delimiter=",", names=True),
        ),
    ]
    print("| Job | StructIP, CPU s | Peer | Peer, CPU s |\n|---|---|---|---|")
    for description, run_structip, peer_name, run_peer in cases:
        structip_seconds, peer_seconds = measure_cpu_seconds(run_structip), measure_cpu_seconds(run_peer)
        print(f"| {description} | {structip_seconds:.2f} | {peer_name} | {peer_seconds:.2f} |")


if __name__ == "__main__":
    main()
