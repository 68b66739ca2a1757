"""The shipped models, on synthetic spreads."""

import cv2
import numpy as np
import pytest
from PIL import Image
from skimage import data

from structip_web import karyotype
from structip_web.errors import InputError
from structip_web.imaging import Source, encode_image
from structip_web.karyotype.classes import CLASSES
from structip_web.karyotype.geometry.boxes import compute_ious
from structip_web.karyotype.inputs import group_files
from structip_web.karyotype.synthetic import NORMAL_MALE, draw_spread
from structip_web.karyotype.vision.classification import CENTROMERIC_INDICES
from structip_web.karyotype.vision.cutouts import select_cutouts


def analyze_image(image, **options):
    return karyotype.analyze(Source("spread.png", encode_image(image, "png")), **options)


def get_labelled_chromosomes(cell):
    return [chromosome for chromosome in cell.chromosomes if chromosome.label]


def draw_unbanded_rods():
    image, rng = np.full((600, 600), 230, np.uint8), np.random.default_rng(0)
    for start in rng.integers(50, 550, (46, 2)):
        cv2.line(image, start.tolist(), (start + rng.integers(-45, 45, 2)).tolist(), 80, 14)
    return cv2.GaussianBlur(image, (0, 0), 1.5)


def draw_nuclei():
    image, rng = np.full((400, 400), 20, np.uint8), np.random.default_rng(0)
    for centre in rng.integers(30, 370, (30, 2)):
        size = rng.uniform(20, 28), rng.uniform(24, 40)
        cv2.ellipse(image, (centre.tolist(), size, rng.uniform(0, 180)), int(rng.integers(120, 220)), -1)
    return cv2.GaussianBlur(image * rng.normal(1, 0.2, image.shape), (0, 0), 1.5)


def draw_screenshot(image):
    """Return `image` in a dark window, which has a title bar and a few black pixels."""
    screenshot = np.pad(image, ((150, 100), (500, 500)), constant_values=40)
    screenshot[:40], screenshot[10:14, 10:14] = 90, 0
    return screenshot


def write_cutouts(directory, spread):
    for index, (x0, y0, x1, y1) in enumerate(spread.boxes.astype(int)):
        mask = cv2.polylines(np.zeros_like(spread.image), [spread.axes[index].astype(np.int32)], False, 1, 22)
        tile = np.where(mask, spread.image, 245)[y0 - 4 : y1 + 5, x0 - 4 : x1 + 5]
        (directory / f"{index}.png").write_bytes(encode_image(tile, "png"))


@pytest.mark.slow
def test_spread_with_crossing_and_trisomy():
    spread = draw_spread(1, [*NORMAL_MALE, "21"])
    cell = analyze_image(spread.image)
    assert (cell.iscn, cell.banding, cell.image.shape) == ("47,XY,+21", "G", spread.image.shape)
    upright_count = 0
    for chromosome in get_labelled_chromosomes(cell):
        index = compute_ious(np.array([chromosome.box]), spread.boxes).argmax()
        assert chromosome.label == spread.labels[index]
        p_tip, q_tip = spread.axes[index][[0, -1]]
        rotated_axis = cv2.getRotationMatrix2D((0, 0), chromosome.angle, 1)[:, :2] @ (p_tip - q_tip)
        upright_count += rotated_axis[1] < -0.9 * np.hypot(*rotated_axis)
        assert cv2.pointPolygonTest(np.float32(chromosome.outline), chromosome.centromere, False) > 0
    assert upright_count >= 46


@pytest.mark.slow
def test_crossing_chromosomes_with_the_same_box_get_an_outline_each():
    spread = draw_spread(20)
    assert compute_ious(spread.boxes[:1], spread.boxes[1:2]).item() > 0.7
    cell = analyze_image(spread.image)
    widths = [chromosome.width for chromosome in get_labelled_chromosomes(cell)]
    assert cell.iscn == "46,XY"
    assert max(widths) < 1.4 * np.median(widths)


@pytest.mark.slow
def test_large_image_boxes_are_in_original_coordinates():
    spread = draw_spread(1)
    scale = 3800 / spread.image.size**0.5
    boxes = np.array(
        [
            chromosome.box
            for chromosome in get_labelled_chromosomes(
                analyze_image(cv2.resize(spread.image, None, fx=scale, fy=scale))
            )
        ]
    )
    assert np.median(compute_ious(boxes, scale * spread.boxes).max(axis=1)) > 0.7


