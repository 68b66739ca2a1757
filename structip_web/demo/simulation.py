"""Simulates twelve weeks of work.

Events take their times from `timezone.now`, which this module patches for the whole process. Only `structip demo` may
import it.
"""

from collections.abc import Iterator
from datetime import datetime, timedelta
from unittest.mock import patch
from uuid import UUID, uuid4

import numpy as np
from django.db import transaction
from django.utils import timezone

from structip_web.accounts.models import Clinic, User
from structip_web.accounts.signals import send_audit_event
from structip_web.cases.models import Case, Item
from structip_web.demo import samples
from structip_web.demo.team import Team, create_team
from structip_web.interaction import jobs
from structip_web.interaction.actions import apply_action, get_state
from structip_web.interaction.event_kinds import AuditKind, EventKind
from structip_web.interaction.merge_patch import Json
from structip_web.interaction.registry import get_task
from structip_web.karyotype.classes import AUTOSOMES
from structip_web.review.audit import recording
from structip_web.workflow import comments, sharing, signing, worklist
from structip_web.workflow.cases import add_items, create_case
from structip_web.workflow.double_reading import readings

HISTORY_DURATION = timedelta(weeks=12)
MAX_CASE_DURATION = timedelta(days=5)
ANNOTATOR_TIME_FACTORS = (1.0, 1.5, 0.6, 1.2, 0.9)  # the fastest annotator often accepts without checking
INDICATIONS = [
    ("Recurrent miscarriage", ("X", "X")),
    ("Infertility", ("X", "Y")),
    ("Suspected trisomy 21", ("X", "Y", "21")),
]
CELLS_PER_CASE, PAIRS_PER_CASE = 3, 2
# The stages at which the latest cases stop, latest first. The earlier cases are signed.
FINAL_STAGES = ("double read", "in progress", "submitted", "submitted", "amended")
SECONDS_PER_HOUR = 3600


