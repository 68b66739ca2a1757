"""Synthetic whole slides. A scene is a function of position, so a slide of any size is generated tile by tile."""

from functools import cache
from io import BytesIO
from itertools import product

import cv2
import numpy as np
import tifffile

from structip_web.imaging import Source

TEXTURE_SIDE_PIXELS = 509


@cache
def make_periodic_texture(seed):
    noise = np.random.default_rng(seed).normal(size=(TEXTURE_SIDE_PIXELS,) * 2).astype(np.float32)
    texture = cv2.GaussianBlur(np.tile(noise, (3, 3)), (0, 0), 1.5)[
        TEXTURE_SIDE_PIXELS:-TEXTURE_SIDE_PIXELS, TEXTURE_SIDE_PIXELS:-TEXTURE_SIDE_PIXELS
    ]
    return texture / texture.std()


def render_scene(to_scene, shape, side, fine_seed=0):
    """Return 8-bit noise with detail at every scale of a scene `side` pixels across, sampled through a 3x3 matrix.

    `fine_seed` changes only the detail that an overview cannot show.
    """
    pixel_size, scene = np.linalg.norm(to_scene[:2, 0]), np.zeros(shape, np.float32)
    magnifications = side / 150 / 4.3 ** np.arange(10)
    for octave, magnification in enumerate(magnifications[magnifications > 0.6 * pixel_size]):
        texture = make_periodic_texture(octave + 100 * fine_seed * (octave > 1))
        matrix = to_scene[:2] / magnification
        matrix[:, 2] %= TEXTURE_SIDE_PIXELS
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        scene += cv2.warpAffine(texture, matrix, shape[::-1], flags=flags, borderMode=cv2.BORDER_WRAP)
    return cv2.convertScaleAbs(scene, alpha=18, beta=150)


def build_rigid_matrix(side, degrees=7.0):
    """Return a rotation about the centre of a square of `side` pixels, with a small shift."""
    matrix = np.vstack([cv2.getRotationMatrix2D((side / 2, side / 2), degrees, 1), [0, 0, 1]])
    matrix[:2, 2] += 0.0213 * side, -0.0137 * side
    return matrix


def write_scene_slide(file, side, to_scene=None, fine_seed=0, tile_side=256):
    """Write a square RGB slide as Aperio does: JPEG tiles, with levels that are 4 times smaller in further pages."""
    to_scene = np.eye(3) if to_scene is None else to_scene
    stain = np.linspace((70, 20, 110), (255, 235, 245), 256).astype(np.uint8)[None]

    def iter_tiles(factor):
        for top, left in product(range(0, side // factor, tile_side), repeat=2):
            offset = (factor - 1) / 2
            to_full = np.array([[factor, 0, factor * left + offset], [0, factor, factor * top + offset], [0, 0, 1]])
            grey = render_scene(to_scene @ to_full, (tile_side, tile_side), side, fine_seed)
            yield cv2.LUT(cv2.cvtColor(grey, cv2.COLOR_GRAY2RGB), stain)

    with tifffile.TiffWriter(file, bigtiff=True) as writer:
        for factor in (4**level for level in range(8) if level == 0 or side / 4**level > 256):
            writer.write(
                iter_tiles(factor),
                shape=(side // factor, side // factor, 3),
                dtype=np.uint8,
                tile=(tile_side, tile_side),
                compression="jpeg",
                compressionargs={"level": 75},
                description="Aperio Image Library, synthetic|MPP = 0.25",
                metadata=None,
                maxworkers=1,
            )


@cache
def make_slide_file(name, side=2600, degrees=None, fine_seed=0):
    """Return a slide of the scene. With `degrees`, `build_rigid_matrix` maps it to the slide without."""
    write_scene_slide(file := BytesIO(), side, degrees and build_rigid_matrix(side, degrees), fine_seed)
    return Source(name, file.getvalue())


def make_pyramid_file(name, pixels, factors=(2, 4), *, subifds=True, ome=False, metadata=None, **options):
    """Return a tiled pyramid of `pixels`, whose axes are YX, YXS or, if `metadata` says so, CYX."""
    row_axis = int(pixels.ndim == 3 and pixels.shape[2] > 4)
    options = {"tile": (256, 256), "compression": "zstd", "photometric": "minisblack"} | options
    with tifffile.TiffWriter(file := BytesIO(), ome=ome) as writer:
        writer.write(pixels, subifds=len(factors) if subifds else None, metadata=metadata, **options)
        for factor in factors:
            level = pixels[(slice(None),) * row_axis + (slice(None, None, factor),) * 2]
            writer.write(level, subfiletype=1, metadata=None, **options)
    return Source(name, file.getvalue())


def make_sparse_slide_file(name, width, height, factors=(4, 16, 64), tile_side=1024):
    """Return a grey slide of any size whose tiles are all omitted, so that it takes little space."""
    with tifffile.TiffWriter(file := BytesIO()) as writer:
        for factor in (1, *factors):
            shape = height // factor, width // factor
            tiles = [None] * (-(-shape[0] // tile_side) * -(-shape[1] // tile_side))
            tiles[0] = np.zeros((tile_side, tile_side), np.uint8)
            writer.write(iter(tiles), shape=shape, dtype=np.uint8, tile=(tile_side, tile_side), compression="zstd")
    return Source(name, file.getvalue())