@pytest.mark.slow
@pytest.mark.parametrize(
    "transform_image",
    [
        lambda image: cv2.resize(image, None, fx=0.6, fy=0.6, interpolation=cv2.INTER_AREA),
        lambda image: cv2.resize(image, None, fx=3, fy=3, interpolation=cv2.INTER_CUBIC),
        lambda image: np.rot90(image).astype(np.uint16) * 3 + 20_000,
        lambda image: (image * np.linspace(0.65, 1, len(image))).astype(np.uint8),
        lambda image: np.pad(image, 900, constant_values=240),
        lambda image: np.array(Image.fromarray(image).rotate(35, Image.Resampling.BICUBIC, expand=True)),
        lambda image: np.where(image < 205, 240 * (image / 240) ** 4 / 3, 240).astype(np.uint8),
        draw_screenshot,
    ],
    ids=["small", "large", "16-bit", "uneven light", "wide field", "black corners", "overstained", "screenshot"],
)
def test_result_is_invariant_to_imaging_conditions(transform_image):
    assert analyze_image(transform_image(draw_spread(2).image)).iscn == "46,XY"


@pytest.mark.slow
def test_small_spread_in_a_large_frame_is_found_in_the_coordinates_of_the_frame():
    spread = draw_spread(2)
    frame = np.random.default_rng(0).normal(np.median(spread.image), 1.5, (3000, 4000)).astype(np.uint8)
    image = cv2.resize(spread.image, None, fx=0.7, fy=0.7, interpolation=cv2.INTER_AREA)
    frame[900:, 2000:][: image.shape[0], : image.shape[1]] = image
    cell = karyotype.analyze_spread(frame)
    boxes = np.array([chromosome.box for chromosome in get_labelled_chromosomes(cell)])
    assert cell.iscn == "46,XY"
    assert np.median(compute_ious(boxes, 0.7 * spread.boxes + [2000, 900] * 2).max(axis=1)) > 0.7


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(3))
def test_separated_chromatids_are_one_chromosome(seed):
    spread = draw_spread(seed, crossings=0)
    for axis, label in zip(spread.axes, spread.labels, strict=True):
        centromere = round(CENTROMERIC_INDICES[CLASSES.index(label)] * len(axis))
        arms = axis[: max(centromere - 6, 1)], axis[centromere + 6 :]
        cv2.polylines(spread.image, [arm.astype(np.int32) for arm in arms], False, 240, 5)
    chromosomes = get_labelled_chromosomes(analyze_image(cv2.GaussianBlur(spread.image, (0, 0), 1)))
    ious = compute_ious(spread.boxes, np.array([chromosome.box for chromosome in chromosomes]))
    assert 44 <= (ious.max(1) > 0.6).sum() <= len(chromosomes) <= 47


@pytest.mark.slow
def test_spread_without_visible_bands_is_outlined_and_doubtful():
    image = draw_spread(2, banding="Q", crossings=0).image
    silhouettes = cv2.GaussianBlur((image > 50) * 200.0, (0, 0), 3)
    chromosomes = get_labelled_chromosomes(analyze_image(silhouettes))
    assert 42 <= len(chromosomes) <= 50
    assert sum(chromosome.confidence < 0.9 or chromosome.flagged for chromosome in chromosomes) > 30


@pytest.mark.slow
def test_banding_is_detected_unless_given():
    image = draw_spread(3, banding="Q").image
    cell = analyze_image(image)
    assert (cell.banding, len(get_labelled_chromosomes(cell))) == ("Q", 46)
    assert analyze_image(image, banding="G").banding == "G"
    with pytest.raises(InputError, match="'R'"):
        analyze_image(image, banding="R")


@pytest.mark.slow
@pytest.mark.parametrize(
    "image",
    [
        np.full((300, 400), 200, np.uint8),
        np.zeros((1, 1), np.uint8),
        np.random.default_rng(0).integers(0, 255, (300, 300), np.uint8),
        draw_spread(0, []).image,
        data.page(),
        draw_unbanded_rods(),
        draw_nuclei(),
        cv2.putText(np.full((200, 200), 240, np.uint8), "A", (50, 150), 0, 4, 0, 12),
    ],
    ids=["blank", "one pixel", "noise", "nucleus", "print", "rods without bands", "nuclei", "letter"],
)
def test_image_without_chromosomes_gives_none_found(image):
    cell = analyze_image(image)
    assert (cell.iscn, cell.chromosomes) == ("none found", ())


