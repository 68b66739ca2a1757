"""Cells with fabricated evidence, so that tests do not depend on the networks' predictions."""

from dataclasses import replace
from unittest.mock import patch

import numpy as np

from structip_web.imaging import Source, encode_image
from structip_web.karyotype.cell import Cell, Finding
from structip_web.karyotype.classes import AUTOSOMES, CLASSES, LABELS
from structip_web.karyotype.hypothesis import CellHypothesis
from structip_web.tasks.karyotype import uploads
from tests.support.structure import make_structure, plant_rearrangement

MALE_LABELS = (*(label for label in AUTOSOMES for _ in range(2)), "X", "Y")
SECOND_7_ID, FIRST_8_ID = "c14", "c15"
# The second 7 and the first 8 are ambiguous between the two classes.
AMBIGUOUS_PREDICTIONS = (*MALE_LABELS[:13], {"7": 0.6, "8": 0.4}, {"8": 0.6, "7": 0.4}, *MALE_LABELS[15:])


def compute_scores(prediction):
    """Return log-probabilities for a label (None is debris), or for probabilities such as {"7": 0.6, "8": 0.4}."""
    probabilities = prediction if isinstance(prediction, dict) else {prediction: 1}
    return np.log([probabilities.get(label, 1e-6) for label in LABELS]).round(3).tolist()


def make_bar_cell(predictions=MALE_LABELS, seed=0):
    """Return a cell of upright bars in rows of ten. The bar for `predictions[0]` gets the id "c1"."""
    image = np.random.default_rng(seed).integers(240, 250, (100 * (len(predictions) // 10 + 1), 400), np.uint8)
    findings = []
    for index, prediction in enumerate(predictions):
        x, top = 20 + 40 * (index % 10), 10 + 100 * (index // 10)
        findings.append(_draw_bar(image, x, top, top + 80 - index % 50, f"object {index + 1}", prediction))
    return Cell(image, "G", "planted", tuple(findings))


def make_missegmented_cell():
    """Return a cell with three rows of bars and, below them, one segmentation error for each editing tool.

    c31 is two chromosomes that meet end to end at (40, 380), and c32 is two that cross at (150, 380). c33 and c34 are
    the halves of one chromosome at x = 250. The chromosome at x = 330 is undetected.
    """
    cell = make_bar_cell(MALE_LABELS[:30])
    image = np.vstack([cell.image, np.full((60, 400), 245, np.uint8)])
    bars = [(40, 320, 440), (150, 340, 420), (250, 340, 378), (250, 381, 420), (330, 345, 415)]
    findings = [_draw_bar(image, *bar, f"object {number}", None) for number, bar in enumerate(bars, 31)]
    image[374:387, 110:190] = np.resize([60] * 4 + [150] * 5, 80)
    arm_outline = np.array([(-7, -40), (7, -40), (7, -7)])
    cross_outline = np.vstack(
        [arm_outline, arm_outline[:, ::-1] * (-1, 1), -arm_outline, arm_outline[:, ::-1] * (1, -1)]
    ) + np.array([150, 380])
    findings[1] = Finding(**vars(findings[1]) | {"outline": cross_outline.tolist(), "box": (110, 340, 190, 420)})
    return replace(cell, image=image, findings=(*cell.findings, *findings[:-1]))


def _draw_bar(image, x, top, bottom, name, prediction):
    image[top:bottom, x - 6 : x + 7] = np.resize([60] * 4 + [150] * 5, bottom - top)[:, None]
    return Finding(
        name=name,
        box=(x - 7, top, x + 7, bottom),
        outline=[(x - 7, top), (x + 7, top), (x + 7, bottom), (x - 7, bottom)],
        axis=[(x, top), (x, bottom)],
        width=14,
        centromere=(x, top + (bottom - top) // 3),
        angle=0,
        scores=compute_scores(prediction),
        structure=make_structure(compute_scores(prediction)[: len(CLASSES)]),
    )


def build_analysis(cell, suggestions=()):
    """Return the analysis of `cell`. Each of `suggestions` is (iscn, the ids of its products)."""
    for iscn, product_ids in suggestions:
        cell = plant_rearrangement(cell, iscn, [int(entity_id[1:]) - 1 for entity_id in product_ids])
    return uploads.build_analysis(cell)


def upload_cell(client, case, predictions=MALE_LABELS, seed=0, cell=None, suggestions=()):
    """Upload a fabricated cell through a LocalClient, and return its id. Each cell of a case needs its own `seed`."""
    cell = cell or make_bar_cell(predictions, seed)
    with patch.object(uploads, "analyse_upload", return_value=build_analysis(cell, suggestions)):
        return client.upload(case, cell=Source(f"cell {seed}.png", encode_image(cell.image, "png")))


class CellDriver:
    """One client's access to a cell. Indexing by id returns an entity of the current hypothesis."""

    def __init__(self, client, item_id):
        self.client, self.id = client, item_id

    def act(self, type, expected_status=200, **fields):
        response = self.client.act(self.id, {"type": type, **fields})
        assert response.status_code == expected_status, response.json()
        return response.json()

    @property
    def hypothesis(self):
        hypothesis = self.client.get_snapshot(self.id)["hypothesis"]
        assert CellHypothesis(**hypothesis).model_dump(mode="json", exclude_none=True) == hypothesis
        return hypothesis

    def __getitem__(self, entity_id):
        return self.hypothesis["things"][entity_id]

    @property
    def locked_ids(self):
        return {entity_id for entity_id, entity in self.hypothesis["things"].items() if entity["locked"]}

    @property
    def user_created_boxes(self):
        """The boxes of the objects that users created, by id, from top to bottom."""
        entities = {
            entity_id: entity for entity_id, entity in self.hypothesis["things"].items() if len(entity_id) > len("c999")
        }
        boxes = {
            entity_id: [*np.min(entity["outline"], 0), *np.max(entity["outline"], 0)]
            for entity_id, entity in entities.items()
        }
        return dict(sorted(boxes.items(), key=lambda item: item[1][1]))


def seed_cell(instance, cell="make_bar_cell()"):
    """Create a case with one cell on a running `instance`, and return [case id, item id].

    `cell` is a Python expression that is evaluated in this module's namespace and gives a Cell.
    """
    return seed_cells(instance, cell, 1)[0]


def seed_cells(instance, cell, case_count):
    code = f"from tests.support.cells import *\nfor _ in range({case_count}): print(*insert_cell({cell}))"
    return [line.split() for line in instance.run_python(code).splitlines()]


def insert_cell(cell, suggestions=()):
    """Store `cell` in a new case from the current process, and return (case id, item id)."""
    from django.db import transaction

    from structip_web.accounts.models import Clinic
    from structip_web.interaction import jobs
    from structip_web.workflow import cases

    with transaction.atomic(), patch.object(cases, "wake_worker"):  # so that no worker claims the item
        case = cases.create_case(None, Clinic.objects.get(name="Main clinic"), task="karyotype", name="Planted")
        (item,) = cases.add_items(None, case, {"cell": [Source("cell.png", encode_image(cell.image, "png"))]}).items
        jobs.save_proposal(item, build_analysis(cell, suggestions))
    return case.pk, item.pk
