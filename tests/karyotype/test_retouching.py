import numpy as np

from structip_web.karyotype.export.cutting import create_pose, render_cutout
from structip_web.karyotype.export.karyogram import get_caption_warnings
from structip_web.karyotype.export.records import CaseRecord, CellRecord
from structip_web.karyotype.export.retouching import trim_protrusions
from structip_web.karyotype.hypothesis import CellThing

ENTITY_FIELDS = {"answer": "1", "confidence": 1, "locked": True, "flagged": False, "doubtful": False, "name": "bar"}
VERTICAL_BAR = ENTITY_FIELDS | {
    "outline": [(50, 10), (70, 10), (70, 110), (50, 110)],
    "axis": [(60, y) for y in range(10, 111, 10)],
    "centromere": (60, 60),
    "width": 20,
    "angle": 0,
    "alternatives": [],
}
HORIZONTAL_BAR = VERTICAL_BAR | {name: [(y, x) for x, y in VERTICAL_BAR[name]] for name in ("outline", "axis")}


def render_vertical_bar(other_answer):
    """Return the centre column and the caption. The bar has a dark band, and a darker patch where the other crosses."""
    image = np.full((120, 120), 255, np.uint8)
    image[10:111, 50:71] = image[50:71, 10:111] = 150
    image[20:30, 50:71], image[50:71, 50:71] = 80, 45
    things = {"a": VERTICAL_BAR, "b": HORIZONTAL_BAR | {"answer": other_answer}}
    hypothesis = {"things": things, "banding": "G", "levels": (0, 255), "summary": {"accepted": True, "to_check": 0}}
    cell = CellRecord(1, "cell", hypothesis, lambda: image)
    pixels = render_cutout(cell, image, cell.entities["a"], create_pose(cell.entities["a"]), (26, 106))
    return pixels[:, 13].astype(int), " ".join(get_caption_warnings(CaseRecord([cell]), cell))


def test_crossing_is_attenuated_and_declared_and_other_bands_are_unchanged():
    (column, caption), (plain_column, plain_caption) = render_vertical_bar("2"), render_vertical_bar("discarded")
    assert plain_column[53] < 55 < 130 < column[53] < 155
    np.testing.assert_array_equal(column[:35], plain_column[:35])
    assert ("Overlaps" in caption, "Overlaps" in plain_caption) == (True, False)


def test_small_protrusion_is_trimmed_and_large_one_is_kept():
    mask, chromosome = np.zeros((120, 120), np.uint8), CellThing(**VERTICAL_BAR)
    mask[10:111, 50:71] = mask[30:38, 71:85] = 1
    trimmed_mask = trim_protrusions(mask, np.zeros(2), chromosome)
    assert (trimmed_mask[10:111, 50:71].all(), trimmed_mask[:, 75:].any()) == (True, False)
    mask[50:70, 71:110] = 1
    assert trim_protrusions(mask, np.zeros(2), chromosome)[50:70, 71:110].all()
