"""The jobs of a matching item or case. They import the library on first use."""

from collections.abc import Sequence
from typing import Any

from structip_web.accounts.models import User
from structip_web.cases.models import Case, Item
from structip_web.errors import ConflictError
from structip_web.imaging import Source
from structip_web.interaction.actions import get_state
from structip_web.interaction.background.definitions import Download, JobFunction, report_progress
from structip_web.interaction.merge_patch import Json
from structip_web.interaction.protocol import State


def get_state_at(item: Item, revision: int | None) -> State:
    """Return the state of `item`. Raise ConflictError if `revision` is given and is not the current one."""
    if revision not in (None, item.revision):
        raise ConflictError(
            "The pair has changed since the moment on your screen. Only its latest state can be exported."
        )
    return get_state(item)


def format_download_name(item: Item, file: Source, name_prefix: str = "") -> str:
    return f"{item.name[:100]} {name_prefix}{file.name}"


def _build_download(item: Item, file: Source, notes: Sequence[str] = (), name_prefix: str = "") -> Download:
    name = format_download_name(item, file, name_prefix)
    return Download(name, lambda output: file.write_to(output, report_progress), notes)


@JobFunction
def export_pairs(user: User, item: Item, point_format: str, confirmed: bool, revision: int | None = None) -> Download:
    from structip_web.tasks.matching.exports import build_pairs_file

    file = build_pairs_file(get_state_at(item, revision), point_format, confirmed_only=confirmed)
    return _build_download(item, file, name_prefix="confirmed " if confirmed else "")


@JobFunction
def export_warped_image(user: User, item: Item, revision: int | None = None) -> Download:
    from structip_web.tasks.matching.exports import build_warped_file

    return _build_download(item, build_warped_file(get_state_at(item, revision)))


@JobFunction
def export_displacement_field(user: User, item: Item, revision: int | None = None) -> Download:
    from structip_web.tasks.matching.exports import build_displacement_file

    return _build_download(item, build_displacement_file(get_state_at(item, revision)))


@JobFunction
def map_file(
    user: User, item: Item, upload: Source, side: str, revision: int | None = None, **options: Any
) -> Download:
    from structip_web.tasks.matching.exports import build_mapped_file

    file = build_mapped_file(get_state_at(item, revision), upload, side, **options)
    return _build_download(item, file, file.notes)


@JobFunction
def read_points(user: User, item: Item, upload: Source, role: str, unit: str) -> Json:
    from structip_web.tasks.matching.exports import get_image_infos, prepare_import

    return prepare_import(get_image_infos(get_state(item)), upload, role, unit)


@JobFunction
def snap_point(user: User, item: Item, side: str, x: float, y: float) -> Json:
    from structip_web.tasks.matching.exports import snap_to_partner

    partner_x, partner_y = map(float, snap_to_partner(get_state(item), side, (x, y)))
    return {"side": "fixed" if side == "moving" else "moving", "x": partner_x, "y": partner_y}


@JobFunction
def export_case_results(user: User, case: Case, name: str) -> Download:
    from structip_web.tasks.matching.case_results import build_case_export

    return build_case_export(case, name)
