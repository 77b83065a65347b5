"""From a zip of photos with no labels to named folders, a spot check and a second batch, with no terminal."""

import re
import shutil
from urllib.parse import urlparse

import pandas as pd
import pytest
from playwright.sync_api import expect

import gcd_core
from benchmarks.server import serving
from tests.app.keyboard import Person
from tests.browser import click, open_tab, settle
from tests.runs.test_format_2 import SETTINGS, STORED
from tests.support import COLOURS, QUICK, write_images


def colour_of(image):
    return re.search("|".join(COLOURS), image)[0]


def checked(run):
    return gcd_core.open_run(run).predictions()["checked"].sum()


def test_the_whole_job(page, tmp_path):
    photos = write_images(tmp_path / "photos", lambda colour, number: f"{colour}{number}.png")
    later = write_images(tmp_path / "later", lambda colour, number: f"may-{colour}{number}.png", per_class=2, seed=4)
    for path in photos.glob("yellow*"):
        shutil.move(path, later)
    (photos / "broken.jpg").write_text("not an image")
    (home := tmp_path / "runs").mkdir()

    with serving(home) as app:
        page.goto(f"{app}/train")
        click(page, "Upload a zip", "radio")
        page.locator("input[type=file]").first.set_input_files(shutil.make_archive(photos, "zip", photos))
        page.get_by_text("More settings").click()
        page.get_by_label("Any other setting").fill("\n".join(f"{name}={value}" for name, value in QUICK.items()))
        page.get_by_role("textbox", name="Name", exact=True).fill("garden")
        page.keyboard.press("Enter")
        settle(page)
        click(page, "Check the images")
        expect(page.get_by_test_id("stMetricValue").first).to_have_text("36")
        assert page.get_by_test_id("stMetricValue").all_inner_texts()[:4] == ["36", "36", "1", "0"]
        expect(page.get_by_test_id("stMetricValue").first).to_be_in_viewport()
        click(page, "Start")
        expect(page.get_by_role("button", name="Cancel")).to_be_visible()
        page.goto("about:blank")

    with serving(home) as app:  # The job has outlived both the tab and the app.
        page.goto(f"{app}/train")
        click(page, "See the categories →", "link")
        expect(page.get_by_text("What are these")).to_be_visible()
        expect(page.get_by_role("button", name="Refine the model")).to_have_count(0)
        click(page, "One image at a time", "radio")
        person = Person(page, colour_of)
        first = person.shown()
        person.press(*"slip", "Enter")
        expect(page.get_by_text(re.compile(r"Named 1 image slip, which moved \d+ other images"))).to_be_visible()
        person.press("Control+z")
        expect(page.get_by_text("Undone: named 1 image slip")).to_be_visible()
        assert person.shown() == first
        person.press("+")
        expect(page.locator(".viewer p")).to_have_text(f"{first[0]} · Click or press Esc to close.")
        person.press("Escape")
        for _ in range(4):
            person.answer()
        expect(page.get_by_text("4 images checked")).to_be_visible()

    # The app is down. Answers wait in the tab, and reach the disk once when it is back.
    for _ in range(2):
        person.answer()
    expect(page.get_by_text("2 steps are not saved yet")).to_be_visible()
    assert checked(home / "garden") == 4
    with serving(home, port=urlparse(app).port):
        expect(page.get_by_text("6 images checked")).to_be_visible()
        expect(page.get_by_text("not saved yet")).to_have_count(0)
        assert len(gcd_core.open_run(home / "garden").store.read().edits) == checked(home / "garden") == 6

        # A second tab answers the same question, too late. Its undo cannot reach the first tab's steps.
        page.reload()
        second = page.context.new_page()
        second.goto(page.url)
        other = Person(second, colour_of)
        assert other.shown() == person.shown()
        name = person.answer()
        expect(page.get_by_text("100% of the images have a name · 3 of 3 categories named · 7 images")).to_be_visible()
        other.press(*"2-piece suit", "Enter")
        expect(
            second.get_by_text(f"Another reviewer has just changed these images. They are now in '{name}'")
        ).to_be_visible()
        expect(second.get_by_role("button", name="Undo Ctrl Z")).to_be_disabled()
        click(second, "Name them 2-piece suit anyway")
        expect(second.get_by_text("Named 1 image 2-piece suit")).to_be_visible()
        person.press("Control+z")
        expect(page.get_by_text("A later step builds on this one")).to_be_visible()
        click(page, "Dismiss")
        for keys, words in (("Control+z", "Undone"), ("Control+Shift+z", "Redone"), ("Control+z", "Undone")):
            other.press(keys)
            expect(second.get_by_text(f"{words}: named 1 image 2-piece suit")).to_be_visible()
        second.close()

        click(page, "Refine the model")
        expect(page.get_by_text("Last step: refined the model, which moved")).to_be_visible()
        open_tab(page, "Spot check")
        page.get_by_label("Images to draw").fill("5")
        click(page, "Draw at random")
        for _ in range(5):
            person.answer()
        expect(page.get_by_text("Of 5 drawn at random, 5 were right")).to_be_visible()

        open_tab(page, "Export")
        click(page, "Write the folders")
        expect(page.get_by_text("The originals are as they were")).to_be_visible()
        files = list((home / "garden sorted").glob("*/*"))
        assert [path.parent.name for path in files] == [colour_of(path.name) for path in files]
        with page.expect_download() as download:
            page.get_by_role("button", name="Excel workbook").click()
        assert pd.read_excel(download.value.path())["checked"].value_counts().tolist() == [24, 12]

        open_tab(page, "Add images")
        click(page, "Add the images")
        expect(page.get_by_text("There are no images to add")).to_be_visible()
        upload = shutil.move(later / "may-red0.png", tmp_path)
        page.locator("input[type=file]").set_input_files(upload)
        page.get_by_role("textbox", name="Folder on this computer").fill(str(later))
        page.keyboard.press("Enter")
        settle(page)
        click(page, "Add the images")
        click(page, "See the categories →", "link")
        expect(page).to_have_url(re.compile("run=garden-more"))
        expect(page.get_by_text("What are these 12?")).to_be_visible()
        assert person.answer() == "yellow"
        expect(page.get_by_text("4 of 4 categories named")).to_be_visible()
        table = gcd_core.open_run(home / "garden-more").predictions()
        assert (len(table), table["category"].tolist()) == (56, table["image"].map(colour_of).tolist())


