import io
import zipfile
from functools import cache

import cv2
import numpy as np
import pytest

from structip_web.errors import InputError
from structip_web.imaging import Source, encode_image, read_image
from structip_web.karyotype.cell import Cell
from structip_web.karyotype.evidence import MAX_PICTURE_BYTES
from structip_web.tasks.karyotype import uploads
from tests.support.cells import make_bar_cell


@cache
def encode_spread(seed):
    return encode_image(make_bar_cell(seed=seed).image, "png")


def make_spread_files(prefix, count):
    return {f"{prefix}{seed}.png": encode_spread(seed) for seed in range(count)}


def make_cutout_files(prefix, seed=0):
    image = make_bar_cell(seed=seed).image
    return {
        f"{prefix}{index}.png": encode_image(image[:100, 40 * index : 40 * index + 40], "png") for index in range(10)
    }


def build_zip(members):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        for name, data in members.items():
            archive.writestr(name, data)
    return buffer.getvalue()


def summarize_grouping(files):
    """Return the file count of each cell by name, and the error messages."""
    results = list(uploads.group_uploads([Source(*file) for file in files.items()]))
    errors = [str(result) for result in results if isinstance(result, InputError)]
    return {result.name: len(result.files["cell"]) for result in results if not isinstance(result, InputError)}, errors


@pytest.mark.parametrize("count", [2, 46])
@pytest.mark.parametrize("is_zipped", [False, True])
def test_spreads_are_not_grouped_as_cutouts(count, is_zipped):
    files = make_spread_files("slide/", count)
    cells, errors = summarize_grouping({"case.zip": build_zip(files)} if is_zipped else files)
    assert (list(cells.values()), errors) == ([1] * count, [])


def test_subdirectories_and_nested_zips_are_grouped_separately():
    members = make_spread_files("case/spreads/", 2) | make_cutout_files("case/a/") | make_cutout_files("case/b/", 1)
    members |= {
        "case/c.zip": build_zip(make_cutout_files("", 2)),
        "__MACOSX/case/a/._0.png": b"x",
        "case/a/Thumbs.db": b"x",
    }
    cells, errors = summarize_grouping({"all.zip": build_zip(members)})
    assert (sorted(cells.values()), errors) == ([1, 1, 10, 10, 10], [])


def test_unzipped_cutouts_are_named_by_common_prefix():
    assert summarize_grouping(make_cutout_files("cell 7 - ")) == ({"cell 7": 10}, [])


def test_invalid_files_are_reported_and_skipped():
    invalid_files = {
        "empty.png": b"",
        "cut.png": encode_spread(5)[:900],
        "torn.zip": build_zip(make_spread_files("", 1))[:-30],
    }
    cells, errors = summarize_grouping(make_spread_files("", 2) | invalid_files)
    assert list(cells) == ["0.png", "1.png"]
    assert [sum(name in error for error in errors) for name in invalid_files] == [1, 1, 1]


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "is empty"),
        (encode_image(np.full((40, 40), 245, np.uint8), "png"), "no chromosome"),
        (None, "whole spread"),
    ],
    ids=["corrupt", "blank", "spread"],
)
def test_unusable_image_among_cutouts_is_left_out_and_counted_in_cell_name(data, cause):
    members = make_cutout_files("") | {"3.png": encode_spread(0) if data is None else data}
    cells, (error,) = summarize_grouping({"cell.zip": build_zip(members)})
    assert cells == {"cell.zip (1 image left out)": 9}
    assert all(phrase in error for phrase in ("3.png", cause, "lack a chromosome"))


def test_spreads_with_a_large_dark_nucleus_are_not_cutouts():
    files = {}
    for seed in range(2):
        image = np.pad(245 - (245 - make_bar_cell(seed=seed).image.clip(max=245)) // 5, ((0, 0), (0, 500)), "maximum")
        files[f"{seed}.png"] = encode_image(cv2.circle(image, (650, 250), 220, 0, -1), "png")
    assert summarize_grouping(files) == ({"0.png": 1, "1.png": 1}, [])


def test_pale_cutout_with_many_dark_bands_is_a_cutout():
    image = np.full((240, 40), 250, np.uint8)
    image[10:230, 10:30] = np.resize([40] * 10 + [205] * 10, 220)[:, None]
    files = make_cutout_files("cell ") | {"cell 3.png": encode_image(image, "png")}
    assert summarize_grouping(files) == ({"cell": 10}, [])


def test_equal_names_in_different_zips_become_distinct():
    files = {"a.zip": build_zip(make_spread_files("", 2)), "b.zip": build_zip({"0.png": encode_spread(2)})}
    assert list(summarize_grouping(files)[0]) == ["a.zip/0.png", "1.png", "b.zip/0.png"]


def test_kind_option_overrides_detection(get_client):
    client, cutouts = get_client("annotator"), [Source(*file) for file in make_cutout_files("").items()]
    items = client.send_files(client.create_case(), {"options": '{"kind": "spread"}'}, cell=cutouts[:2]).json()["items"]
    assert [item["name"] for item in items] == ["0.png", "1.png"]
    (item,) = client.send_files(client.create_case(), {"options": '{"kind": "cutouts"}'}, cell=cutouts[0]).json()[
        "items"
    ]
    hypothesis = client.get_snapshot(item["id"])["hypothesis"]
    assert (hypothesis["kind"], len(hypothesis["things"])) == ("cutouts", 1)


def test_text_file_among_cutouts_is_skipped():
    cells, (error,) = summarize_grouping({"cell.zip": build_zip(make_cutout_files("") | {"notes.txt": b"slide 3"})})
    assert (cells, "notes.txt" in error) == ({"cell.zip": 10}, True)


def test_cutouts_form_one_cell_and_renamed_copies_are_duplicates(get_client):
    client = get_client("annotator")
    case = client.create_case()
    item = client.upload(case, cell=Source("cell.zip", build_zip(make_cutout_files(""))))
    hypothesis = client.get_snapshot(item)["hypothesis"]
    assert (hypothesis["kind"], hypothesis["banding"]) == ("cutouts", "G")
    assert {entity["name"] for entity in hypothesis["things"].values()} == make_cutout_files("").keys()
    duplicate_result = client.send_files(
        case, cell=[Source(*file) for file in make_cutout_files("renamed ").items()]
    ).json()
    assert (duplicate_result["items"], "already in this case" in duplicate_result["problems"][0]) == ([], True)


def test_banding_option_applies_and_blank_image_has_no_chromosomes(get_client):
    client = get_client("annotator")
    blank = Source("blank.png", encode_image(np.full((300, 300), 240, np.uint8), "png"))
    (item,) = client.send_files(client.create_case(), {"options": '{"banding": "Q"}'}, cell=blank).json()["items"]
    hypothesis = client.get_snapshot(item["id"])["hypothesis"]
    assert (hypothesis["banding"], hypothesis["summary"]["headline"]) == ("Q", "none found")


@pytest.mark.slow
def test_picture_of_large_noisy_spread_fits_size_limit():
    image = np.random.default_rng(0).normal(220, 12, (2000, 2600)).clip(0, 255).astype(np.uint8)
    analysis = uploads.build_analysis(Cell(image, "G", "planted", ()))
    (picture,) = analysis.pictures
    assert len(picture.data) <= MAX_PICTURE_BYTES
    assert read_image(picture).shape[1] >= 1000
    assert analysis.evidence["image"]["size"] == [2600, 2000]
