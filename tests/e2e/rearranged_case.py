"""Seeds the cases of test_rearrangements.py. It runs in a process of its own, on the server's database."""

from dataclasses import replace
from unittest.mock import patch

import numpy as np
from django.db import transaction

from structip_web.cases.models import Case
from structip_web.imaging import Source, encode_image
from structip_web.interaction import jobs
from structip_web.karyotype.geometry.shapes import AXIS_POINT_COUNT
from structip_web.karyotype.structure.kinds import Kind
from structip_web.workflow import cases
from tests.support.cells import MALE_LABELS, build_analysis, insert_cell, make_bar_cell
from tests.support.structure import plant_evidence, plant_rearrangement


def insert_case(cells):
    """Store `cells` in a new case, and return the ids of the case and of each cell."""
    case = Case.objects.get(pk=insert_cell(cells[0])[0])
    for index, cell in enumerate(cells[1:], 1):
        with transaction.atomic(), patch.object(cases, "wake_worker"):  # so that no worker claims the item
            files = {"cell": [Source(f"{index}.png", encode_image(cell.image, "png"))]}
            jobs.save_proposal(*cases.add_items(None, case, files).items, build_analysis(cell))
    return case.pk, *case.items.values_list("pk", flat=True)


def seed_case(cell_count):
    """Return the ids of a new case, and of its `cell_count` normal cells."""
    return insert_case([make_bar_cell(seed=seed) for seed in range(cell_count)])


def make_suggested_cells(iscn, product_ids):
    indices = [int(entity_id[1:]) - 1 for entity_id in product_ids]
    return [plant_rearrangement(make_bar_cell(seed=seed), iscn, indices) for seed in range(2)]


def make_insertion_and_ring_cell():
    """Return a cell with a suggested ins(9;5) in c17 and c9, a suggested ring in c47, and a warning on marker c48."""
    cell = make_bar_cell([*MALE_LABELS, "mar", "mar"])
    cell = plant_evidence(cell, 16, Kind.INSERTION, ["9q22", "5q14", "5q31"])
    cell = plant_evidence(cell, 8, Kind.DELETION, ["5q14", "5q31"])
    return plant_evidence(plant_evidence(cell, 46, Kind.RING), 47, Kind.MARKER)


def make_warned_cell():
    """Return a cell in which c1 has a structure warning, and c3 an outline warning."""
    cell = plant_rearrangement(make_bar_cell(), "del(1)(q23q32)", [0], log_ratio=4)
    findings = list(cell.findings)
    structure = findings[2].structure.model_copy(update={"artefact_probability": 0.99})
    findings[2] = findings[2].model_copy(update={"structure": structure})
    return replace(cell, findings=tuple(findings))


def make_unchecked_cell():
    """Return a cell as the first release stored it: with full axes, and without structure evidence."""
    cell = make_bar_cell(seed=1)
    findings = (
        finding.model_copy(update={"structure": None, "axis": np.linspace(*finding.axis, AXIS_POINT_COUNT).tolist()})
        for finding in cell.findings
    )
    return replace(cell, findings=tuple(findings))
