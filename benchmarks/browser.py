"""Waiting times in Chromium, from a gesture to its saved result on screen. Without SPREADS the inputs are synthetic."""

import statistics
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from time import perf_counter
from typing import Any

import click
import numpy as np
from playwright.sync_api import Page, sync_playwright

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))

from structip_web.imaging import Source, encode_image, read_sources
from structip_web.karyotype.synthetic import draw_spread
from structip_web.matching.images.synthetic import demo_pair
from tests.support.instance import Instance
from tests.support.pairs import make_reversed_point_files
from tests.support.services import BROWSERS, find_program

SLOW_NETWORK = {"offline": False, "latency": 300, "downloadThroughput": 125_000, "uploadThroughput": 125_000}
TILE, PANE = ".cell-tile canvas", ".pair-pane[data-side=fixed][aria-busy=false]"
LEFT, RIGHT, UP, DOWN = (f"Shift+Arrow{direction} " for direction in ("Left", "Right", "Up", "Down"))

# The page times itself, to the end of the first frame that holds the selector, so the driver's delays are left out.
TIMER_SCRIPT = """
window.timeUntilRendered = async (selector, since) => {
  await new Promise((resolve) => {
    const checkSelector = () => document.querySelector(selector) && (observer.disconnect(), resolve());
    const observer = new MutationObserver(checkSelector);
    observer.observe(document, { subtree: true, childList: true, attributes: true });
    checkSelector();
    setTimeout(resolve, 30_000);
  });
  const alert = document.querySelector("[role=alert]")?.innerText;
  if (!document.querySelector(selector)) throw new Error(`No ${selector}: ${alert}`);
  await new Promise((resolve) => requestAnimationFrame(() => setTimeout(resolve)));
  return performance.now() - since;
};
window.timeAfterKey = (selector) => new Promise((resolve) => addEventListener("keydown", function start(event) {
  if (["Shift", "Control"].includes(event.key)) return;
  removeEventListener("keydown", start, true);
  resolve(timeUntilRendered(selector, event.timeStamp));
}, true));
"""
ZOOM_SCRIPT = """async (pane) => {
  const { x, y, width, height } = pane.getBoundingClientRect(), start = performance.now();
  for (let frame = 0; frame < 40; frame++) {
    const deltaY = frame < 20 ? -20 : 20;
    pane.dispatchEvent(new WheelEvent("wheel", { deltaY, clientX: x + width / 2, clientY: y + height / 2 }));
    await new Promise(requestAnimationFrame);
  }
  return (performance.now() - start) / 40;
}"""


def print_median(name: str, measure: Callable[[], float], repeats: int = 1, unit: str = "ms") -> None:
    click.echo(f"{name:<58}{statistics.median(measure() for _ in range(repeats)):7.0f} {unit}")


def time_call(function: Callable[[], object]) -> float:
    start = perf_counter()
    function()
    return 1000 * (perf_counter() - start)


def time_navigation(page: Page, path: str, selector: str) -> float:
    page.goto(path, wait_until="commit")
    return float(page.evaluate("selector => timeUntilRendered(selector, 0)", selector))


def time_keys(page: Page, keys: str, selector: str = "body") -> float:
    """Return the milliseconds from the last of `keys` until `selector` is rendered."""
    *leading_keys, last_key = keys.split()
    for key in leading_keys:
        page.keyboard.press(key)
    page.wait_for_timeout(150)  # lets the previous step finish rendering
    page.evaluate("selector => void (window.pendingTime = timeAfterKey(selector))", selector)
    page.keyboard.press(last_key)
    return float(page.evaluate("pendingTime"))


def time_action(page: Page, keys: str) -> float:
    revision = int(page.locator(".item").get_attribute("data-revision") or 0)
    return time_keys(page, keys, f".item[data-revision='{revision + 1}']")


