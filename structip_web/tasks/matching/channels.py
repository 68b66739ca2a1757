"""The channel that each side of a pair is matched on and displayed in. The feedback stores it as an index by side."""

from structip_web.errors import InputError
from structip_web.interaction.merge_patch import Json
from structip_web.matching.io.channels import find_channel_index, format_channel_note
from structip_web.tasks.matching.state import SIDE_BY_ID_PREFIX, PointSetState


def select_channel(point_sets: PointSetState, side: str, channel: str | int) -> tuple[int, str]:
    """Return the index and the label of `channel`, a name or a number from 1, on `side`."""
    description = point_sets.evidence[side]
    if "channels" not in description:
        raise InputError(f"{description['name']} is not a multichannel image.")
    index = find_channel_index(description["channels"], channel, description["name"])
    return index, description["channels"][index]


def describe_channels(point_sets: PointSetState) -> tuple[dict[str, Json], list[str]]:
    """Return each side's evidence, with the current channel in its `image`, and notes that name those channels."""
    sides, notes = {}, []
    for side, index in zip(SIDE_BY_ID_PREFIX.values(), point_sets.channel_indices, strict=True):
        sides[side] = description = point_sets.evidence[side]
        if index is not None and "channels" in description:
            sides[side] = description | {"image": description["image"] | {"channel": index}}
            notes.append(format_channel_note(description["name"], description["channels"], index))
    return sides, notes
