"""Time the karyotyping of a spread, against a scikit-image watershed segmentation that does no classification.

Usage: python benchmarks/karyotype.py [SPREAD_DIRECTORY]. Without a directory, synthetic spreads are drawn.
"""

import resource
import sys
import time
from pathlib import Path

import numpy as np
from scipy.ndimage import distance_transform_edt
from skimage import feature, filters, measure, segmentation

from structip_web import karyotype
from structip_web.imaging import Source, encode_image, load_source, read_grey
from structip_web.karyotype.synthetic import draw_spread

SPREAD_COUNT = 10


def count_watershed_regions(source: Source) -> int:
    grey = read_grey(source)
    mask = grey < filters.threshold_otsu(grey)
    distances = distance_transform_edt(mask)
    seeds = np.zeros(mask.shape, int)
    peaks = feature.peak_local_max(distances, min_distance=20)
    seeds[tuple(peaks.T)] = np.arange(len(peaks)) + 1
    return sum(
        region.area > 100 for region in measure.regionprops(segmentation.watershed(-distances, seeds, mask=mask))
    )


def count_chromosomes(source: Source) -> int:
    return sum(chromosome.label is not None for chromosome in karyotype.analyze(source).chromosomes)


def main() -> None:
    if len(sys.argv) > 1:
        paths = sorted(Path(sys.argv[1]).iterdir())
        sources = [load_source(path) for path in paths[:: max(1, len(paths) // SPREAD_COUNT)][:SPREAD_COUNT]]
    else:
        sources = [Source(f"{seed}.png", encode_image(draw_spread(seed).image, "png")) for seed in range(SPREAD_COUNT)]
    cells = {source: karyotype.analyze(source) for source in sources}

    def count_after_decoding(source: Source) -> int:
        return sum(chromosome.label is not None for chromosome in cells[source].with_labels({}).chromosomes)

    def count_after_rearranging(source: Source) -> int:
        cell = cells[source].with_rearrangement("t(1;2)(q21;q31)", [0, 1])
        return sum(chromosome.label is not None for chromosome in cell.chromosomes)

    def count_pooled_rearrangements(_: Source) -> int:
        return len(karyotype.find_rearrangements(cells.values()))

    print("| Job | Median ms | Median objects |\n|---|---|---|")
    methods = {
        "Otsu, watershed, regionprops": count_watershed_regions,
        "Karyotype": count_chromosomes,
        "Solve again": count_after_decoding,
        "Record a translocation and solve again": count_after_rearranging,
        f"Pool {len(cells)} cells": count_pooled_rearrangements,
    }
    for name, count_objects in methods.items():
        measurements = []
        for source in sources:
            start_time = time.perf_counter()
            object_count = count_objects(source)
            measurements.append((1000 * (time.perf_counter() - start_time), object_count))
        print("| {} | {:.1f} | {:.0f} |".format(name, *np.median(measurements, axis=0)))
    peak_megabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
    print(f"\nPeak memory: {peak_megabytes:.0f} MB")


if __name__ == "__main__":
    main()
