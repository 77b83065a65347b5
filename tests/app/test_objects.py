"""Boxes and sites in a browser: from the Train page to counts per site and a COCO file."""

import json
import re

import numpy as np
from playwright.sync_api import expect

import gcd_core
from tests.browser import choose, click, open_tab, settle
from tests.objects.scenes import write_scenes
from tests.objects.test_sites import EVERYWHERE, matches, survey
from tests.support import TINY


def test_from_a_detectors_file_to_counts(page, app, tmp_path):
    scenes = write_scenes(tmp_path)
    page.goto(f"{app}/train")
    page.get_by_role("textbox", name="Folder on this computer").fill(str(scenes / "frames"))
    page.get_by_text("Boxes, sites and plates").click()
    page.get_by_role("textbox", name="Boxes on this computer").fill(str(scenes / "detections.json"))
    page.get_by_text("More settings").click()
    page.get_by_label("Any other setting").fill("\n".join(f"{name}={value}" for name, value in TINY.items()))
    page.get_by_role("textbox", name="Name", exact=True).click()
    settle(page)
    click(page, "Check the images")
    click(page, "Places: ignore their look")
    expect(page.get_by_text("Kept 48 boxes in 24 frames. Empty frames: 4. Failed: 0.")).to_be_visible()
    click(page, "Start")
    click(page, "See the categories →", "link")
    expect(page.get_by_text("What are these 12?")).to_be_visible()
    page.keyboard.press("+")
    expect(page.locator(".viewer img")).to_have_js_property("naturalWidth", 200)
    page.keyboard.press("Escape")

    open_tab(page, "Counts")
    expect(page.get_by_text("In all, empty frames: 4.")).to_be_visible()
    open_tab(page, "Cards")
    choose(page, "Filter by", "folder 1")
    choose(page, "Show only", "south")
    page.reload()
    expect(page.get_by_text("Only where folder 1 is south: 24 images.")).to_be_visible()
    expect(page.locator(".card")).to_have_count(4)
    assert {tile.get_attribute("title")[:6] for tile in page.locator(".card .tile").all()} == {"south/"}

    open_tab(page, "Export")
    with page.expect_download() as download:
        page.get_by_role("button", name="COCO").click()
    assert len(json.loads(download.value.path().read_text())["annotations"]) == 48


def test_one_click_sorts_again_without_the_site(page, app, home, tmp_path):
    frame, truth = survey(EVERYWHERE)
    np.save(tmp_path / "x.npy", np.stack(frame["features"]))
    frame["site"].rename_axis("row").to_csv(tmp_path / "t.csv")
    gcd_core.discover(tmp_path / "x.npy", home / "survey", labels=tmp_path / "t.csv")
    page.goto(f"{app}/review?run=survey&tab=Counts")
    expect(page.get_by_text("The categories follow “site”")).to_be_visible()
    click(page, "Sort again, ignoring it")
    expect(page).to_have_url(re.compile("run=survey-adjusted"))
    expect(page.get_by_role("tab", name="Counts")).to_be_visible()
    expect(page.get_by_text("The categories follow")).to_have_count(0)
    table = gcd_core.open_run(home / "survey-adjusted").predictions()
    assert matches(table, truth[table["image"].astype(int)]) == 1
