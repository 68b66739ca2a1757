"""Synthetic matching inputs with known ground truth. Point files are the fastest kind of item to analyse."""

import numpy as np
from django.core.files.uploadedfile import SimpleUploadedFile
from scipy.ndimage import gaussian_filter

from structip_web.imaging import Source, encode_image
from structip_web.matching import Transform
from structip_web.matching.formats import write_points

IMAGE_SHIFT = np.array([30, 20])


def make_point_file(name, points):
    return Source(name, ("x,y\n" + "".join(f"{x},{y}\n" for x, y in np.asarray(points).tolist())).encode())


def make_point_sets(point_count=12, seed=0, extent=500):
    """Return random moving points, and a rotated, scaled, translated and noisy copy in reverse order."""
    rng = np.random.default_rng(seed)
    moving = rng.uniform(0, extent, (point_count, 2))
    fixed = moving @ [[1.0, 0.4], [-0.4, 1.0]] + (250, 30) + rng.normal(0, 0.5, moving.shape)
    return moving.round(2), fixed[::-1].round(2)


def make_reversed_point_files(point_count=12, seed=0):
    """Return point files by upload role. With 12 points, m1 matches f12, m2 matches f11, and so on."""
    moving, fixed = make_point_sets(point_count, seed)
    return {"moving": make_point_file("moving.csv", moving), "fixed": make_point_file("fixed.csv", fixed)}


def make_texture(width=400, height=320, seed=0):
    """Return a grey image of multi-scale noise, in which every neighbourhood is distinct."""
    rng = np.random.default_rng(seed)
    scene = sum(sigma * gaussian_filter(rng.normal(size=(height, width)), sigma) for sigma in (2, 5, 12))
    return (255 * (scene - scene.min()) / np.ptp(scene)).astype(np.uint8)


def make_image_file(name, pixels):
    return Source(name, encode_image(pixels, "png" if name.endswith(".png") else "tiff"))


def make_shifted_images():
    """Return two crops of one image by upload role. A moving (x, y) maps to the fixed (x, y) + SHIFT."""
    scene = make_texture(430, 340)
    return {
        "moving": make_image_file("moving.png", scene[20:, 30:]),
        "fixed": make_image_file("fixed.png", scene[:320, :400]),
    }


def make_unrelated_images():
    return {
        "moving": make_image_file("moving.png", make_texture(seed=1)),
        "fixed": make_image_file("fixed.png", make_texture(seed=2)),
    }


def make_warped_pairs_file(width=400, height=320):
    """Return a file of pairs related by a non-linear warp."""
    moving = np.mgrid[20 : width - 19 : 40, 20 : height - 19 : 40].reshape(2, -1).T
    fixed = moving * 0.9 + 20 + 9 * np.sin(moving[:, ::-1] / 60)
    return write_points("csv-pairs", moving, fixed)[0]


class PairDriver:
    """A test driver that uploads a pair to a new case and calls its API through `client`."""

    def __init__(self, client, **files):
        self.client, self.case = client, client.create_case("matching")
        self.id = client.upload(self.case, **files)
        self.path = f"/cases/{self.case}/items/{self.id}"

    def act(self, type, expected_status=200, **fields):
        response = self.client.act(self.id, {"type": type, **fields})
        assert response.status_code == expected_status, response.json()
        return response.json()

    def add_pair(self, number, moving, fixed):
        pair_ids = [f"m0.{number}", f"f0.{number}"]
        return self.act("add", points=dict(zip(pair_ids, (list(moving), list(fixed)), strict=True)), pair=pair_ids)

    def get(self, route):
        return self.client.get(f"/api/items/{self.id}/landmarks/{route}")

    def post_file(self, route, file, **fields):
        form = {"file": SimpleUploadedFile(file.name, file.data), **fields}
        return self.client.post(f"/api/items/{self.id}/landmarks/{route}/", form)

    @property
    def hypothesis(self):
        return self.client.get_snapshot(self.id)["hypothesis"]

    def __getitem__(self, point_id):
        return self.hypothesis["things" if point_id[0] == "m" else "fixed_points"][point_id]

    @property
    def answers(self):
        return {point_id: entity["answer"] for point_id, entity in self.hypothesis["things"].items()}

    @property
    def transform(self):
        """The transform that the export endpoint returns."""
        return Transform.from_json(self.get("transform/").json())
