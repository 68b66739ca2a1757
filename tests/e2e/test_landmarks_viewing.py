"""Viewing a pair, and importing and exporting files."""

import json

import numpy as np
import pytest
from playwright.sync_api import expect
from scipy.ndimage import map_coordinates

from structip_web.imaging import Source, read_image
from structip_web.matching.formats import FORMATS, read_points, write_points
from tests.e2e.checks import assert_accessible
from tests.e2e.landmarks import PairPage, to_file_payload
from tests.support.pairs import (
    PairDriver,
    make_image_file,
    make_point_file,
    make_reversed_point_files,
    make_texture,
    make_warped_pairs_file,
)


@pytest.fixture(scope="module")
def client(server):
    return server.create_client("annotator")


@pytest.fixture
def warped_pair(client):
    """A pair whose fixed image is uniform, so that any other pixel in the overlay comes from the moving image."""
    flat = np.full((320, 400), 40, np.uint8)
    return PairDriver(
        client,
        moving=make_image_file("a.png", make_texture()),
        fixed=make_image_file("b.png", flat),
        pairs=make_warped_pairs_file(),
    )


def test_overlay_matches_exported_image(warped_pair, open_as):
    page = open_as("annotator", warped_pair.path)
    workspace = PairPage(page)
    workspace.press_keys("o", "h")
    for kind in ("warp", "projective", "affine"):
        warped_pair.act("configure", kind=kind)
        workspace.wait_for_action()
        workspace.press_keys("Shift+E")
        page.get_by_label("What").select_option("warped")
        warped = read_image(workspace.download_file("Save").path())
        positions = np.mgrid[80:320:3, 80:240:3].reshape(2, -1)
        matrix, displayed = (
            workspace.get_view_matrix("fixed"),
            workspace.read_canvas("[data-side=fixed] .pair-warped")[..., 0] * 1.0,
        )
        mean_errors = []
        for shift in [(0, 0), (0.5, 0), (-0.5, 0), (0, 0.5), (0, -0.5)]:
            x, y = matrix @ np.vstack([(positions.T + shift).T, np.ones(positions.shape[1])]) - 0.5
            mean_errors.append(
                np.abs(map_coordinates(displayed, [y, x], order=1) - warped[positions[1], positions[0]]).mean()
            )
        assert mean_errors[0] < min(2.5, *mean_errors[1:]), kind

    def measure_coverage():
        """Return the fractions of the left and right halves of the pane's centre that show the moving image."""
        return [
            (np.abs(half - 40) > 3).mean() for half in np.hsplit(workspace.capture_pane("fixed")[120:408, 282:622], 2)
        ]

    assert measure_coverage() == pytest.approx([1, 1], abs=0.1)
    workspace.press_keys("b")
    assert measure_coverage() == pytest.approx([0.5, 0.5], abs=0.15)
    workspace.press_keys("b")
    assert measure_coverage() == pytest.approx([1, 0], abs=0.1)
    workspace.drag("fixed", workspace.get_view_centre("fixed"), (20, 160))
    assert measure_coverage() == pytest.approx([0, 0], abs=0.01)
    workspace.press_keys("d")
    assert min(measure_coverage()) > 0.03
    assert_accessible(page)


def test_magnifier_and_contrast(warped_pair, open_as):
    workspace = PairPage(open_as("annotator", warped_pair.path))
    workspace.press_keys("h")
    workspace.page.mouse.move(*workspace.to_screen_point("moving", (120, 120)))
    enlarged = workspace.read_canvas("[data-side=moving] .pair-loupe .pair-picture")[..., 0]
    assert enlarged[52:76, 52:76].mean() == pytest.approx(make_texture()[117:124, 117:124].mean(), abs=5)
    workspace.press_keys("z")
    expect(workspace.page.locator(".pair-loupe:visible")).to_have_count(0)

    initial_pixels = workspace.capture_pane("moving")[150:380]
    workspace.press_keys("v")
    assert workspace.capture_pane("moving")[150:380].std() > 1.1 * initial_pixels.std()
    workspace.press_keys("Shift+V", "c")
    workspace.page.get_by_role("group", name="Moving").get_by_label("Invert").check()
    assert np.median(workspace.capture_pane("moving")[150:380] + initial_pixels) == pytest.approx(255, abs=2)
    assert_accessible(workspace.page)


