"""The forms and menus that start work other than a plain run."""

import numpy as np
import pytest
from playwright.sync_api import expect

import gcd_core
from gcd_core.data.source import Source
from gcd_core.runs.sweep import Sweep
from tests.browser import choose, click, open_tab, settle
from tests.support import blobs, write_vectors


def enter(page, label, text):
    page.get_by_role("textbox", name=label).first.fill(text)
    page.keyboard.press("Control+Enter" if "line" in label else "Enter")
    settle(page)


@pytest.mark.slow
def test_a_sweep_an_import_and_a_trust_check_start_from_the_browser(page, app, home, tmp_path):
    vectors = write_vectors(tmp_path / "vectors.npz")
    page.goto(f"{app}/train")
    enter(page, "Folder on this computer", str(vectors))
    page.get_by_text("More settings").click()
    click(page, "Sweep settings", "radio")
    enter(page, "Values to try, one setting per line", "epochs=1,2")
    enter(page, "Seeds", "0")
    click(page, "Check the images")
    click(page, "Start")
    expect(page.get_by_role("link", name="See the trade-offs")).to_be_visible()
    assert sorted(Sweep(home / "vectors-sweep").results["epochs"]) == [1, 2]

    images = Source(str(vectors)).load().table()["image"].to_numpy(str)
    np.savez(tmp_path / "mine.npz", embeddings=blobs()[0], images=images)
    click(page, "Load a checkpoint", "radio")
    enter(page, "Checkpoint files, one per line", str(tmp_path / "mine.npz"))
    click(page, "Start")
    expect(page.get_by_role("link", name="See the run")).to_be_visible()
    assert gcd_core.open_run(home / "vectors-import").summary["images"] == 120

    run = gcd_core.discover(vectors, home / "whole", epochs=2, k=4)
    page.goto(f"{app}/categories?run=whole")
    open_tab(page, "Checks")
    choose(page, "Hide the labels of", run.manifest.known[0])
    page.keyboard.press("Escape")
    click(page, "Train without them")
    expect(page.get_by_text("Earlier jobs")).to_be_visible()
    expect(page.get_by_role("link", name="See the run")).to_have_count(2)
    page.goto(f"{app}/categories?run=whole-check&tab=Checks")
    expect(page.get_by_text("1 of 1 hidden classes were rediscovered")).to_be_visible()


@pytest.mark.slow
def test_check_shows_how_the_labels_were_read_and_the_choice_can_be_changed(page, app, photos, tmp_path):
    (tmp_path / "t.csv").write_text("file,hue,mood\nred00.png,red,calm\nblue00.png,blue,calm\ngreen00.png,other,calm\n")
    page.goto(f"{app}/train")
    enter(page, "Folder on this computer", str(photos))
    choose(page, "Labels (optional)", "A table on")
    enter(page, "Table on this computer", str(tmp_path / "t.csv"))
    page.get_by_text("More settings").click()
    enter(page, "Any other setting, one NAME=VALUE per line", "backbone=test_vit\nweights=random\nimage_size=32")
    page.get_by_text("How to read the labels").click()
    enter(page, "Label column", "hue")
    click(page, "Check the images")
    expect(page.get_by_text("labels in 'hue'")).to_be_visible()
    expect(page.get_by_text("give “Names that mean no label”")).to_be_visible()
    expect(page.locator('.tile[title="red/red00.png"]')).to_have_text("red")
    enter(page, "Names that mean no label", "other")
    expect(page.get_by_role("button", name="Start")).to_be_disabled()
    page.get_by_role("button", name="The same from a terminal").click()
    expect(page.get_by_test_id("stCode")).to_contain_text("--label-column hue --unlabelled other")


def test_a_folder_is_browsed_to_and_its_subfolders_can_be_ignored(page, app, photos):
    page.goto(f"{app}/train?folder={photos / 'red'}")
    click(page, "Browse…")
    page.get_by_role("dialog").get_by_role("button", name="Up").click()
    page.get_by_role("button", name="green").click()
    expect(page.get_by_role("dialog")).to_contain_text("images and 0 folders")
    page.get_by_role("dialog").get_by_role("button", name="Up").click()
    expect(page.get_by_role("dialog").get_by_role("button", name="green")).to_be_visible()
    click(page, "Use this folder")
    expect(page.get_by_role("textbox", name="Folder on this computer")).to_have_value(str(photos))
    choose(page, "Labels (optional)", "None")
    page.get_by_role("button", name="The same from a terminal").click()
    expect(page.get_by_test_id("stCode")).to_contain_text("--class-level 0")
