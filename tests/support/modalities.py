"""Simulated imaging modalities: synthetic head sections, and other sensors' views of a photograph."""

import cv2
import numpy as np

from structip_web.matching import Transform
from structip_web.matching.images.pyramid import build_similarity
from structip_web.matching.images.synthetic import simulate_view

SIDE_PIXELS = 256
TISSUES = ("air", "scalp", "bone", "fluid", "grey", "white", "lesion")
# The intensity of each of TISSUES, and the standard deviations of the blur, in pixels, and of the noise.
MODALITIES = {
    "t1": ((0, 0.8, 0.1, 0.12, 0.45, 0.65, 0.35), 0.8, 0.02),
    "t2": ((0, 0.45, 0.05, 0.95, 0.5, 0.33, 0.8), 0.8, 0.02),
    "ct": ((0, 0.3, 1, 0.12, 0.42, 0.36, 0.25), 0.8, 0.03),
    "pet": ((0, 0.1, 0.03, 0.03, 1, 0.3, 0.2), 3, 0.06),
    "spect": ((0, 0.08, 0.03, 0.05, 1, 0.45, 0.25), 5, 0.06),
}
# Grey values of false-colour scales at equally spaced intensities: linear, "hot" and a rainbow.
COLOUR_SCALES = ((0, 1), (0, 0.3, 0.89, 1), (0, 0.15, 0.12, 0.55, 0.4, 0.85, 0.55, 0.3, 0.9))


def make_noise(rng, shape, sigma):
    """Return Gaussian noise that is blurred by `sigma` pixels and has unit variance."""
    noise = cv2.GaussianBlur(rng.normal(size=shape).astype(np.float32), (0, 0), sigma)
    return noise / noise.std()


def make_head(rng):
    """Return the index in TISSUES of each pixel of a random axial section, which is nearly mirror-symmetric."""
    shape = (SIDE_PIXELS, SIDE_PIXELS)

    def make_symmetric_noise(sigma, asymmetry):
        noise = make_noise(rng, shape, sigma)
        return ((noise + noise[:, ::-1]) / np.sqrt(2) + asymmetry * make_noise(rng, shape, sigma)) / np.hypot(
            1, asymmetry
        )

    def get_ellipse(centre_x, centre_y, width, height):
        return np.hypot((np.abs(x) - centre_x) / width, (y - centre_y) / height) + 0.12 * contour_noise < 1

    y, x = np.mgrid[:SIDE_PIXELS, :SIDE_PIXELS] - (SIDE_PIXELS - 1) / 2
    y = y / rng.uniform(88, 104)
    x = x / (rng.uniform(70, 84) * (1 + rng.uniform(0.03, 0.12) * y))
    contour_noise, folds = make_symmetric_noise(6, 0.6), make_symmetric_noise(4, 1)
    head_radius = np.hypot(x, y) + 0.012 * make_symmetric_noise(18, 0.5)
    face_depth = rng.choice([0, 0, 0.15])  # a low section has the face in front of the brain
    brain_radius = np.maximum(head_radius, np.hypot(x, (y - face_depth) / (1 - face_depth))) / rng.uniform(0.8, 0.88)
    tissues = np.where(head_radius < 1, 1, 0)
    tissues[(brain_radius < 1.11) | ((head_radius < 0.9) & (contour_noise > 0.3))] = 2
    tissues[brain_radius < 1] = 3
    depth = np.minimum(1 - brain_radius, np.where(np.abs(y - face_depth) > 0.35, np.abs(x), 1))
    cortex_depth = depth - 0.2 * np.exp(-(folds**2) / 0.12) * (depth < 0.3)
    tissues[(depth > 0.02) & (cortex_depth > -0.08)] = 4
    tissues[cortex_depth + 0.04 * contour_noise > 0.13] = 5
    tissues[get_ellipse(*rng.uniform((0.2, -0.15, 0.08, 0.12), (0.3, 0.15, 0.13, 0.22)))] = 4
    tissues[get_ellipse(*rng.uniform((0.07, -0.15, 0.04, 0.12), (0.12, 0.1, 0.09, 0.3)))] = 3
    if rng.random() < 0.6:
        lesion_x, lesion_y = rng.uniform(-0.5, 0.5, 2)
        is_lesion = np.hypot(x - lesion_x, y - lesion_y) + 0.03 * folds < rng.uniform(0.1, 0.22)
        tissues[is_lesion & (depth > 0.02)] = 6
    return tissues


def add_functional_artefacts(activity, tissues, rng):
    """Return `activity` with uptake in the scalp, averaged over a thick slice, and perhaps with a perfusion defect."""
    activity = activity + rng.uniform(0, 0.2) * (tissues == TISSUES.index("scalp")).astype(np.float32)
    y, x = np.mgrid[:SIDE_PIXELS, :SIDE_PIXELS].astype(np.float32)
    shifts = [2.5 * make_noise(rng, activity.shape, 7) for _ in range(4)]
    neighbours = [cv2.remap(activity, x + shifts[k], y + shifts[k + 1], cv2.INTER_LINEAR) for k in (0, 2)]
    defect_x, defect_y = rng.uniform(80, 176, 2)
    defect = np.exp(-((x - defect_x) ** 2 + (y - defect_y) ** 2) / rng.uniform(15, 28) ** 2)
    return np.mean([activity, *neighbours], axis=0) * (1 - rng.choice([0, 0, 0.5]) * defect)