def test_linked_panes_and_rotation(client, open_as):
    pair = PairDriver(client, **make_reversed_point_files())
    workspace = PairPage(open_as("annotator", pair.path))
    assert workspace.read_canvas(".pair-links").any()
    workspace.press_keys("h")
    assert not workspace.read_canvas(".pair-links").any()

    workspace.page.mouse.move(*workspace.to_screen_point("moving", (100, 100)))
    scale = workspace.get_view_matrix("moving")[0, 0]
    left = workspace.get_view_centre("moving") - (200 / (1.4 * scale), 0)
    workspace.press_keys("+", "Shift+ArrowLeft")
    assert workspace.get_view_centre("moving") == pytest.approx(left, abs=1)
    assert workspace.get_view_matrix("moving")[0, 0] == pytest.approx(1.4 * scale)
    assert workspace.get_view_centre("fixed") == pytest.approx(
        pair.transform([workspace.get_view_centre("moving")])[0], abs=0.1
    )

    workspace.press_keys("r")
    assert workspace.get_view_matrix("moving") == pytest.approx(
        workspace.get_view_matrix("fixed") @ pair.transform.matrix, abs=0.1
    )
    workspace.press_keys("f")
    workspace.click_point("moving", pair["m7"]["at"])
    expect(workspace.question).to_contain_text("Point 7 → 6")

    fixed = workspace.get_view_matrix("fixed")
    workspace.press_keys("l", "+")
    assert workspace.get_view_matrix("fixed") == pytest.approx(fixed)


def test_import_export_and_map_points(client, open_as):
    pair = PairDriver(client, **make_reversed_point_files())
    page = open_as("annotator", pair.path)
    workspace = PairPage(page)

    workspace.press_keys("i")
    page.get_by_label("Point file").set_input_files(to_file_payload(Source("stack.csv", b"x,y,z\n1,2,3\n4,5,6\n")))
    workspace.get_button("Import").click()
    expect(page.get_by_role("alert")).to_contain_text("3D")
    (file,) = write_points("bigwarp", [[9, 9]], pair.transform([[9, 9]]), ["<b>tip</b>"])
    page.get_by_label("Point file").set_input_files(to_file_payload(file))
    workspace.get_button("Import").click()
    workspace.wait_for_action()
    expect(page.locator("tbody")).to_contain_text("<b>tip</b>")

    pair.act("delete", points=["f1"])
    workspace.wait_for_action()
    workspace.get_button("Export").click()
    expect(page.get_by_role("dialog")).to_contain_text("leaves out 1 moving point with no partner")
    options = page.get_by_label("Format").locator("option")
    offered_formats = options.evaluate_all("all => all.map((option) => [option.value, option.text])")
    assert dict(offered_formats) == {name: format.label for name, format in FORMATS.items()}
    assert_accessible(page)
    page.get_by_label("Format").select_option("qgis")
    page.get_by_label("Only the pairs").check()
    download = workspace.download_file("Save")
    assert download.suggested_filename == "moving to fixed confirmed pairs.points"
    assert read_points(download.path()).points.tolist() == [[9, 9]]

    workspace.press_keys("Shift+E")
    page.get_by_label("What").select_option("transform")
    assert "conventions" in json.loads(workspace.download_file("Save").path().read_text())

    workspace.press_keys("Shift+M")
    page.get_by_label("File", exact=True).set_input_files(to_file_payload(make_point_file("cells.csv", [[300, 200]])))
    page.get_by_label("Direction").select_option("fixed")
    mapped = read_points(workspace.download_file("Map and save").path()).points
    assert mapped == pytest.approx(pair.transform.inverse([[300, 200]]), abs=1e-3)