def time_download(page: Page, keys: str) -> float:
    """Return the milliseconds until a download ends. Only the driver can observe that, so its delay is included."""
    *leading_keys, last_key = keys.split()
    for key in leading_keys:
        time_keys(page, key, "[role=menu], [role=dialog]")
    start = perf_counter()
    with page.expect_download() as download:
        page.keyboard.press(last_key)
    download.value.path()
    return 1000 * (perf_counter() - start)


def benchmark_outline_tools(page: Page, chromosomes: dict[str, Any]) -> None:
    """Time each tool on the most upright chromosome. Every stroke passes its centromere, where the crosshair starts."""
    ranked_ids = sorted(chromosomes, key=lambda key: np.ptp(chromosomes[key]["axis"], axis=0) @ (1, -1))
    upright, other = (page.locator(f".cell-tile[data-id='{key}']") for key in ranked_ids[:2])
    along = f"{UP * 2} Space {DOWN * 5} Enter"

    def select_chromosome() -> None:
        upright.blur()  # Escape leaves it focused, but not selected
        upright.focus()

    def time_tool(keys: str) -> float:
        select_chromosome()
        duration_ms = time_action(page, keys)
        time_action(page, "Escape Escape Control+z")
        return duration_ms

    def time_join() -> float:
        select_chromosome()
        page.keyboard.press("j")
        other.focus()
        return time_action(page, "Enter")

    tools = {
        "Split": f"k {LEFT * 2} Space {RIGHT * 4} Enter",
        "Redraw": f"Shift+D {along}",
        "Paint": f"q Space {RIGHT} Enter",
        "Erase": f"Shift+Q Space {RIGHT} Enter",
        "Add": f"d {along}",
        "Separate": f"p Space {DOWN * 2} Enter",
        "Discard": "Delete",
    }
    for name, keys in tools.items():
        print_median(name, partial(time_tool, keys), 3 if name == "Split" else 1)
    print_median("Join", time_join)


def benchmark_karyotyping(page: Page, case: str, item: str, chromosomes: dict[str, Any]) -> None:
    print_median("Open a cell", partial(time_navigation, page, f"/cases/{case}/items/{item}", TILE), 3)
    print_median("Select a chromosome", partial(time_keys, page, "ArrowRight"), 5)
    edits = {"Relabel": "a", "Turn over": "f", "Straighten": "t", "Contrast": ".", "Straighten all": "Shift+T"}
    for name, keys in {**edits, "Move the centromere": DOWN, "Add an arrow": "v", "Undo": "Control+z"}.items():
        print_median(name, partial(time_action, page, keys), 3)
    benchmark_outline_tools(page, chromosomes)
    print_median("Export the karyogram as PNG", partial(time_download, page, "Shift+K"))
    print_median("Open a replay", partial(time_navigation, page, f"/cases/{case}/replay/{item}", TILE), 3)
    print_median("Step in a replay", partial(time_keys, page, "."), 5)
    print_median("Open the report", partial(time_navigation, page, f"/cases/{case}/report", ".report-grid"))
    print_median("Export the PDF", partial(time_download, page, "p"))
    for row, name in enumerate(("all karyograms", "counts", "chromosomes", "JSON", "COCO")):
        print_median(f"Export {name}", partial(time_download, page, f"e Home {'ArrowDown ' * row} Enter"))


def benchmark_slow_network(page: Page, path: str, next_cell_name: str) -> None:
    session, sizes = page.context.new_cdp_session(page), []
    session.send("Network.enable")
    session.on("Network.loadingFinished", lambda event: sizes.append(event["encodedDataLength"]))
    session.send("Network.emulateNetworkConditions", SLOW_NETWORK)
    for cached in ("app", "nothing"):
        sizes.clear()
        print_median(f"300 ms, 1 Mbit/s: open a cell, {cached} cached", partial(time_navigation, page, path, TILE))
        print_median("  transferred", lambda: sum(sizes) / 1000, unit="kB")
        session.send("Network.clearBrowserCache")
    page.wait_for_timeout(4000)
    print_median(
        "300 ms, 1 Mbit/s: next cell, prefetched",
        partial(time_keys, page, "]", f"[aria-label='{next_cell_name}'] {TILE}"),
    )
    print_median(
        "300 ms, 1 Mbit/s: a move is shown", partial(time_keys, page, "ArrowRight m", ".cell-tile[data-answer=mar]")
    )
    page.close()