def render_head(tissues, modality, rng, *, has_artefacts=False):
    """Return an image of `tissues` in one of MODALITIES, with values from 0 to 1."""
    intensities, blur, noise = MODALITIES[modality]
    image = np.float32(intensities)[tissues]
    is_functional = blur > 1
    if has_artefacts and is_functional:
        image, blur = add_functional_artefacts(image, tissues, rng).astype(np.float32), blur * rng.uniform(0.6, 1)
    if has_artefacts and modality == "ct":
        cv2.ellipse(image, (128, 128), (102, 118), 0, -10, 190, 1, 2)  # the scanner's headrest
    image *= 1 + (0.13 if is_functional else 0.04) * make_noise(rng, image.shape, 10)
    image = cv2.GaussianBlur(image, (0, 0), blur)
    image = (image + noise * np.sqrt(image.clip(0)) * make_noise(rng, image.shape, blur)).clip(0)
    if not is_functional:
        return image.clip(0, 1)
    colour_scale = COLOUR_SCALES[rng.integers(len(COLOUR_SCALES))]
    return np.interp(image / image.max(), np.linspace(0, 1, len(colour_scale)), colour_scale).astype(np.float32)


def simulate_sensor(grey, clutter, rng, changed_fraction):
    """Return `grey` as another sensor might show it at another time, with values from 0 to 1.

    The intensities pass through a random non-monotonic curve that varies over the image. In `changed_fraction` of the
    area, and faintly elsewhere, the unrelated image `clutter` replaces the scene.
    """
    smoothed = cv2.GaussianBlur(grey, (0, 0), rng.uniform(1, 2.5))
    curves = [np.interp(smoothed, np.linspace(0, 1, 4), rng.permutation(4) / 3) for _ in range(2)]
    blend = (0.5 + 0.5 * make_noise(rng, grey.shape, 25)).clip(0, 1)
    change = make_noise(rng, grey.shape, 20)
    change = (0.5 + 3 * (np.quantile(change, changed_fraction) - change)).clip(0.3, 1)
    image = (1 - change) * (blend * curves[0] + (1 - blend) * curves[1]) + change * cv2.resize(
        clutter, grey.shape[::-1]
    )
    return (image + 0.03 * make_noise(rng, grey.shape, 1)).clip(0, 1).astype(np.float32)


def make_head_pair(seed, *, is_same_head=True, has_artefacts=False):
    """Return (moving, fixed, true transform) for an anatomical and a functional image, in either order."""
    rng = np.random.default_rng(seed)
    tissues = make_head(rng)
    anatomical, functional = (("t1", "pet"), ("ct", "spect"), ("t2", "pet"), ("t2", "spect"))[seed // 2 % 4]
    images = [render_head(tissues, anatomical, rng, has_artefacts=has_artefacts)]
    functional_tissues = tissues if is_same_head else make_head(rng)
    images.append(render_head(functional_tissues, functional, rng, has_artefacts=has_artefacts))
    moving, other = images[::-1] if seed % 2 else images
    pose = {"angle": rng.uniform(-np.pi, np.pi), "scale": rng.uniform(0.8, 1.1), "x_scale": rng.uniform(0.92, 1.08)}
    return moving, *simulate_view(other, rng, **pose)


def crop_field(grey, rng, width_ratio):
    """Return a rotated field that spans 1 / `width_ratio` of the width of `grey`, and its transform into `grey`."""
    centre = rng.uniform(0.25, 0.75, 2) * grey.shape[::-1]
    to_overview = build_similarity(grey.shape[1] / width_ratio / 300, rng.uniform(0, 2 * np.pi), (150, 150), centre)
    field = cv2.warpPerspective(grey, to_overview, (300, 300), flags=cv2.INTER_CUBIC | cv2.WARP_INVERSE_MAP)
    return field, Transform("similarity", to_overview)


def simulate_field(grey, rng, width_ratio):
    """Return (field, overview, true transform). The overview is blurred, with a non-monotonic intensity curve."""
    field, truth = crop_field(grey, rng, width_ratio)
    overview = np.interp(cv2.GaussianBlur(grey, (0, 0), 1), [0, 0.4, 0.7, 1], [1, 0.3, 0.6, 0])
    noisy_field, noisy_overview = (image + rng.normal(0, 0.02, image.shape) for image in (field, overview))
    return noisy_field, noisy_overview, truth


def make_stained_sections(rng):
    """Return two images of neighbouring sections, which share the density of their cells but not the cells."""
    shape = (600, 600)
    density = make_noise(rng, shape, 3) + 0.7 * make_noise(rng, shape, 8)
    cell_masks = [np.float32(make_noise(rng, shape, 0.8) > 0.5 - 0.7 * density) for _ in range(2)]
    return 0.9 - 0.6 * cell_masks[0], 0.9 - 0.3 * cell_masks[1]
