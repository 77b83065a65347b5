"""For every control of every page: a copied address, a reload and Back show what was on screen."""

import re
import shutil
import time

import pytest
from playwright.sync_api import expect

from tests.browser import settle
from tests.support import ROOT

_ON_SCREEN = """() => {
  const deep = (node) => (node.shadowRoot ? [node, ...within(node.shadowRoot)] : [node]);
  const within = (root) => [...root.querySelectorAll("*")].flatMap(deep);
  const nodes = within(document).filter((node) => node.checkVisibility());
  const all = (selector, property) => nodes.filter((node) => node.matches(selector)).map((node) => node[property]);
  const player = all(".player", "parentNode")[0]?.player;
  const busy = all('[data-testid="stSkeleton"], [data-stale="true"]').length || player?.time !== player?.goal;
  if (busy || !document.querySelector('[data-test-script-state="notRunning"] h1')) return null;
  return {
    words: all("p, h1, output, figcaption, .xtick", "textContent"),
    fields: all("input, select, textarea", "value"),
    chosen: all("[aria-pressed=true], [aria-selected=true], [aria-checked=true], [data-tag]", "textContent"),
    images: all(".tile", "title"),
    player: player && [...player.focus, ...Object.values(player.camera), ...player.turn].map((each) => each.toFixed(2)),
  };
}"""


def on_screen(page, wanted=None):
    """Once it is `wanted`, or else has stopped changing."""
    before, began = None, time.monotonic()
    while time.monotonic() - began < 15:
        now = page.evaluate(_ON_SCREEN)
        if now and now == (wanted or before):
            break
        before = now
        page.wait_for_timeout(100 if wanted else 350)
    return now


def pick(label, option):
    def act(page):
        box = page.get_by_role("combobox", name=label)
        box.scroll_into_view_if_needed()  # Scrolling closes an open list.
        page.wait_for_timeout(150)
        box.click()
        page.get_by_role("option", name=option).first.click()
        page.keyboard.press("Escape")

    return act


def press(name, role="button"):
    return lambda page: page.get_by_role(role, name=name, exact=True).first.click()


def tab(name):
    return press(name, "tab")


def enter(label, text):
    def act(page):
        page.get_by_label(label, exact=True).first.fill(text)
        page.keyboard.press("Control+Enter" if "line" in label else "Enter")

    return act


def slide(page):
    page.get_by_role("slider").first.press(
        "ArrowLeft" if page.get_by_role("slider").first.input_value() != "0" else "End"
    )


def mark(selector, at):
    def act(page):
        page.locator(selector).nth(at).scroll_into_view_if_needed()
        box = page.locator(selector).nth(at).bounding_box()
        page.mouse.move(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2, steps=3)
        page.wait_for_timeout(200)
        page.mouse.down()
        page.mouse.up()

    return act


def drag(page):
    box = page.locator("canvas.map").first.bounding_box()
    page.mouse.move(box["x"] + 60, box["y"] + 60)
    page.mouse.down()
    for x, y in ((0.5, 0.2), (0.5, 0.6), (0.2, 0.6)):
        page.mouse.move(box["x"] + x * box["width"], box["y"] + y * box["height"])
    page.mouse.up()


def colour(page):
    page.get_by_label("Colour by").select_option("Known or novel")


def open_panel(title):
    return lambda page: page.get_by_text(title).click()


POINT = ".scatterlayer .point"
JOURNEYS = {
    "evolution": [
        pick("Run", "SCM off"),
        press("Next frame"),
        colour,
        drag,
        press("Focus on 3 classes"),
        press("Zoom in"),
        press("Draw points as thumbnails"),
    ],
    "categories?run=demo:ncgcd": [
        slide,
        pick("Order", "By name"),
        mark(".bars .point", 1),
        pick("Images", "11 to"),
        lambda page: page.get_by_role("combobox", name="Follow").press("Backspace"),
    ],
    "categories?tab=Confusion": [mark(POINT, 2), tab("Checks")],
    "review?run=demo:photos": [
        pick("Order", "Largest"),
        enter("Name contains", "new"),
        lambda page: page.locator(".card .bar button").first.click(),
    ],
    "geometry?run=demo:ncgcd": [
        press("Previous frame"),
        pick("Three classes", "Bag"),
        drag,
        tab("Simplex sandbox"),
        slide,
    ],
    "matching": [slide, mark(POINT, 11), tab("Kept or dropped"), pick("Prototype", "2 (")],
    "shortcuts": [
        lambda page: page.locator("button.tile[aria-pressed=false]").first.click(),
        tab("Similarity to known classes"),
    ],
    "compare": [drag, pick("Compare with", "SimGCD"), tab("Per class"), mark(".bars .point", 1)],
    "tradeoffs": [pick("Sweep", "Butterflies"), pick("Setting", "α"), mark(POINT, 1), press("1", "radio")],
    "papers": [tab("Claims")],
    "tradeoffs?sweep=demo:ncgcd&tab=Two settings": [pick("Down", "α"), pick("Across", "γ"), pick("Accuracy", "Old")],
    "review?run=mine": [press("One image at a time", "radio"), tab("Spot check"), enter("Images to draw", "50")],
    "review?run=mine&tab=Find": [
        enter("Search", "00"),
        pick("Images", "61 to"),
        tab("Doubts"),
        press("Near-duplicates", "radio"),
    ],
    "train?epochs=2&label-column=a": [
        enter("Folder on this computer", str(ROOT / "assets")),
        enter("Label column", "hue"),
        pick("Labels (optional)", "Benchmark split"),
        enter("Known classes", "3"),
        pick("Method", "SimGCD"),
        enter("K, the number of categories", "7"),
        enter("Any other setting, one NAME=VALUE per line", "lr=0.1\nhidden=64"),
        press("Sweep settings", "radio"),
        enter("Values to try, one setting per line", "epsilon=1,2"),
        enter("Name", "a & b"),
    ],
}
QUICK_JOURNEYS = ("evolution",)


