"""From a zip of photos to named categories, retraining, a CSV and predictions, with no terminal."""

import re
import shutil

import pandas as pd
from playwright.sync_api import expect

from benchmarks.server import serving
from tests.browser import choose, click, open_tab, settle
from tests.support import QUICK, write_images


def test_the_whole_loop(page, tmp_path):
    photos = write_images(tmp_path / "photos", lambda colour, number: f"day{number % 2}/{colour}{number}.png")
    (photos / "broken.jpg").write_text("not an image")
    rows = (f"{colour}{number}.png;{colour}\n" for colour in ("red", "green") for number in range(6))
    (tmp_path / "labels.csv").write_text("File;Species\n" + "".join(rows))
    (home := tmp_path / "runs").mkdir()

    with serving(home) as app:
        page.goto(f"{app}/train")
        click(page, "Upload a zip", "radio")
        page.locator("input[type=file]").set_input_files(shutil.make_archive(photos, "zip", photos))
        click(page, "Upload a table", "radio")
        page.locator("input[type=file]").last.set_input_files(tmp_path / "labels.csv")
        page.get_by_text("More settings").click()
        page.get_by_label("Any other setting").fill("\n".join(f"{name}={value}" for name, value in QUICK.items()))
        page.get_by_role("textbox", name="Name", exact=True).fill("garden")
        page.keyboard.press("Enter")
        settle(page)
        click(page, "Check the images")
        expect(page.get_by_test_id("stMetricValue").first).to_have_text("48")
        assert page.get_by_test_id("stMetricValue").all_inner_texts()[:4] == ["48", "36", "1", "0"]
        expect(page.get_by_test_id("stCode")).to_contain_text("gcd-explorer train")
        click(page, "Start")
        expect(page.get_by_role("button", name="Cancel")).to_be_visible()
        page.goto("about:blank")

    with serving(home) as app:  # The job has outlived both the tab and the app.
        page.goto(f"{app}/train")
        click(page, "See the categories")
        expect(page.locator(".card")).to_have_count(4)
        assert "Accuracy" not in page.get_by_role("tab").all_inner_texts()

        open_tab(page, "Correct")
        for name in ("Mistake", "Sky"):
            page.get_by_role("textbox", name="Name", exact=True).fill(name)
            click(page, "Rename")
            expect(page.get_by_text(f"renamed a category to {name}")).to_be_visible()
            if name == "Mistake":
                page.get_by_role("button", name="Undo").click()
                expect(page.get_by_text("0 edits")).to_be_visible()
                settle(page)
        colour = re.search("blue|yellow", page.locator("button.tile").first.get_attribute("title"))[0]
        page.locator("button.tile").first.click()
        choose(page, "Move 1 ticked to", "Sky")
        click(page, "Move")
        click(page, "Retrain with my corrections")
        expect(page.get_by_role("button", name="See the categories", exact=True)).to_have_count(2)
        click(page, "See the categories")
        expect(page).to_have_url(re.compile("run=garden-corrected"))

        open_tab(page, "Cards")
        with page.expect_download() as download:
            page.get_by_role("button", name="One row per image").click()
        table = pd.read_csv(download.value.path())
        assert table["category"][table["image"].str.contains(colour)].tolist() == ["Sky"] * 12

        open_tab(page, "New images")
        new = write_images(tmp_path / "new", lambda colour, number: f"{colour}.png", per_class=1, seed=4)
        page.locator("input[type=file]").set_input_files([new / f"{colour}.png", new / "red.png"])
        settle(page)
        click(page, "Sort them into these categories")
        with page.expect_download() as download:
            page.get_by_role("button", name="One row per image").click()
        assert set(pd.read_csv(download.value.path())["category"]) == {"Sky", "red"}
