"""Lists the rearrangements of a case, with the chromosomes that are, or would be, their products in each cell."""

from itertools import pairwise
from math import dist
from typing import Literal
from uuid import UUID

import numpy as np
from pydantic import BaseModel, Field

from structip_web.cases.models import Case, Item
from structip_web.interaction.merge_patch import Json
from structip_web.karyotype.classes import CLASSES
from structip_web.karyotype.hypothesis import DISCARDED
from structip_web.karyotype.iscn.bands import get_band_position
from structip_web.karyotype.rearrangements import Product, Rearrangement, parse_rearrangement
from structip_web.karyotype.rearrangements.segments import UNKNOWN
from structip_web.karyotype.solving import build_cell_structure, get_current_findings
from structip_web.karyotype.structure.pooling import PooledRearrangement, pool_cells
from structip_web.tasks.karyotype.reporting.records import get_cell_items

MIN_INFORMATIVE_PROBABILITY = 0.01  # below it, the lengths choose between homologues


class RearrangementCell(BaseModel):
    item: UUID
    name: str
    status: Literal["confirmed", "rejected", "suggested", "candidate"]
    chromosomes: list[str] = Field(description="The ids of the products, in order. Empty if the cell lacks one.")
    probability: float


class CaseRearrangement(BaseModel):
    iscn: str
    labels: list[str] = Field(description="The classes that contribute material.")
    probability: float
    cells: list[RearrangementCell]


def pool_rearrangements(case: Case) -> list[CaseRearrangement]:
    """Return the rearrangements of the included cells of `case`, the most probable first.

    One cell's suggestion is listed by itself unless a pooled rearrangement explains the same chromosomes.
    """
    items = list(get_cell_items(case).filter(status=Item.Status.READY).exclude(use=Item.Use.EXCLUDED).defer(None))
    cells = [build_cell_structure(item.evidence, item.feedback, item.hypothesis) for item in items]
    return [
        CaseRearrangement(
            iscn=pooled.iscn,
            labels=list(pooled.labels),
            probability=round(pooled.probability, 2),
            cells=[_build_cell_row(item, pooled, index) for index, item in enumerate(items)],
        )
        for pooled in pool_cells(cells, include_isolated=True)
    ]


def _build_cell_row(item: Item, pooled: PooledRearrangement, cell_index: int) -> RearrangementCell:
    entities, rearrangement = item.hypothesis["things"], parse_rearrangement(pooled.iscn)
    entity_ids = sorted(entities)
    product_ids = [entity_ids[index] for index in pooled.product_indices[cell_index]]
    records = [entities[key]["rearrangement"] for key in product_ids if "rearrangement" in entities[key]]
    status: Literal["confirmed", "rejected", "suggested", "candidate"]
    if any(record["confirmed"] and record["iscn"] == pooled.iscn for record in records):
        status = "confirmed"
    elif any(not record["confirmed"] for record in records):
        status = "suggested"
    elif rejected_ids := _choose_products(_get_normal_entities(item), rearrangement):
        status, product_ids = "rejected", rejected_ids
    else:
        status = "candidate"
        if records or pooled.cell_probabilities[cell_index] < MIN_INFORMATIVE_PROBABILITY:
            product_ids = _choose_products(entities, rearrangement)
    probability = 0 if status == "rejected" else round(pooled.cell_probabilities[cell_index], 2)
    return RearrangementCell(
        item=item.pk, name=item.name, status=status, chromosomes=product_ids, probability=probability
    )


def _get_normal_entities(item: Item) -> Json:
    """Return the entities that a user called normal. A fusion is then discarded for its parts, so it gets its class."""
    entities = {key: each for key, each in item.hypothesis["things"].items() if "normal" in item.feedback.get(key, ())}
    for key, entity in entities.items():
        if entity["answer"] == DISCARDED:
            scores = get_current_findings(item.evidence, item.feedback)[key]["scores"]
            entities[key] = entity | {"answer": CLASSES[np.argmax(scores[: len(CLASSES)])]}
    return entities


def _choose_products(entities: Json, rearrangement: Rearrangement) -> list[str]:
    """Return the longest homologue for a product that gains length, else the shortest; or [] if one is missing."""
    product_ids: list[str] = []
    for product in rearrangement.products:
        lengths = {
            entity_id: sum(dist(*points) for points in pairwise(entity["axis"]))
            for entity_id, entity in sorted(entities.items())
            if entity["answer"] in (product.label, *product.replaced_labels)
            and entity_id not in product_ids
            and not entity.get("rearrangement", {}).get("confirmed")
        }
        if not lengths:
            return []
        product_ids.append((max if _is_longer_than_normal(product) else min)(lengths, key=lengths.__getitem__))
    return product_ids


def _is_longer_than_normal(product: Product) -> bool:
    if any(segment.label == UNKNOWN for segment in product.segments):
        return True
    length = sum(abs(end - start) for start, end in (segment.get_positions() for segment in product.segments))
    return length > get_band_position(product.label, "qter")