@pytest.fixture
def own(finished_run, home, request):
    return gcd_core.open_run(shutil.copytree(finished_run.path, home / request.node.name))


def test_cards_are_named_merged_split_and_opened(page, app, own):
    page.goto(f"{app}/review?run={own.path.name}&tab=Cards")
    cards = page.locator(".card")
    colours = [colour_of(cards.nth(at).locator(".tile").first.get_attribute("title")) for at in (0, 1)]
    cards.first.locator("input").click()
    page.keyboard.type("<b>Sky\nSun\n")
    expect(page.get_by_text("Named a category Sun")).to_be_visible()
    assert set(own.predictions()["category"]) == {"<b>Sky", "Sun", "green", "red"}

    cards.nth(0).locator("p").first.drag_to(cards.nth(1).locator("p").first)
    expect(cards).to_have_count(3)
    click(page, "Split Sun")
    expect(cards).to_have_count(4)
    page.get_by_role("slider", name="Coarser or finer").fill("7")
    expect(page.get_by_text("Regrouped the images into 7")).to_be_visible()
    for step in ("regrouped", "split", "merged"):
        page.get_by_role("button", name="Undo").click()
        expect(page.get_by_text(f"Undone: {step}")).to_be_visible()
        settle(page)

    click(page, "Open Sun")
    page.reload()
    tile = page.locator("button.tile").first
    image = tile.get_attribute("title")
    tile.click()
    expect(page.get_by_role("button", name="Name 1 ticked")).to_be_visible()
    page.get_by_label("Name", exact=True).fill("green")
    click(page, "Name 1 ticked")
    expect(page.get_by_text("Named 1 image green")).to_be_visible()
    table = own.predictions().set_index("image")
    assert (colour_of(image), *table.loc[image, ["category", "checked"]]) == (colours[1], "green", True)
    assert (table["category"] == "Sun").sum() > 6
    page.get_by_role("button", name="All cards").click()
    expect(cards).to_have_count(4)


def test_a_sheet_by_keyboard_and_a_lasso(page, app, own):
    page.goto(f"{app}/review?run={own.path.name}")
    person = Person(page, colour_of)
    sheet = person.shown()
    person.press("ArrowRight", "Space", *"Sky", "Enter")
    expect(page.get_by_text("Named 11 images Sky")).to_be_visible()
    person.press("?")
    expect(page.get_by_text("as not sure")).to_be_visible()
    assert person.shown() == [sheet[1]]
    person.press("Delete")
    expect(page.get_by_text("Excluded 1 image")).to_be_visible()
    assert sheet[1] not in set(own.predictions()["image"])
    person.press(*"gre", "Enter")
    expect(page.get_by_text("Named 1 image green")).to_be_visible()

    page.goto(f"{app}/evolution?run={own.path.name}")
    box = page.locator("canvas.map").bounding_box()
    page.mouse.move(box["x"] + 2, box["y"] + 2)
    page.mouse.down()
    for x, y in ((1, 0), (1, 1), (0, 1)):
        page.mouse.move(box["x"] + 2 + x * (box["width"] - 4), box["y"] + 2 + y * (box["height"] - 4), steps=3)
    page.mouse.up()
    click(page, "Name or export these images")
    expect(page.get_by_text("Your lasso · 48 images")).to_be_visible()
    page.locator("button.tile").first.click()
    expect(page.get_by_role("button", name="Name 1 ticked")).to_be_visible()
    with page.expect_download() as download:
        page.get_by_role("button", name="CSV").click()
    assert pd.read_csv(download.value.path())["image"].tolist() == [
        page.locator("button.tile").first.get_attribute("title")
    ]


def test_answering_goes_on_when_the_full_run_replaces_its_preview(page, app, home):
    run = shutil.copytree(STORED / "auto-killed", home / "resumed")
    page.goto(f"{app}/review?run=resumed&sheets=never")
    person = Person(page, None)
    (image,) = person.shown()
    gcd_core.discover(STORED / "photos", run, **SETTINGS)
    person.press(*"late", "Enter")
    expect(page.get_by_text("Named 1 image late")).to_be_visible()
    expect(page.get_by_text("This is a preview").or_(page.get_by_text("The full run is ready"))).to_have_count(0)
    assert gcd_core.open_run(run).predictions().set_index("image")["category"][image] == "late"
