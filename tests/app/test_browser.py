"""Every page in a real browser, opened by its address, on the bundled runs and with no network."""

import re

import pytest
from playwright.sync_api import expect

from gcd_core.cli import main
from gcd_core.runs.reader import Run
from tests.browser import choose, click_mark, open_tab, settle
from tests.support import QUICK, ROOT, flags, write_images

DEMO = Run(ROOT / "assets/demo/runs/ncgcd")


def visit(page, address):
    page.goto(address)
    settle(page)


def player(page):
    return page.locator(".player").element_handle()


def player_state(page, expression):
    return page.locator(".player").evaluate(
        f"(node) => {{ const player = node.parentNode.player; return {expression}; }}"
    )


def point_on_screen(page, point=0):
    box = page.locator("canvas.map").first.bounding_box()
    x, y = player_state(page, f"Array.from(player.maps[0].screen.slice({2 * point}, {2 * point + 2}))")
    return box["x"] + x, box["y"] + y


def lasso(page, x, y, reach=25):
    page.mouse.move(x - reach, y - reach)
    page.mouse.down()
    for corner in ((x + reach, y - reach), (x + reach, y + reach), (x - reach, y + reach)):
        page.mouse.move(*corner, steps=3)
    page.mouse.up()


@pytest.mark.slow
def test_a_deep_link_on_a_fresh_server_then_geometry(app, page):
    visit(page, f"{app}/geometry?run=demo:ncgcd&focus=1,7,8&epoch=0")
    expect(page.get_by_role("link", name="Trade-offs")).to_be_visible()
    expect(page.locator(".legend")).to_contain_text(DEMO.manifest.classes[1])
    page.get_by_role("slider", name="Epoch").fill(str(DEMO.frames.index(2)))
    expect(page).to_have_url(re.compile("epoch=2"))
    open_tab(page, "Cosines and angles")
    expect(page.get_by_text("at epoch 2, for 10 of 10 classes")).to_be_visible()
    open_tab(page, "Simplex sandbox")
    page.get_by_role("slider").press("ArrowLeft")
    expect(page.get_by_text("120.0°")).to_be_visible()


def test_the_front_door_moves_and_each_entrance_shows_only_its_pages(app, page):
    page.set_viewport_size({"width": 1280, "height": 800})
    visit(page, app)
    expect(page.get_by_role("heading", level=1)).to_have_text("GCD Explorer")
    expect(page.locator(".heaps output")).to_contain_text(re.compile(r"9\d%"))
    for entrance, pages in (("Learn", 2), ("Inspect runs", 8), ("Sort my images", 2)):
        expect(page.get_by_role("link", name=f"{entrance} →")).to_be_in_viewport()
        page.get_by_role("link", name=f"{entrance} →").click()
        links = page.locator(".st-key-pages a")
        expect(links).to_have_count(pages)
        first, second = (links.nth(at).bounding_box() for at in (0, 1))
        assert first["y"] + first["height"] <= second["y"]
        page.get_by_role("link", name="GCD Explorer").click()


def test_a_verdict_leads_to_its_epoch_and_an_image_to_its_point(app, page):
    shirt = DEMO.manifest.classes.index("Shirt")
    visit(page, f"{app}/categories?run=demo:ncgcd&class={shirt}")
    expect(page.get_by_text(re.compile("Shirt is absorbed by “Coat”.* from epoch 5"))).to_be_visible()
    page.get_by_role("link", name="See epoch 5 on the map").click()
    expect(page.locator(".clock")).to_contain_text("Epoch 5 of")
    assert player_state(page, "player.focus")[0] == shirt
    page.go_back()
    tile = page.locator("[data-image]").first
    name = tile.get_attribute("data-image")
    tile.click()
    page.get_by_role("link", name="Find it on the map").click()
    expect(page.locator(".clock")).to_contain_text(f"Epoch {DEMO.epochs[-1]} of")
    assert player_state(page, "player.marked") == name


