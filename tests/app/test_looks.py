"""Both themes, a phone, the keyboard's focus, and what axe-core finds."""

import shutil

import pytest
from playwright.sync_api import expect

from tests.app.test_address import drag
from tests.browser import settle
from tests.support import ROOT

PAGES = [
    *("", "tour", "lab?experiment=small-k", "evolution", "categories", "geometry", "matching", "shortcuts"),
    *("tradeoffs", "compare", "papers", "train", "review?run=mine", "review?run=mine&tab=Cards"),
]
DARK_PAPER, DARK_INK = "rgb(20, 24, 30)", "rgb(230, 234, 240)"


@pytest.fixture(scope="module", autouse=True)
def own_run(home):
    shutil.copytree(ROOT / "assets/demo/runs/photos", home / "mine")


def serious_findings(page):
    page.evaluate((ROOT / "web/node_modules/axe-core/axe.min.js").read_text(encoding="utf-8"))
    violations = page.evaluate("axe.run({ resultTypes: ['violations'] })")["violations"]
    serious = (each for each in violations if each["impact"] in ("serious", "critical"))
    return [(each["id"], node["html"][:200]) for each in serious for node in each["nodes"]]


@pytest.mark.parametrize("scheme", ["dark", pytest.param("light", marks=pytest.mark.slow)])
def test_axe_finds_nothing_serious_on_any_page(scheme, app, page):
    page.emulate_media(color_scheme=scheme)
    found = {}
    for address in PAGES:
        page.goto(f"{app}/{address}")
        settle(page)
        expect(page.get_by_test_id("stSkeleton")).to_have_count(0)
        found[address] = serious_findings(page)
    assert {address: findings for address, findings in found.items() if findings} == {}


def test_the_page_the_charts_and_the_player_follow_the_system_and_the_switch(app, page):
    page.emulate_media(color_scheme="dark")
    page.goto(f"{app}/tradeoffs")
    expect(page.locator(".stApp")).to_have_css("background-color", DARK_PAPER)
    expect(page.locator(".main-svg").first).to_have_css("background-color", DARK_PAPER)
    page.get_by_test_id("stMainMenu").click()
    page.get_by_role("menuitemradio", name="Light").click()
    expect(page.locator(".main-svg").first).to_have_css("background-color", "rgb(255, 255, 255)")
    page.goto(f"{app}/evolution")
    expect(page.locator(".legend .swatch").first).to_have_css("background-color", "rgb(0, 114, 178)")
    page.get_by_test_id("stMainMenu").click()
    page.get_by_role("menuitemradio", name="Dark").click()
    expect(page.locator(".player")).to_have_css("color", DARK_INK)
    expect(page.locator(".legend .swatch").first).to_have_css("background-color", "rgb(71, 153, 200)")


def test_a_phone_shows_the_entrances_at_once_and_the_labs_picture_beside_its_controls(app, page):
    page.set_viewport_size({"width": 390, "height": 720})
    page.goto(app)
    for entrance in ("Learn", "Inspect runs", "Sort my images"):
        expect(page.get_by_role("link", name=f"{entrance} →")).to_be_in_viewport(ratio=1)
    page.keyboard.press("Tab")
    page.get_by_role("link", name="Learn →").focus()
    expect(page.locator(".st-key-door-0")).to_have_css("outline-style", "solid")
    page.keyboard.press("Enter")
    expect(page.get_by_role("button", name="A photo becomes a point →")).to_be_attached()
    page.get_by_test_id("stExpandSidebarButton").click()
    page.get_by_role("link", name="Lab", exact=True).click()
    expect(page.get_by_role("link", name="Tour", exact=True)).not_to_be_in_viewport()
    page.get_by_role("slider", name="Labels per known class").fill("1")
    page.get_by_role("slider", name="Labels per known class").scroll_into_view_if_needed()
    expect(page.locator("canvas.map")).to_be_in_viewport(ratio=0.95)


def test_play_stays_in_view_after_a_lasso(app, page):
    page.set_viewport_size({"width": 1440, "height": 900})
    page.goto(f"{app}/evolution?run=demo:ncgcd")
    settle(page)
    drag(page)
    expect(page.locator(".gallery .tiles")).to_be_in_viewport(ratio=0.9)
    page.get_by_role("button", name="Play", exact=True).click(trial=True)
    expect(page.locator(".gallery .tiles")).to_be_in_viewport(ratio=0.9)