class DemoSimulation:
    def __init__(self) -> None:
        self.rng = np.random.default_rng(0)
        self.today = timezone.now()
        self.now = self.today - HISTORY_DURATION
        self.true_answers: dict[UUID, dict[str, str]] = {}

    def read_clock(self) -> datetime:
        """Return the simulated time. Each call advances it, so that timestamps are distinct."""
        self.now += timedelta(milliseconds=1)
        return self.now

    def advance_clock(self, seconds: float) -> None:
        """Advance the simulated time by `seconds`, times a random factor from 0.5 to 1.5."""
        self.now += timedelta(seconds=seconds * self.rng.uniform(0.5, 1.5))

    def simulate_cases(self, case_count: int) -> Iterator[Case]:
        """Create the team, then simulate `case_count` cases and yield each one."""
        with patch.object(timezone, "now", self.read_clock):
            team = create_team()
            for number in range(1, case_count + 1):
                start = (
                    self.today
                    - MAX_CASE_DURATION
                    - (HISTORY_DURATION - MAX_CASE_DURATION - timedelta(2)) * (case_count - number) / case_count
                )
                self.now = start.replace(hour=8, minute=int(self.rng.integers(60)))
                yield self.simulate_case(team, number, case_count - number)

    def simulate_case(self, team: Team, number: int, remaining_count: int) -> Case:
        final_stage = FINAL_STAGES[remaining_count] if remaining_count < len(FINAL_STAGES) else "signed"
        annotator_index = 0 if final_stage == "double read" else number % len(ANNOTATOR_TIME_FACTORS)
        (annotator, clinic) = team.annotators[annotator_index]
        time_factor = ANNOTATOR_TIME_FACTORS[annotator_index]
        supervisor = team.supervisors[number % 2]
        self.simulate_sign_in(annotator)
        case = self.create_sample_case(
            annotator, clinic, number, is_matching=remaining_count % 3 == 2, with_images=remaining_count < 6
        )
        priority = int(self.rng.choice(3, p=[0.7, 0.2, 0.1]))
        worklist.triage_case(supervisor, case.pk, assignee=annotator, priority=priority)
        self.advance_clock(2 * SECONDS_PER_HOUR)
        if final_stage == "double read":
            readers = [user for user, _ in team.annotators[:2]]
            for reading, reader, is_hasty in zip(
                readings.start_double_reading(supervisor, case.pk, readers), readers, (False, True), strict=True
            ):
                self.simulate_annotation(reader, reading, time_factor, is_hasty=is_hasty)
                signing.submit_case(reader, reading.pk)
            return case
        self.simulate_annotation(
            annotator,
            case,
            time_factor,
            is_hasty=self.rng.random() < (0.6 if time_factor == min(ANNOTATOR_TIME_FACTORS) else 0.1),
        )
        if final_stage == "in progress":
            return case
        signing.submit_case(annotator, case.pk)
        if final_stage == "submitted":
            sharing.share_case(
                supervisor, case.pk, next(other_clinic for other_clinic in team.clinics if other_clinic != clinic)
            )
            return case
        while not self.simulate_review(supervisor, case):
            self.advance_clock(12 * SECONDS_PER_HOUR)
            self.simulate_annotation(annotator, case, time_factor)
            signing.submit_case(annotator, case.pk)
        if final_stage == "amended":
            self.advance_clock(2 * SECONDS_PER_HOUR)
            signing.amend_case(supervisor, case.pk, "The indication was incomplete.")
        return case

    def simulate_sign_in(self, user: User) -> None:
        if self.rng.random() < 0.1:
            send_audit_event(AuditKind.SIGN_IN_FAILED, user, "gave a wrong password")
            self.advance_clock(10)
        send_audit_event(AuditKind.SIGN_IN, user, "signed in")
        self.advance_clock(60)

    def create_sample_case(
        self, user: User, clinic: Clinic, number: int, *, is_matching: bool, with_images: bool
    ) -> Case:
        if is_matching:
            details = {"task": "matching", "specimen": "Retina" if with_images else "Point sets"}
            case_samples = [
                samples.build_pair_sample(sample_number, self.rng, with_images=with_images)
                for sample_number in range(1, PAIRS_PER_CASE + 1)
            ]
        else:
            indication, extra_labels = INDICATIONS[self.rng.integers(len(INDICATIONS))]
            details = {"task": "karyotype", "specimen": "Blood", "indication": indication}
            case_samples = [
                samples.build_cell_sample(sample_number, (*AUTOSOMES, *AUTOSOMES, *extra_labels), self.rng)
                for sample_number in range(1, CELLS_PER_CASE + 1)
            ]
        case = create_case(user, clinic, name=f"DEMO-{number:03}", synthetic=True, **details)
        for sample in case_samples:
            with transaction.atomic():  # so that a running worker never sees it waiting
                (item,) = add_items(user, case, sample.uploads).items
                jobs.save_proposal(item, sample.analysis)
            self.true_answers[item.pk] = sample.true_answers
        return case

    def find_mistakes(self, item: Item) -> list[tuple[str, str]]:
        """Return (entity id, true answer) for each wrong answer in `item`, the least confident first."""
        entities, true_answers = item.hypothesis["things"], self.true_answers[item.original_id or item.pk]
        mistakes = [
            (entity_id, answer) for entity_id, answer in true_answers.items() if entities[entity_id]["answer"] != answer
        ]
        return sorted(mistakes, key=lambda mistake: entities[mistake[0]]["confidence"])

    def simulate_annotation(self, user: User, case: Case, time_factor: float, *, is_hasty: bool = False) -> None:
        recording.record_view(user, case_id=case.pk, clinic_id=case.clinic_id)
        for item in case.items.all():
            while action := self.choose_action(item, is_hasty=is_hasty):
                self.advance_clock(5 if is_hasty else time_factor * (45 if action["type"] == EventKind.ACCEPT else 15))
                apply_action(user, item.pk, uuid4(), item.revision, action)
                if action["type"] != EventKind.ACCEPT and self.rng.random() < 0.05:  # occasionally undo the correction
                    self.advance_clock(4)
                    apply_action(user, item.pk, uuid4(), item.revision + 1, {"type": EventKind.UNDO})
                item.refresh_from_db()

    def choose_action(self, item: Item, *, is_hasty: bool) -> Json | None:
        entities = item.hypothesis["things"]
        is_aligned = "transform" in item.hypothesis or item.case.task != "matching"
        unlocked_answers = [
            (entity_id, entity["answer"]) for entity_id, entity in entities.items() if not entity["locked"]
        ]
        doubtful_answers = [
            (entity_id, answer)
            for entity_id, answer in unlocked_answers
            if entities[entity_id].get("doubtful") or not is_aligned
        ]
        if (pending_answers := self.find_mistakes(item) + doubtful_answers) and not (is_hasty and is_aligned):
            return get_task(item.case.task).build_assignment_action(get_state(item), *pending_answers[0])
        if not item.hypothesis["summary"]["accepted"]:
            return {
                "type": EventKind.ACCEPT,
                "seen": {entity_id: entity["answer"] for entity_id, entity in entities.items()},
            }
        return None

    def simulate_review(self, supervisor: User, case: Case) -> bool:
        """Sign the case, or return it with a comment on each item that has a mistake. Return whether it was signed."""
        self.advance_clock(16 * SECONDS_PER_HOUR)
        self.simulate_sign_in(supervisor)
        recording.record_view(supervisor, case_id=case.pk, clinic_id=case.clinic_id)
        self.advance_clock(10 if self.rng.random() < 0.1 else 300)
        wrong_entity_ids = {item: mistakes[0][0] for item in case.items.all() if (mistakes := self.find_mistakes(item))}
        for item, entity_id in wrong_entity_ids.items():
            comments.add_comment(supervisor, item.pk, "Please look at this one again.", entity_id)
        if wrong_entity_ids:
            signing.return_case(supervisor, case.pk, "Some answers look wrong: see the comments.")
        else:
            signing.sign_case(supervisor, case.pk, Case.objects.get(pk=case.pk).revision)
        return not wrong_entity_ids