def benchmark_matching(page: Page, size: str, case: str, item: str) -> None:
    print_median(f"Open a pair, {size}", partial(time_navigation, page, f"/cases/{case}/items/{item}", PANE), 3)
    zoom = partial(page.locator(f"{PANE} .pair-marks").evaluate, ZOOM_SCRIPT)
    print_median(f"A frame while zooming, {size}", zoom)
    print_median(f"Overlay, {size}", partial(time_keys, page, "o"))
    print_median(f"A frame while zooming the overlay, {size}", zoom)
    page.keyboard.press("o")
    edits = {"Right": "j y", "Wrong": "f j n", "Delete a pair": "Escape j Shift+Delete", "Nudge": "j ArrowLeft"}
    edits |= {"Add a pair": "Escape a Space Enter"} if "images" in size else {"Set a partner": "j s 1"}
    for name, keys in {**edits, "Answer in the guide": "Escape g x"}.items():
        print_median(f"{name}, {size}", partial(time_action, page, keys))
    print_median(f"Export the pairs, {size}", partial(time_download, page, "Shift+E Shift+Tab Enter"))
    if "images" in size:
        print_median(
            f"Export the warped image, {size}", partial(time_download, page, "Shift+E Tab Tab End Tab Tab Enter")
        )


@click.command(help=__doc__)
@click.argument("spreads", nargs=-1, type=click.Path(exists=True, path_type=Path))
def main(spreads: tuple[Path, ...]) -> None:
    cells = [source for path in spreads for source in read_sources(path)]
    cells += [Source(f"{seed}.png", encode_image(draw_spread(seed).image, "png")) for seed in range(4 - len(cells))]
    moving, fixed, _ = demo_pair()
    images = {
        "moving": Source("a.png", encode_image(moving, "png")),
        "fixed": Source("b.png", encode_image(fixed, "png")),
    }
    with tempfile.TemporaryDirectory() as directory, sync_playwright() as playwright:
        instance = Instance(Path(directory, "data")).with_users()
        print_median("structip --help", partial(time_call, lambda: instance.run_command("--help")), 3)
        print_median("structip serve, until it answers", partial(time_call, instance.start))
        try:
            client, items = instance.create_client("supervisor"), []
            browser = playwright.chromium.launch(executable_path=find_program(*BROWSERS))
            context = browser.new_context(base_url=instance.url, viewport={"width": 1280, "height": 720})
            context.add_cookies(
                [{"name": name, "value": value, "url": instance.url} for name, value in client.cookies.items()]
            )
            context.add_init_script(TIMER_SCRIPT)

            def time_upload(case: str, **files: Source) -> float:
                return time_call(lambda: items.append(client.upload(case, **files)))

            page, case = context.new_page(), client.create_case()
            for name, cell in zip(("first since the start", "second", "third", "fourth"), cells, strict=False):
                print_median(f"Upload a spread until analysed, {name}", partial(time_upload, case, cell=cell))
            benchmark_karyotyping(page, case, items[0], client.get_snapshot(items[0])["hypothesis"]["things"])
            benchmark_slow_network(
                page, f"/cases/{case}/items/{items[2]}", cells[3].name
            )  # the second has been prefetched
            page, case = context.new_page(), client.create_case("matching")
            for size, files in {"two images": images, "5,000 points": make_reversed_point_files(5000)}.items():
                print_median(f"Upload until matched, {size}", partial(time_upload, case, **files))
                benchmark_matching(page, size, case, items[-1])
        finally:
            instance.stop()


if __name__ == "__main__":
    main()
