"""Comparing and settling what two readers conclude besides their answers: the case's texts, and exclusions."""

from collections.abc import Iterator
from dataclasses import dataclass
from uuid import UUID

from structip_web.accounts.models import Role, User
from structip_web.cases.models import Case, Item
from structip_web.errors import ConflictError, InputError
from structip_web.interaction.event_kinds import EventKind
from structip_web.interaction.event_log import case_transaction
from structip_web.workflow.double_reading.adjudication import (
    Difference,
    ReaderAnswer,
    get_decisions,
    get_finished_readings,
    require_independent_user,
)
from structip_web.workflow.helpers import update_fields

# By field of Case: its name, and the description of its empty value.
COMPARED_FIELDS = {
    "iscn": ("the ISCN string", "The automatic string"),
    "acquired_in": ("the constitutional karyotype", "None: a constitutional study"),
    "interpretation": ("the interpretation", "No interpretation"),
}
INCLUDED, EXCLUDED = "included", "excluded"
EXCLUSION_PREFIX = "Excluded: "


@dataclass(frozen=True)
class _Conclusion:
    key: str
    name: str
    answers: list[ReaderAnswer]  # each reader's, then the case's
    item: Item | None = None


def _iterate_conclusions(case: Case) -> Iterator[_Conclusion]:
    if not (finished_readings := get_finished_readings(case)):
        return
    for field_name, (name, empty_text) in COMPARED_FIELDS.items():
        values = [getattr(source, field_name) for source in (*finished_readings, case)]
        yield _Conclusion(field_name, name, [ReaderAnswer(None, value, value or empty_text, True) for value in values])
    all_copies = Item.objects.filter(case__in=finished_readings).defer(*Item.STATE_FIELDS)
    copies = {(item_copy.case_id, item_copy.original_id): item_copy for item_copy in all_copies}
    for item in case.items.filter(trashed=False).defer(*Item.STATE_FIELDS):
        if item_copies := [copies[each.pk, item.pk] for each in finished_readings if (each.pk, item.pk) in copies]:
            answers = [_describe_use(source) for source in (*item_copies, item)]
            yield _Conclusion(f"use:{item.pk}", f"the use of {item}", answers, item)


def _describe_use(item: Item) -> ReaderAnswer:
    if item.trashed or item.use == Item.Use.EXCLUDED:
        return ReaderAnswer(None, EXCLUDED, EXCLUSION_PREFIX + (item.use_reason or "a reader removed it"), True)
    return ReaderAnswer(None, INCLUDED, "Included", True)


def compare_conclusions(case: Case) -> Iterator[Difference]:
    """Yield each conclusion on which the two submitted readings of `case` differ from each other or from it."""
    decisions = get_decisions(case)
    for conclusion in _iterate_conclusions(case):
        if len({each.answer for each in conclusion.answers}) > 1:
            *opinions, present = conclusion.answers
            decision = decisions.get(conclusion.item.pk if conclusion.item else None, {}).get(conclusion.key)
            yield Difference(conclusion.key, conclusion.name, opinions, present, settled=decision == present.answer)


def settle_conclusion(user: User, case_id: UUID, key: str, answer: str) -> None:
    """Give the case `answer`, which must be that of a reader or its own, for the conclusion `key`."""
    with case_transaction(user, case_id, Role.SUPERVISOR) as log:
        require_independent_user(user, log.case)
        if not (conclusions := list(_iterate_conclusions(log.case))):
            raise ConflictError("This case has no finished readings to settle.")
        if not (conclusion := next((each for each in conclusions if each.key == key), None)):
            raise InputError(f"thing={key!r} is not a conclusion of this case's readings.")
        if not (chosen := next((each for each in reversed(conclusion.answers) if each.answer == answer), None)):
            raise InputError(f"answer must be a reader's or the case's current one for {conclusion.name}.")
        if not conclusion.item:
            update_fields(log.case, **{key: answer})
        elif answer == EXCLUDED:
            update_fields(conclusion.item, use=Item.Use.EXCLUDED, use_reason=chosen.text.removeprefix(EXCLUSION_PREFIX))
        elif conclusion.item.use == Item.Use.EXCLUDED:
            update_fields(conclusion.item, use=Item.Use.KARYOTYPED, use_reason="")
        text = f"settled {conclusion.name}" + ("" if key == "interpretation" else f": {chosen.text}")
        log.append(EventKind.SETTLED, text, {"answers": {key: answer}}, item=conclusion.item)
