"""Tests of report.html as headless Chromium renders it."""

import io
import os
import shutil

import pytest
from matplotlib.colors import to_hex
from matplotlib.image import imread
from selenium import webdriver
from support.report_samples import HOSTILE, NEW, RACE, full, hostile, minimal

from pytest_rocrand_tune.output.report.figures import ORANGE, SHADES
from pytest_rocrand_tune.output.report.write import write_reports

pytestmark = pytest.mark.browser


@pytest.fixture(scope="module")
def chromium():
    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium")
    for flag in (
        "--headless",
        "--window-size=1280,1000",
        "--force-device-scale-factor=1",
        "--disable-gpu",
        "--disable-dev-shm-usage",
        "--disable-quic",
        "--no-first-run",
        "--disable-background-networking",
        "--disable-component-update",
        "--disable-sync",
        "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE localhost, EXCLUDE 127.0.0.1",
    ):
        options.add_argument(flag)
    if os.geteuid() == 0:
        options.add_argument("--no-sandbox")  # Chromium refuses to run as root without it
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    with webdriver.Chrome(options, webdriver.ChromeService(shutil.which("chromedriver"))) as driver:
        yield driver


@pytest.fixture
def show(chromium, tmp_path):
    """Open the report of some results, and return a function that finds elements in it."""

    def open_report(*results, **keywords):
        chromium.get(write_reports(results, tmp_path, **keywords)[0].as_uri())
        # The page's policy blocks any load and any script, and Chromium would log the attempt.
        assert chromium.get_log("browser") == []
        assert chromium.execute_script("return [...document.images].every(x => x.naturalWidth)")
        return lambda selector: chromium.find_elements("css selector", selector)

    return open_report


def colours(element):
    pixels = imread(io.BytesIO(element.screenshot_as_png))
    return {to_hex(pixel) for row in pixels for pixel in row}


def test_the_page_holds_every_part_and_its_links_lead_there(show):
    find = show(full(), minimal(arch="sm_90"))
    assert len(find("#run-1 img")) == 3  # gains, sensors and the heat map
    assert "+20.0% +19.0% to +21.0%" in find("#run-1 .overview")[0].text
    assert [element.text for element in find(".cases .bad")] == ["11.1% slower"]
    assert "float-uniform 4000 2500 +60.0%" in " ".join(find(".cases")[0].text.split())
    assert "256 × 512 1667 current, default" in find(".finalists")[0].text
    assert RACE in find(".rejections")[0].text
    assert "known float-normal, repeats" in find(".findings")[0].text
    assert "for reference only" in find("#run-2 .notice")[0].text
    assert not find("#run-1 .notice")
    find("#run-2 .overview a")[0].click()
    assert find(":target h3")[0].text == "xorwow sm_90 overview"


def test_the_page_opens_with_the_result_and_shows_the_patch_check_and_resources(show):
    used = {"registers": 40, "spilled_bytes": 0, "stack_bytes": 16, "shared_bytes": 512}
    used |= {"scalar_registers": None, "spilled_scalar_registers": None, "occupancy": 8}
    resources = [
        {"variant": {"threads": 256}, **used},
        {"variant": {"threads": 1024}, **used, "spilled_bytes": 12, "occupancy": None},
    ]
    effect = {"verdict": "cannot", "reason": "set_order refuses it"}
    find = show(full(effect=effect, resources=resources, commit="abc123"), notes=["A note."])
    assert find("p, li")[0].text == (
        "Generators: 1 tuned but not used by this rocRAND. No gain is counted for xorwow."
    )
    assert "Commit: abc123" in find(".essentials")[0].text
    assert find(".overview td")[-2].text == "cannot take effect"
    assert "xorwow: cannot take effect: set_order refuses it" in [
        element.text for element in find("li")
    ]
    heading, *rows = (" ".join(element.text.split()) for element in find(".resources tr"))
    assert "scalar" not in heading
    assert rows == [
        "threads=256 40 0 16 512 8 current, default",
        "threads=1024 40 12 16 512 \N{EN DASH}",
    ]
    assert [element.text for element in find(".resources .bad")] == ["12"]


def test_checks_open_on_a_click(show):
    find = show(full())
    assert not find(".checks table")[0].is_displayed()
    find(".checks summary")[0].click()
    assert "mean 0.25" in " ".join(find(".checks table")[0].text.split())


def test_each_number_of_a_heat_map_lies_on_its_own_cell(show):
    cells = {cell.get_attribute("title"): cell for cell in show(full())(".cells span")}
    recommended, current_config = (
        cells.pop("512 × 608: 1000 GB/s"),
        cells.pop("256 × 512: 800 GB/s"),
    )
    rejected = cells.pop(f"1024 × 512: invalid output. {RACE}")
    assert not cells
    assert [cell.text for cell in (recommended, current_config, rejected)] == ["0.0", "25", ""]
    assert colours(recommended) & {ORANGE, *SHADES} == {ORANGE, SHADES[0]}
    assert colours(current_config) & set(SHADES) == {SHADES[5]}
    assert "#dddddd" in colours(rejected)


def test_a_cell_lists_every_value_of_an_added_parameter(show):
    configs = [{**entry, **NEW, "UNROLL": n} for n, entry in enumerate(minimal()["configs"])]
    (cell,) = show(minimal(configs=configs, chosen={**NEW, "UNROLL": 1}))(".cells span")
    assert cell.text == "0.0"
    assert cell.get_attribute("title").splitlines() == [
        "512 × 608 UNROLL=1: 1000 GB/s",
        "512 × 608 UNROLL=0: 800 GB/s",
        f"512 × 608 UNROLL=2: invalid output. {RACE}",
    ]


def test_markup_in_a_result_is_shown_as_text(show):
    find = show(hostile(), minimal(arch="gfx90a"), notes=[HOSTILE], baseline=[hostile()])
    assert not find("script, img:not([src^='data:'])")
    for selector in ("#notes", "#comparison", "#run-2 h2", "#run-2 dl", "#run-2 .findings"):
        assert HOSTILE.split("\n")[0] in find(selector)[0].text
