"""Drive the app in a real browser."""

import os
import shutil

import pytest


def require_browser():
    """The path of Chromium or Chrome. Without one a test is skipped, but never in CI."""
    names = (os.environ.get("BROWSER_PATH", "chromium"), "chromium-browser", "google-chrome")
    path = next(filter(None, map(shutil.which, names)), None)
    if path is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("no Chromium on PATH or in BROWSER_PATH")
    return path


def settle(page):
    """Wait until Streamlit has stopped running the page, and check that it raised nothing."""
    for _ in range(2):
        page.wait_for_timeout(250)
        page.wait_for_selector('[data-test-script-state="notRunning"] h1')
    assert page.get_by_test_id("stException").count() == 0


def click(page, name, role="button"):
    page.get_by_role(role, name=name, exact=True).first.click()
    settle(page)


def choose(page, label, option):
    page.get_by_role("combobox", name=label).click()
    page.get_by_role("combobox", name=label).fill(option)
    page.get_by_role("option", name=option).first.click()
    settle(page)


def open_tab(page, name):
    page.get_by_role("tab", name=name).click()
    settle(page)


def click_mark(page, selector, at=0):
    """Click a bar or a point. Plotly lays a sheet over them that takes the pointer."""
    mark = page.locator(selector).nth(at)
    mark.scroll_into_view_if_needed()
    box = mark.bounding_box()
    page.mouse.move(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2, steps=3)
    page.wait_for_timeout(200)
    page.mouse.down()
    page.mouse.up()
    settle(page)
