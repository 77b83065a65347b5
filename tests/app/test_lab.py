"""The lab and the lesson in a browser: in the app, and as one file."""

import re

import pytest
from playwright.sync_api import expect

from gcd_core.cli import main
from gcd_core.errors import GCDError
from gcd_core.export import lesson
from gcd_core.runs.reader import Run
from gcd_core.workflows import lab
from tests.browser import settle

_SHOWN = "(node) => node.parentNode.view.view.sides.map(({ frame }) => [frame.points, frame.round, frame.scores])"


def press(page, name):
    page.get_by_role("button", name=name, exact=True).first.click()


def test_it_trains_without_the_server_is_steered_restored_and_saved(app, page, home):
    sent = []
    page.on("websocket", lambda socket: socket.on("framesent", lambda frame: sent.append(frame)))
    page.goto(f"{app}/lab")
    clock = page.locator(".clock")
    expect(clock).to_contain_text("step 0 ")
    settle(page)
    sent.clear()
    press(page, "Take one step")
    page.get_by_role("slider", name="α, share pulled").fill("2")
    expect(page.locator(".round")).to_contain_text(re.compile("Round 2: (29|30)% of the images are pulled"))
    press(page, "Play")
    expect(page).to_have_url(re.compile(r"(?=.*set=1-0-alpha-0.3)(?=.*at=\d\d)"))  # While it plays.
    page.get_by_role("slider", name="β").fill("5")
    press(page, "Pause")
    assert sent == []
    step = re.search(r"at=(\d+)", page.evaluate("location.search"))[1]
    shown = page.locator(".lab").evaluate(_SHOWN)
    page.reload()
    expect(clock).to_contain_text(f"step {step} ")
    assert page.locator(".lab").evaluate(_SHOWN) == shown

    press(page, "Save as a run")
    expect(page.get_by_text("Saved as lab.")).to_be_visible()
    run = Run(home / "lab")
    assert (run.epochs[-1], run.rounds[0], len(run.thumbnails)) == (int(step) // 6, 0, 240)
    assert (run.settings["alpha"], run.settings["beta"]) == (0.8, 3)
    assert "alpha went from 0.8 to 0.3 in epoch 0.2." in run.manifest.notes
    assert run.manifest.origin["address"] == page.evaluate("location.search")
    assert run.summary["all"] == pytest.approx(shown[0][2]["all"])
    assert all(name.split("/")[1].startswith("Carrots") for name in run.index[run.truth == 2])

    page.get_by_label("Experiment").select_option("small-k")
    expect(page.get_by_role("heading", level=3)).to_have_text(["K = 4", "K = 3"])
    page.go_back()
    expect(clock).to_contain_text(f"step {step} ")


def test_an_experiment_starts_again_as_its_question_has_it(app, page):
    page.goto(f"{app}/lab?sides=2&set=0-1-k-3&experiment=small-k&guess=1&at=118")
    expect(page.locator(".clock")).to_contain_text("step 118 ")
    press(page, "Play")
    expect(page.locator(".answer")).to_contain_text("You predicted “K = 3”, but the outcome is: K = 4.")
    second = page.get_by_role("slider", name="K, categories").last
    second.fill("2")
    expect(page.get_by_role("heading", level=3)).to_have_text(["First side", "Second side"])
    press(page, "Start again from a new seed")
    expect(second).to_have_attribute("aria-valuetext", "3")
    expect(page.locator(".answer")).to_have_count(0)


def test_a_question_outlasts_a_slider_and_its_numbers_are_those_under_the_pictures(app, page):
    page.goto(f"{app}/lab?experiment=no-scm")
    page.get_by_role("slider", name="β").first.fill("0")
    page.reload()
    expect(page.locator(".outcome")).to_contain_text("You have changed a setting")
    expect(page.get_by_role("slider", name="β").first).to_have_attribute("aria-valuetext", "0")
    before = page.get_by_role("button", name="Take one step").bounding_box()
    press(page, "SCM off")
    expect(page.locator(".answer")).to_contain_text("✓ As you predicted: SCM off.")
    expect(page.get_by_role("slider", name="β").first).to_have_attribute("aria-valuetext", "3")
    shares = re.findall(r"(\d+%) with", page.locator(".answer").inner_text())
    expect(page.locator(".round")).to_contain_text([f"On average, {share}" for share in shares])
    assert page.get_by_role("button", name="Take one step").bounding_box() == before


def test_own_data_slow_motion_hidden_controls_and_a_bad_address(app, page, home):
    page.goto(f"{app}/lab?setup=draw&points=none&hide=beta,experiments")
    expect(page.get_by_text("Draw ten or more points")).to_be_visible()
    for brush, height in (("Class A, known", 50), ("Class C, novel", 200)):
        press(page, brush)
        pad = page.locator(".pad canvas").bounding_box()
        page.mouse.move(pad["x"] + 40, pad["y"] + height)
        page.mouse.down()
        page.mouse.move(pad["x"] + 120, pad["y"] + height, steps=8)
        page.mouse.up()
    expect(page.locator(".legend")).to_contain_text("Class AClass C (novel)")
    assert [page.get_by_label(name).count() for name in ("β, strength", "Experiment", "α, share")] == [0, 0, 1]
    press(page, "Save as a run")
    expect(page.get_by_text("no whole epoch")).to_be_visible()
    press(page, "Slow motion")
    for phase in ("Embed", "Cluster", "Match", "Keep the top α", "Pull", "Embed", "Pull"):
        press(page, "Take one step")
        expect(page.locator(".diagram .lit")).to_have_text([phase])
    page.goto(page.evaluate("location.href").replace("at=2", "at=12"))
    expect(page.locator(".clock")).to_contain_text("step 12 ")
    press(page, "Save as a run")
    expect(page.get_by_text("Saved as lab")).to_be_visible()

    page.get_by_label("Data").select_option("pick")
    page.get_by_role("button", name="Lime").click()
    expect(page.locator(".legend")).to_contain_text("Lime (novel)")
    page.goto(f"{app}/lab?set=0-0-alpha-7")
    expect(page.locator(".fault")).to_contain_text("'0-0-alpha-7', which is not on offer")
    expect(page.locator(".clock")).to_contain_text("step 0 ")


def test_a_recording_that_does_not_fit_is_refused(tmp_path):
    with pytest.raises(GCDError, match="Reload"):
        lab.save({"classes": ["a"], "epochs": []}, tmp_path / "run")
    assert not (tmp_path / "run").exists()


def test_the_tour_keeps_its_place_in_the_address(app, page):
    page.goto(f"{app}/tour?step=4&choice=1")
    expect(page.get_by_text("120.0° apart")).to_be_visible()
    press(page, "Next")
    expect(page).to_have_url(re.compile(r"\?step=5$"))
    page.reload()
    expect(page.get_by_role("heading", level=2)).to_have_text(lesson.steps()[4]["title"])
    page.go_back()
    expect(page.get_by_text("120.0° apart")).to_be_visible()
    page.get_by_label("Part", exact=True).select_option("9")
    page.get_by_role("slider", name="Training so far").fill("7")
    page.get_by_role("link", name="Tour", exact=True).click()
    page.reload()
    expect(page.get_by_role("slider", name="Training so far")).to_have_value("7")


def test_the_lesson_is_one_small_file_that_works_by_keyboard_on_a_dark_phone(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert main(["export", "demo", "--what=lesson", "--out=lesson.html"]) == 0
    assert (tmp_path / "lesson.html").stat().st_size < 12e6
    page.set_viewport_size({"width": 375, "height": 700})
    page.emulate_media(color_scheme="dark")
    page.goto((tmp_path / "lesson.html").as_uri())
    for title in [*(step["title"] for step in lesson.steps()), "The lab"]:
        expect(page.get_by_role("heading", level=2)).to_have_text(title)
        expect(page.locator("article :is(canvas, img)").first).to_be_visible()
        assert page.evaluate("document.documentElement.scrollWidth") <= 375, title
        page.keyboard.press("ArrowRight")
    expect(page.locator("article")).to_have_css("color", "rgb(230, 234, 240)")
    page.get_by_role("button", name="Play", exact=True).press("Enter")
    expect(page).to_have_url(re.compile(r"#step=15.*at=\d\d"))
    page.goto((tmp_path / "lesson.html").as_uri() + "#3")
    expect(page.get_by_text("named it neural collapse")).to_be_hidden()
    page.get_by_role("button", name="All equally far apart").press("Enter")
    expect(page.get_by_role("button", name="All equally far apart")).to_be_focused()
