"""Writes the subclones of a structurally abnormal stemline in ISCN's short form, with "sl" and "sdl"."""

import re
from collections import Counter
from collections.abc import Sequence

from structip_web.karyotype.iscn.parser import parse_iscn
from structip_web.karyotype.iscn.syntax import IscnError


def abbreviate_sidelines(line_texts: Sequence[str]) -> list[str]:
    """Rewrite each of `line_texts` that has every abnormality of the first, relative to its nearest parent."""
    try:
        lines = [parse_iscn(text, strict=False).lines[0] for text in line_texts]
    except IscnError:  # a line beyond the parser's limits must still be reported
        return list(line_texts)
    changes = [[change.text for change in line.changes] for line in lines]
    if not lines or not any(change.chains and not change.suffix for change in lines[0].changes):
        return list(line_texts)
    ploidies = [line.composition and line.composition.ploidy for line in lines]
    related_indices = [
        index
        for index in range(len(lines))
        if ploidies[index] == ploidies[0] and Counter(changes[0]) <= Counter(changes[index])
    ]
    results = list(line_texts)
    for rank, index in enumerate(related_indices[1:], 1):
        parent_index = max(
            (other for other in related_indices[:rank] if Counter(changes[other]) <= Counter(changes[index])),
            key=lambda other: len(changes[other]),
        )
        parent_rank = related_indices.index(parent_index)
        reference = "sl" if not parent_rank else f"sdl{parent_rank}"
        new_changes = changes[index].copy()
        for text in changes[parent_index]:
            new_changes.remove(text)
        results[index] = ",".join([re.split("[,<]", line_texts[index])[0], reference, *new_changes])
    return results
