"""Benchmark `match_images` against the standard OpenCV pipeline (SIFT, ratio test, MAGSAC homography).

    python benchmarks/image_matching.py [DIRECTORY] [--turn] [--seed N]

Without a directory, the pairs are synthetic. A directory contains pairs.csv, with the columns set, moving and fixed.
The last two are the stems of an image (.png or .jpg) and of its landmarks (.csv, header x,y; row k matches row k).
"""

import argparse
import time
from collections import defaultdict
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path

import cv2
import numpy as np
from skimage import data

from structip_web.imaging import read_grey, to_display, to_grey
from structip_web.imaging.headers import read_columns
from structip_web.matching import match_images
from structip_web.matching.formats import read_points
from structip_web.matching.images.synthetic import simulate_view

type Case = tuple[str, np.ndarray, np.ndarray, np.ndarray, np.ndarray]  # set name, two images, two landmark arrays
IMAGE_NAMES = ("astronaut", "brick", "camera", "coffee", "gravel", "immunohistochemistry")


def generate_synthetic_cases(rng: np.random.Generator) -> Iterator[Case]:
    for name in IMAGE_NAMES:
        grey = to_grey(getattr(data, name)())
        points = rng.uniform(0.35, 0.65, (30, 2)) * grey.shape[::-1]
        for description, scene, scale, x_scale in [
            ("zoomed 3 times", grey, 3, 1),
            ("seen from 68° aside", grey, 1, 0.37),
            ("blurred and dim", 0.4 * cv2.GaussianBlur(grey, (0, 0), 5) ** 2, 1, 1),
            ("negative", 1 - grey, 0.8, 1),
        ]:
            fixed, truth = simulate_view(scene, rng, angle=rng.uniform(0, 2 * np.pi), scale=scale, x_scale=x_scale)
            yield f"Synthetic, {description}", grey, fixed, points, truth(points)


def read_cases(directory: Path, rng: np.random.Generator, should_rotate: bool) -> Iterator[Case]:
    for _, (name, *sides) in read_columns(directory / "pairs.csv", "set", "moving", "fixed")[1]:
        stems = [directory / side for side in sides]
        files = [
            file for stem in stems for extension in ("png", "jpg") if (file := Path(f"{stem}.{extension}")).exists()
        ]
        if len(files) == 2:
            moving, fixed = map(read_grey, files)
            moving_xy, fixed_xy = (read_points(f"{stem}.csv").points for stem in stems)
            if should_rotate:
                fixed, transform = simulate_view(
                    fixed, rng, angle=rng.uniform(0, 2 * np.pi), scale=rng.uniform(0.6, 1.2)
                )
                fixed_xy = transform(fixed_xy)
            yield name, moving, fixed, moving_xy, fixed_xy


def map_with_structip(moving: np.ndarray, fixed: np.ndarray, xy: np.ndarray) -> np.ndarray | None:
    result = match_images(moving, fixed)
    return result.transform(xy) if result.aligned else None


def map_with_opencv(moving: np.ndarray, fixed: np.ndarray, xy: np.ndarray) -> np.ndarray | None:
    sift = cv2.SIFT.create(4000)
    (moving_keypoints, moving_descriptors), (fixed_keypoints, fixed_descriptors) = (
        sift.detectAndCompute(to_display(image), None) for image in (moving, fixed)
    )
    if min(len(moving_keypoints), len(fixed_keypoints)) < 4:
        return None
    matches = [
        best
        for best, second in cv2.BFMatcher().knnMatch(moving_descriptors, fixed_descriptors, 2)
        if best.distance < 0.8 * second.distance
    ]
    pairs = np.array([(moving_keypoints[match.queryIdx].pt, fixed_keypoints[match.trainIdx].pt) for match in matches])
    matrix = cv2.findHomography(pairs[:, 0], pairs[:, 1], cv2.USAC_MAGSAC, 4)[0] if len(pairs) >= 4 else None
    return None if matrix is None else cv2.perspectiveTransform(xy[None], matrix)[0]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directory", nargs="?", type=Path)
    parser.add_argument("--turn", action="store_true", help="rotate and rescale each fixed image at random")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    rng = np.random.default_rng(options.seed)
    cases = read_cases(options.directory, rng, options.turn) if options.directory else generate_synthetic_cases(rng)

    runs = defaultdict(list)
    for name, moving, fixed, moving_xy, fixed_xy in cases:
        for label, method in (("StructIP", map_with_structip), ("OpenCV", map_with_opencv)):
            start_time = time.perf_counter()
            mapped = method(moving, fixed, moving_xy)
            error = np.inf if mapped is None else np.median(np.linalg.norm(mapped - fixed_xy, axis=1))
            runs[name, label].append((100 * error / np.hypot(*fixed.shape), time.perf_counter() - start_time))

    print("| Pairs | Method | Within 1% | Answered, but over 2% off | Median error, % of diagonal | Median seconds |")
    print("|---|---|---|---|---|---|")
    for (name, label), results in runs.items():
        errors, seconds = np.array(results).T
        counts = f"{(errors < 1).sum()} of {len(errors)} | {(np.isfinite(errors) & (errors > 2)).sum()}"
        print(f"| {name} | {label} | {counts} | {np.median(errors):.2f} | {np.median(seconds):.2f} |")
    if not options.directory:
        unrelated = [
            match_images(getattr(data, first)(), getattr(data, second)()).aligned
            for first, second in pairwise(IMAGE_NAMES)
        ]
        print(f"\nUnrelated images reported as aligned: {sum(unrelated)} of {len(unrelated)}")


if __name__ == "__main__":
    main()
