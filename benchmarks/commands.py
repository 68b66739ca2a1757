"""Each command from start to exit, on small and large synthetic inputs, beside Python importing the libraries.

python benchmarks/commands.py
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import cv2
import numpy as np

from structip_web.cli import COMMANDS
from structip_web.imaging import encode_image
from structip_web.imaging.tables import write_csv
from structip_web.karyotype.synthetic import draw_spread
from structip_web.matching.formats import write_point_list
from structip_web.matching.images.synthetic import demo_pair
from structip_web.matching.points.synthetic import make_warped_points, scramble_points

CELL_COUNT = 10
BASELINES = ("import numpy", "import cv2, scipy.optimize, scipy.ndimage")
# (name of the instance that the command acts on, command)
JOBS = [
    ("", "--help"),
    ("", "karyotype spreads/0.png"),
    ("", "karyotype spread-4000px.png"),
    ("", f"karyotype spreads --out {CELL_COUNT}-cells"),
    ("", "match moving-100.csv fixed-100.csv"),
    ("", "match moving-20000.csv fixed-20000.csv"),
    ("", "match moving-900px.png fixed-900px.png"),
    ("", "match moving-4000px.png fixed-4000px.png --out result"),
    ("", "evaluate . --limit 1"),
    ("", f"evaluate . --limit {CELL_COUNT} --out scores"),
    ("small", "user invite"),
    ("small", "user list"),
    ("small", "demo --cases 1"),
    ("large", "demo --cases 10"),
    *[(size, job) for size in ("small", "large") for job in ("verify", f"backup {size}.zip")],
    *[(f"{size}-copy", f"restore {size}.zip") for size in ("small", "large")],
]
# A child starts with its parent's peak memory, so a bare Python starts each command and reports on it.
MEASURE_SCRIPT = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True)
usage = resource.getrusage(resource.RUSAGE_CHILDREN)
print(usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1000)
"""


def write_inputs(directory: Path) -> None:
    (directory / "spreads").mkdir()
    cells, boxes = [("cell", "case", "split", "file")], [("cell", "label", "x0", "y0", "x1", "y1")]
    for number, drawing in enumerate(map(draw_spread, range(CELL_COUNT))):
        (directory / f"spreads/{number}.png").write_bytes(encode_image(drawing.image, "png"))
        cells.append((number, number, "test", f"spreads/{number}.png"))
        boxes += [(number, label, *box) for label, box in zip(drawing.labels, drawing.boxes, strict=True)]
    (directory / "cells.csv").write_bytes(write_csv(cells))
    (directory / "boxes.csv").write_bytes(write_csv(boxes))

    moving, fixed, _ = demo_pair()
    for name, image in {"spread": draw_spread(0).image, "moving": moving, "fixed": fixed}.items():
        for side in (900, 4000):
            zoom = side / max(image.shape)
            (directory / f"{name}-{side}px.png").write_bytes(
                encode_image(cv2.resize(image, None, fx=zoom, fy=zoom), "png")
            )
    rng = np.random.default_rng(0)
    for count in (100, 20_000):
        for name, points in zip(
            ("moving", "fixed"), scramble_points(*make_warped_points(count, rng), rng), strict=False
        ):
            (directory / f"{name}-{count}.csv").write_bytes(write_point_list("csv", points).data)


def measure_command(arguments: list[str], directory: Path, instance: str = "") -> tuple[float, ...]:
    """Return the wall time and CPU time in seconds, and the peak memory in MB."""
    settings = {name: value for name, value in os.environ.items() if not name.startswith(("STRUCTIP_", "DJANGO_"))}
    settings["STRUCTIP_DATA_DIR"] = str(directory / (instance or "unused"))
    command, start = [sys.executable, "-S", "-c", MEASURE_SCRIPT, sys.executable, *arguments], time.perf_counter()
    usage = subprocess.check_output(command, cwd=directory, env=settings)
    return time.perf_counter() - start, *map(float, usage.split())


def print_row(job: str, measurements: tuple[float, ...]) -> None:
    print("| {} | {:.2f} | {:.2f} | {:,.0f} |".format(job, *measurements), flush=True)


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        write_inputs(directory := Path(name))
        print("| Command | Seconds | CPU seconds | Peak MB |\n|---|---:|---:|---:|")
        for code in BASELINES:
            print_row(f'Baseline: `python -c "{code}"`', measure_command(["-c", code], directory))
        help_measurements = {
            command: measure_command(["-m", "structip_web", command, "--help"], directory) for command in COMMANDS
        }
        slowest = max(help_measurements, key=lambda command: help_measurements[command][1])
        print_row(f"`{slowest} --help`, the slowest of all", help_measurements[slowest])
        for instance, job in JOBS:
            print_row(
                f"`{job}`" + f" ({instance})" * bool(instance),
                measure_command(["-m", "structip_web", *job.split()], directory, instance),
            )


if __name__ == "__main__":
    main()