@pytest.fixture(scope="module", autouse=True)
def own_run(home):
    shutil.copytree(ROOT / "assets/demo/runs/shortcuts-simgcd", home / "mine")


@pytest.mark.parametrize(
    "start", [start if start in QUICK_JOURNEYS else pytest.param(start, marks=pytest.mark.slow) for start in JOURNEYS]
)
def test_the_round_trip(start, app, page):
    page.goto(f"{app}/{start}")
    settle(page)
    page.set_default_timeout(15_000)
    seen = [on_screen(page)]
    for act in JOURNEYS[start]:
        address = page.url
        act(page)
        expect(page).not_to_have_url(address)
        seen.append(on_screen(page))
        assert seen[-1] != seen[-2]
    page.reload()  # A new session, as for a copied address.
    assert on_screen(page, seen[-1]) == seen[-1]
    for earlier in reversed(seen[:-1]):
        page.go_back()
        assert on_screen(page, earlier) == earlier


def test_a_change_that_never_reached_the_server_is_sent_again(app, page):
    lost = []

    def relay(socket):
        server = socket.connect_to_server()
        socket.on_message(lambda sent: lost.append(sent) if b"changes" in sent and not lost else server.send(sent))

    page.route_web_socket(re.compile("stream"), relay)
    page.goto(f"{app}/evolution?run=demo:ncgcd")
    settle(page)
    page.get_by_role("button", name="Next frame").click()
    expect(page).to_have_url(re.compile("epoch=0.067$"))
    assert len(lost) == 1


def test_stepping_is_one_entry_and_a_form_is_as_it_was_left(app, page):
    page.goto(f"{app}/train?images=demo&k=7")
    page.get_by_role("link", name="Inspect runs").click()
    expect(page.locator(".clock")).to_contain_text("Epoch 0 ")
    for epoch in ("0.25", "0.5", "0.75"):
        page.get_by_role("button", name="Next frame").click()
        expect(page).to_have_url(re.compile(f"epoch={epoch}$"))
    page.go_back()
    expect(page.locator(".clock")).to_contain_text("Epoch 0 ")
    page.get_by_role("link", name="Sort my images").click()
    page.get_by_role("button", name="The same from a terminal").click()
    expect(page.get_by_test_id("stCode")).to_contain_text("--k 7")


def test_an_epoch_and_a_focus_never_pass_to_another_run(app, page):
    page.goto(f"{app}/evolution?epoch=12&focus=7")
    page.get_by_role("link", name="Compare").click()
    expect(page.locator(".clock")).to_have_text("Epoch 0 of 24")
    page.goto(f"{app}/compare?run=demo:photos&with=demo:ncgcd&epoch=20")
    expect(page.locator(".clock")).to_have_text("Epoch 20 of 24")
    expect(page.get_by_text("not on offer")).to_have_count(0)
    page.get_by_role("link", name="Map over time").click()
    expect(page).to_have_url(re.compile("evolution.*(?=.*epoch=12)(?=.*photos)"))
    expect(page.get_by_text("not on offer")).to_have_count(0)


def test_an_image_leads_to_the_epoch_on_screen(app, page):
    page.goto(f"{app}/matching")
    page.locator("[data-image]").first.click()
    page.get_by_role("link", name="Find it on the map").click()
    expect(page.locator(".clock")).to_have_text("Epoch 2 of 12")
    page.goto(f"{app}/compare?run=demo:photos&with=demo:ncgcd&epoch=20&lasso=1.{'_' * 333}w")
    page.locator(".gallery img").first.click()
    page.get_by_role("link", name="Find it on the map").click()
    expect(page.locator(".clock")).to_have_text("Epoch 20 of 24")
