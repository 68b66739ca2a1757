"""`structip boxes`, on synthetic spreads whose true boxes are known."""

import cv2
import numpy as np
import pytest
from click.testing import CliRunner
from scipy.ndimage import rotate

from structip_web.cli import main
from structip_web.imaging import encode_image
from structip_web.karyotype.classes import CLASSES
from structip_web.karyotype.geometry.boxes import compute_ious
from structip_web.karyotype.synthetic import draw_spread
from structip_web.training.datasets import read_cells
from structip_web.training.derived_boxes import derive_boxes
from structip_web.training.parallel import MIN_CELLS_PER_PROCESS, map_cells

LABELS = ["1", "2", "4", "4", "7", "9", "11", "13", "16", "18", "21", "Y"]


def write_image(path, image):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(encode_image(image, "png"))


def draw_mask(spread, index):
    axis = spread.axes[index].round().astype(np.int32)
    return (cv2.polylines(np.zeros_like(spread.image), [axis], False, 1, 22) > 0) & (spread.image < 215)


def run_command(directory):
    return CliRunner().invoke(main, ["boxes", str(directory), "--out", str(directory / "out")], catch_exceptions=False)


def assert_boxes_match(directory, spread, expected_labels):
    (cell,) = read_cells(directory / "out", "train")
    ious = compute_ious(spread.boxes + np.array([-3, -3, 3, 3]), cell.boxes)
    assert len(cell.labels) == len(expected_labels)
    assert [cell.labels[index] for index in ious.argmax(1)] == expected_labels
    assert ious.max(1).min() > 0.7


def test_rotated_and_scaled_cutouts_are_located_in_their_spread(tmp_path):
    spread, rng = draw_spread(0, LABELS, crossings=1), np.random.default_rng(0)
    for index, (x0, y0, x1, y1) in enumerate(spread.boxes.astype(int)):
        intensity = ((240 - spread.image.astype(float)) * draw_mask(spread, index))[y0 - 3 : y1 + 4, x0 - 3 : x1 + 4]
        cutout = cv2.resize(rotate(intensity, rng.uniform(0, 360), order=1), None, fx=1.08, fy=1.08)
        write_image(tmp_path / f"a/{index}.png", (255 - 1.2 * cutout).clip(0).astype(np.uint8))
    write_image(tmp_path / "spreads/a.png", spread.image)
    (tmp_path / "b").symlink_to(tmp_path / "a")
    write_image(tmp_path / "spreads/b.png", draw_spread(1, LABELS[6:]).image)
    (tmp_path / "cells.csv").write_text("cell,case,split,file\na,a,train,a\nb,b,train,b")
    label_rows = [f"{cell},{index}.png,{label}" for cell in "ab" for index, label in enumerate(LABELS)]
    (tmp_path / "labels.csv").write_text("\n".join(["cell,member,label", *label_rows]))

    assert "Wrote 1 of 2" in run_command(tmp_path).output
    assert_boxes_match(tmp_path, spread, LABELS)
    assert "is not empty" in run_command(tmp_path).output


def test_class_masks_give_boxes_across_crossings_and_an_unlabelled_chromosome_is_kept(tmp_path):
    spread = draw_spread(0, LABELS, banding="G", crossings=1)
    classes = np.zeros_like(spread.image)
    for index, label in enumerate(LABELS[:-1]):
        mask = draw_mask(spread, index)
        classes[mask] = np.where(classes[mask], 240, 10 * (CLASSES.index(label) + 1))
    write_image(tmp_path / "train/a.png", spread.image)
    write_image(tmp_path / "train/a-classes.png", classes)
    run_command(tmp_path)
    assert_boxes_match(tmp_path, spread, [*LABELS[:-1], "mar"])


def test_mask_with_only_specks_is_left_out(tmp_path):
    classes = np.zeros((64, 64), np.uint8)
    classes[30, 30] = 10
    write_image(tmp_path / "train/a.png", np.full_like(classes, 200))
    write_image(tmp_path / "train/a-classes.png", classes)
    assert derive_boxes(tmp_path) == [None]


@pytest.mark.parametrize(("path", "message"), [("other.png", "has neither"), ("train/a-classes.png", "0, 10, ...")])
def test_unusable_directory_is_refused(tmp_path, path, message):
    for name in (path, "train/a.png"):
        write_image(tmp_path / name, np.arange(64, dtype=np.uint8).reshape(8, 8))
    assert message in run_command(tmp_path).output
    assert not (tmp_path / "out").exists()


def test_process_pool_keeps_the_order_and_raises_errors(monkeypatch):
    monkeypatch.setattr("os.process_cpu_count", lambda: 2)
    numbers = range(2 * MIN_CELLS_PER_PROCESS)
    assert list(map_cells(int, list(map(str, numbers)))) == list(numbers)
    with pytest.raises(ValueError, match="invalid literal"):
        list(map_cells(int, ["x"] * len(numbers)))
