"""The synthetic cases of a new instance."""

from collections.abc import Iterable

from structip_web.accounts.models import Clinic
from structip_web.imaging import Source, encode_image
from structip_web.karyotype.synthetic import NORMAL_MALE, SyntheticSpread, draw_spread
from structip_web.matching.images.synthetic import demo_pair
from structip_web.workflow.cases import add_items, create_case

CELL_COUNT = 3
TRANSLOCATION = "t(3;15)(q21;q22)"


def add_demo_cases(clinic: Clinic) -> None:
    """Create the cases in `clinic`, and queue their analysis as an upload does."""
    moving, fixed, _ = demo_pair()
    pair_uploads = {
        "moving": [Source("photograph.png", encode_image(moving, "png"))],
        "fixed": [Source("mock angiogram.png", encode_image(fixed, "png"))],
    }
    trisomic_spreads = [draw_spread(seed, (*NORMAL_MALE, "21")) for seed in range(CELL_COUNT)]
    # A clone of three cells, and one normal cell.
    leukaemic_spreads = [
        draw_spread(CELL_COUNT + index, crossings=0, rearrangement=rearrangement)
        for index, rearrangement in enumerate([*[TRANSLOCATION] * CELL_COUNT, ""])
    ]
    for task, name, acquired_in, uploads in (
        ("matching", "Demo: two views of a retina", "", pair_uploads),
        ("karyotype", "Demo: trisomy 21", "", _encode_spreads(trisomic_spreads)),
        ("karyotype", f"Demo: a clone with {TRANSLOCATION}", "46,XY", _encode_spreads(leukaemic_spreads)),
    ):
        case = create_case(None, clinic, task=task, name=name, acquired_in=acquired_in, synthetic=True)
        add_items(None, case, uploads)


def _encode_spreads(spreads: Iterable[SyntheticSpread]) -> dict[str, list[Source]]:
    files = [Source(f"spread {number}.png", encode_image(each.image, "png")) for number, each in enumerate(spreads, 1)]
    return {"cell": files}