def test_the_player_plays_hovers_lassoes_and_keeps_its_view(app, page, tmp_path):
    visit(page, f"{app}/?run=demo:ncgcd")
    expect(page).to_have_url(re.compile("/evolution"))
    expect(page.locator(".clock")).to_have_text(f"Epoch 0 of {DEMO.epochs[-1]}")
    page.mouse.move(*point_on_screen(page))
    expect(page.locator(".tip")).to_contain_text(DEMO.images["image"][0])
    page.get_by_role("slider", name="Epoch").press("ArrowRight")
    page.wait_for_function("(node) => node.parentNode.player.maps[0].pointed.frame === 1", arg=player(page))
    page.get_by_role("slider", name="Epoch").press("ArrowLeft")
    expect(page).to_have_url(re.compile("epoch=0$"))
    page.wait_for_function("(node) => node.parentNode.player.time === 0", arg=player(page))
    page.wait_for_function("(image) => image.naturalWidth === 28", arg=page.locator(".tip img").element_handle())

    lasso(page, *point_on_screen(page))
    expect(page.locator(".gallery")).to_contain_text("images selected")
    selected = player_state(page, "[...player.selection]")
    assert DEMO.images["image"][0] in selected
    assert len(selected) < 300

    page.get_by_role("button", name="Zoom in").click()
    before = point_on_screen(page)
    page.get_by_role("button", name="Play", exact=True).click()
    expect(page.locator(".clock")).to_have_text(re.compile(r"Epoch 0\.[1-9]"))
    expect(page).to_have_url(re.compile(r"epoch=0\.[2-9]"))  # While it plays.
    page.get_by_role("button", name="Pause").click()
    page.get_by_role("slider", name="Epoch").fill(str(DEMO.frames.index(6)))
    page.get_by_label("Colour by").select_option("True class")
    page.get_by_role("button", name="Focus on 3 classes").click()
    page.get_by_role("button", name="Draw points as thumbnails").click()
    expect(page).to_have_url(re.compile(r"(?=.*epoch=6)(?=.*colour=truth)(?=.*focus=\d)"))
    settle(page)
    assert point_on_screen(page) != before
    assert player_state(page, "[player.camera.zoom, player.selection.size]") == [1.5, len(selected)]
    expect(page.locator(".figures").first).to_contain_text(f"All {DEMO.measures(6)['all']:.1%}")

    with page.expect_download() as download:
        page.get_by_role("button", name="This view as one HTML file").click()
    download.value.save_as(tmp_path / "view.html")
    page.get_by_role("button", name="Name or export").click()
    expect(page.get_by_text(f"Your lasso · {len(selected)} images")).to_be_visible()
    page.go_back()
    expect(page.locator(".clock")).to_contain_text("Epoch 6 ")
    page.get_by_role("link", name="Accuracy by class").click()
    expect(page.get_by_text(f"All {DEMO.measures(6)['all']:.1%}")).to_be_visible()
    expect(page).to_have_url(re.compile(r"categories.*epoch=6"))

    page.goto((tmp_path / "view.html").as_uri())
    expect(page.get_by_role("heading")).to_have_text("Clothes: NC-GCD")
    assert player_state(page, "[player.epoch, player.mode, player.focus.length]") == [6, "truth", 3]


@pytest.mark.slow
def test_categories_lead_to_their_images(app, page):
    visit(page, f"{app}/categories?run=demo:ncgcd")
    choose(page, "Order", "By name")
    click_mark(page, ".bars .point", 1)
    expect(page.get_by_text(f"{DEMO.manifest.classes[1]}, mistakes first")).to_be_visible()
    choose(page, "Order", "Best first")
    expect(page.get_by_text(f"{DEMO.manifest.classes[1]}, mistakes first")).to_be_visible()
    open_tab(page, "Confusion")
    click_mark(page, ".scatterlayer .point", 0)
    expect(page.get_by_text("{0} taken for {0}".format(DEMO.manifest.classes[0]))).to_be_visible()


