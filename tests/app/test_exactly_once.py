"""Whatever the browser asks for happens once and as it was meant, however slow or absent the server is."""

import shutil
import sys
import threading
import zipfile
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urlparse

import pytest
from playwright.sync_api import expect

import gcd_core
from benchmarks.server import serving
from gcd_app import once
from gcd_core.runs import catalog
from tests.browser import click, settle

_SLOW_SAVING = """
import sys, time
from streamlit.web import cli
from gcd_core.workflows import lab
save, options = lab.save, dict(word.split("=") for word in sys.argv[2:])
lab.save = lambda *arguments: (time.sleep(5), save(*arguments))
cli.main(["run", sys.argv[0], "--server.port", options["--port"]])
"""


@pytest.fixture
def own(finished_run, tmp_path):
    return gcd_core.open_run(shutil.copytree(finished_run.path, tmp_path / "own"))


def test_a_repeat_waits_for_the_first_and_gets_its_result():
    began, done = threading.Event(), []

    def action():
        began.wait(10)
        done.append(1)
        return len(done)

    with ThreadPoolExecutor(4) as pool:
        results = [pool.submit(once.carry_out, "request", action) for _ in range(4)]
        began.set()
    assert ([each.result() for each in results], done) == ([1] * 4, [1])


def test_a_save_that_takes_five_seconds_and_a_double_click_store_one_run(page, tmp_path):
    script = _SLOW_SAVING.replace("sys.argv[0]", repr(str(catalog.assets().parent / "app.py")))
    with serving(tmp_path, command=(sys.executable, "-c", script), GCD_EXPLORER_RUNS=str(tmp_path)) as app:
        page.goto(f"{app}/lab?at=12")
        expect(page.locator(".clock")).to_contain_text("step 12 ")
        save = page.get_by_role("button", name="Save as a run")
        save.scroll_into_view_if_needed()
        before = save.bounding_box()
        save.dblclick()
        expect(page.get_by_text("Saved as lab.")).to_be_visible()
        settle(page)
        assert (list(catalog.find(tmp_path)), save.bounding_box()) == (["lab"], before)
        expect(page.locator(".clock")).to_contain_text("step 12 ")


def test_a_request_keeps_its_folder_over_a_restart(tmp_path, monkeypatch):
    from gcd_app import library

    monkeypatch.setenv("GCD_EXPLORER_RUNS", str(tmp_path))
    assert [library.folder_for(request, "lab").name for request in "aba"] == ["lab", "lab-2", "lab"]


def test_a_name_that_is_typed_while_the_server_is_down_is_saved_whole_or_not_at_all(page, own):
    with serving(own.path.parent) as app:
        page.goto(f"{app}/review?run=own&sheets=never")
        expect(page.locator(".subject .large")).to_be_visible()
        page.keyboard.type("swa")
    expect(page.get_by_role("dialog")).to_be_visible()
    page.keyboard.type("llow")
    with serving(own.path.parent, port=urlparse(app).port):
        expect(page.get_by_role("dialog")).to_have_count(0)
        page.keyboard.type("tail\n")
        page.keyboard.type("monarch\n")
        expect(page.get_by_text("Named 1 image monarch")).to_be_visible()
        assert [list(step["answers"].values()) for step in own.store.read().edits] == [["monarch"]]
    expect(page.get_by_role("dialog")).to_be_visible()
    page.keyboard.type("cabbage white\n")
    with serving(own.path.parent, port=urlparse(app).port):
        expect(page.get_by_role("dialog")).to_have_count(0)
        page.get_by_role("tab", name="Cards").click()
        expect(page.locator(".card").first).to_be_visible()
        assert len(own.store.read().edits) == 1


def test_a_double_click_takes_one_step_and_makes_one_copy(page, app, home):
    page.goto(f"{app}/review?run=demo:photos")
    page.get_by_role("button", name="Copy to my runs").dblclick(delay=60)
    page.locator(".option > button").first.dblclick(delay=60)
    expect(page.get_by_text("Named")).to_have_count(2)
    settle(page)
    assert list(catalog.find(home)) == ["my-photos"]
    assert len(gcd_core.open_run(home / "my-photos").store.read().edits) == 1


def test_a_step_that_empties_a_list_is_confirmed_and_can_be_undone(page, app, home, finished_run):
    shutil.copytree(finished_run.path, home / "emptied")
    page.goto(f"{app}/review?run=emptied&tab=Doubts&doubts=duplicates")
    expect(page.get_by_role("button", name="Undo Ctrl Z")).to_be_disabled()
    gcd_core.Review(home / "emptied").exclude(list(finished_run.index[1:]))
    page.reload()
    expect(page.get_by_text("No two images are nearly the same")).to_be_visible()
    expect(page.get_by_text("excluded 47 images")).to_be_visible()
    expect(page.get_by_role("button", name="Undo that step")).to_be_enabled()


def test_an_error_in_add_images_keeps_the_form_and_names_the_upload(page, app, home, finished_run, tmp_path):
    shutil.copytree(finished_run.path, home / "adding")
    (tmp_path / "june.zip").write_text("not a zip")
    with zipfile.ZipFile(tmp_path / "july.zip", "w") as archive:
        archive.writestr("notes.txt", "no image")
    page.goto(f"{app}/review?run=adding&tab=Add+images&add-name=summer")
    for name in ("june.zip", "july.zip"):
        page.locator("input[type=file]").set_input_files(tmp_path / name)
        settle(page)
        click(page, "Add the images")
        expect(page.get_by_test_id("stAlertContentError")).to_be_visible()
        expect(page.get_by_test_id("stAlertContentError")).not_to_contain_text(str(home))
        expect(page.get_by_label("Name of the new run")).to_have_value("summer")
        page.get_by_role("button", name=f"Remove {name}").click()