def test_each_cutout_gives_one_chromosome(tmp_path):
    spread = draw_spread(4, crossings=0)
    write_cutouts(tmp_path, spread)
    (tmp_path / "notes.txt").write_text("not an image")
    cell = karyotype.analyze(tmp_path)
    assert {chromosome.name: chromosome.label for chromosome in cell.chromosomes} == {
        f"{index}.png": label for index, label in enumerate(spread.labels)
    }
    (tmp_path / "7.png").write_bytes(encode_image(np.full((40, 40), 245, np.uint8), "png"))
    with pytest.warns(UserWarning, match=r"7\.png shows no chromosome"):
        assert len(karyotype.analyze(tmp_path).chromosomes) == 45


@pytest.mark.slow
def test_fish_signals_are_shown_but_not_analysed():
    spread = draw_spread(2)
    blue = np.median(spread.image).astype(np.uint8) - spread.image.clip(max=int(np.median(spread.image)))
    pixels = np.dstack([0 * blue, 0 * blue, blue])
    for axis in spread.axes[::4]:
        cv2.circle(pixels, axis[len(axis) // 2].astype(int).tolist(), 7, (255, 255, 0), -1)
    pixels[..., 2] = blue
    cell = analyze_image(pixels)
    assert cell.findings == analyze_image(blue).findings
    assert cell.image[pixels[..., 0] > 0].min() > 200


@pytest.mark.parametrize(("sex_names", "expected_count"), [({}, 1), ({"X": "23", "Y": "24"}, 24)])
def test_directory_for_each_class_is_one_cell(tmp_path, sex_names, expected_count):
    write_cutouts(tmp_path, spread := draw_spread(4, crossings=0))
    sources = [
        Source(f"cell/{sex_names.get(label, label)}/{index}.png", (tmp_path / f"{index}.png").read_bytes())
        for index, label in enumerate(spread.labels)
    ]
    cells = list(group_files(sources))
    assert (len(cells), sum(len(cell.files) for cell in cells)) == (expected_count, 46)


def test_cutouts_of_one_size_that_are_numbered_by_their_suffix_are_not_copies(tmp_path):
    write_cutouts(tmp_path, draw_spread(4, crossings=0))
    images = [np.array(Image.open(tmp_path / f"{index}.png").resize((90, 90))) for index in range(3)]
    sources = [Source(f"cell.{index:03}", encode_image(image, "png")) for index, image in enumerate(images)]
    assert select_cutouts(sources, allow_spreads=True) == (sources, [])


def test_copies_of_a_cutout_file_are_one_chromosome(tmp_path):
    write_cutouts(tmp_path, spread := draw_spread(4, crossings=0))
    image = Image.open(tmp_path / "40.png")
    for name in ("40 - Copy.png", "40 (1).png", "40.jpg"):
        image.save(tmp_path / name)
    assert karyotype.analyze(tmp_path).iscn == "46,XY"
    image.save(tmp_path / "46.png")
    assert karyotype.analyze(tmp_path).iscn == f"47,XY,+{spread.labels[40]}"


@pytest.mark.slow
def test_single_cutout_is_a_chromosome_unless_it_is_given_as_a_spread(tmp_path):
    write_cutouts(tmp_path, spread := draw_spread(4, crossings=0))
    assert [chromosome.label for chromosome in karyotype.analyze(tmp_path / "4.png").chromosomes] == [spread.labels[4]]
    assert karyotype.analyze(tmp_path / "4.png", kind="spread").iscn == "none found"


def test_directory_of_spreads_is_rejected(tmp_path):
    for seed in range(2):
        (tmp_path / f"{seed}.png").write_bytes(encode_image(draw_spread(seed).image, "png"))
    with pytest.raises(InputError, match="whole spreads"):
        karyotype.analyze(tmp_path)


def test_missing_model_file_is_named_in_error(tmp_path, monkeypatch):
    monkeypatch.setenv("STRUCTIP_MODEL_DIR", str(tmp_path))
    with pytest.raises(InputError, match=r"has no detector\.onnx"):
        analyze_image(np.zeros((9, 9), np.uint8))