@pytest.mark.slow
def test_matching(app, page):
    visit(page, f"{app}/matching?run=demo:ncgcd")
    page.get_by_role("slider").press("ArrowRight")
    expect(page).to_have_url(re.compile(f"epoch={DEMO.rounds[2]}"))
    settle(page)
    for mark, heading in ((1, "Cluster as found"), (101, "New prototype"), (1, "Cluster as found")):
        click_mark(page, ".scatterlayer .point", mark)
        expect(page.get_by_text(f"{heading}: 0 · Previous prototype: 1")).to_be_visible()
    open_tab(page, "Flow and churn")
    expect(page.locator(".legendtext")).to_have_text(["SCM on", "SCM off"])


@pytest.mark.slow
def test_tradeoffs(app, page):
    visit(page, f"{app}/tradeoffs?sweep=demo:ncgcd")
    choose(page, "Setting", "K, the number")
    expect(page.locator(".xtick").first).to_have_text("8 (-20%)")
    click_mark(page, ".scatterlayer .point", 0)
    page.get_by_role("button", name="Its command").click()
    expect(page.get_by_test_id("stCode")).to_contain_text("--k 8")
    page.keyboard.press("Escape")
    with page.expect_download() as download:
        page.get_by_role("button", name="LaTeX").click()
    assert download.value.path().read_text().count(r"$\pm$") == 25
    with page.expect_download() as download:
        page.locator(".js-plotly-plot").first.hover()
        page.locator(".modebar-btn").first.click()
    assert download.value.path().read_text().startswith("<svg")


@pytest.mark.slow
def test_shortcuts_says_why_it_does_not_apply_and_offers_a_run(app, page):
    visit(page, f"{app}/shortcuts?run=demo:ncgcd")
    expect(page.get_by_text("needs a classifier")).to_be_visible()
    page.get_by_role("button", name="Show Shortcuts: SimGCD").click()
    expect(page.get_by_text("Where it looked")).to_have_count(6)
    attention = page.locator("div.tile img").last
    first = attention.get_attribute("src")
    page.locator("button.tile[aria-pressed=false]").first.click()
    expect(attention).not_to_have_attribute("src", first)


@pytest.mark.slow
def test_compare(app, page):
    visit(page, f"{app}/compare")
    expect(page.locator("canvas.map")).to_have_count(2)
    page.get_by_role("button", name="Next frame").click()
    expect(page.locator(".clock")).to_contain_text("Epoch 0.07 ")
    choose(page, "Compare with", "SimGCD")
    expect(page.get_by_text("cannot be compared fairly")).to_be_visible()


def test_names_stay_text_in_pages_and_in_the_html_export(app, page, home, tmp_path):
    name = "<img src=x onerror=document.title='ran'>[a](b)*c*"

    def place(colour, number):
        return f"{name}/{number}.png" if colour == "red" else f"{name}{colour}{number}.png"

    data = write_images(tmp_path / "data", place)
    assert main(["train", str(data), f"--out={home}/odd", "--k=4", *flags(QUICK)]) == 0
    assert main(["export", f"{home}/odd", f"--out={tmp_path}/odd.html"]) == 0
    as_text, as_title = page.get_by_text(name), page.get_by_placeholder(name)
    for address, shown in (
        (f"{app}/categories?run=odd&tab=Cards", as_title),
        (f"{app}/review?run=odd", as_text),
        (f"{app}/review?run=odd&tab=Find", as_text),
        ((tmp_path / "odd.html").as_uri(), as_text),
    ):
        page.goto(address)
        expect(shown.filter(visible=True).first).to_be_visible()
        assert (page.title() != "ran", page.locator("img[src=x], a[href=b]").count()) == (True, 0)
    page.get_by_role("button", name="Play", exact=True).click()
    expect(page.locator(".clock")).to_have_text("Epoch 3 of 3")
