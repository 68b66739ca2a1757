"""Seeds the case of test_report.py. It runs in a process of its own, on the server's database."""

from unittest.mock import patch

from django.db import transaction

from structip_web.cases.models import Case
from structip_web.imaging import Source, encode_image
from structip_web.interaction import jobs
from structip_web.tasks.karyotype import uploads
from structip_web.workflow import cases
from tests.support.cells import MALE_LABELS, insert_cell, make_bar_cell


def seed_case():
    """Return the ids of a new case, and of its two trisomic and two normal cells."""
    first_cell = make_bar_cell((*MALE_LABELS, "21"))
    first_cell.image[0, :2] = 0, 255  # an analysed spread is always stretched to the full range
    case = Case.objects.get(pk=insert_cell(first_cell)[0])
    for seed, extra_labels in enumerate([["21"], [], []], 1):
        cell = make_bar_cell((*MALE_LABELS, *extra_labels), seed)
        with transaction.atomic(), patch.object(cases, "wake_worker"):  # the worker never sees the item waiting
            files = {"cell": [Source(f"{seed}.png", encode_image(cell.image, "png"))]}
            jobs.save_proposal(*cases.add_items(None, case, files).items, uploads.build_analysis(cell))
    return case.pk, *case.items.values_list("pk", flat=True)
