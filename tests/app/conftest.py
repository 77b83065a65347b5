import pytest
from playwright.sync_api import expect, sync_playwright

from benchmarks.server import serving
from tests.browser import require_browser

expect.set_options(timeout=40_000)

_NO_OTHER_HOST = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
"""Blocking requests with `route` would switch the browser's cache off, and slow every page."""
_FLAGS = ["--enable-unsafe-swiftshader", "--disable-gpu-compositing", _NO_OTHER_HOST]


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=require_browser(), args=_FLAGS)


@pytest.fixture
def page(browser):
    """A page that may reach only this machine, and must raise no script error. Half the scale is quicker to draw."""
    context = browser.new_context(viewport={"width": 1440, "height": 1000}, device_scale_factor=0.5)
    context.set_default_timeout(40_000)
    page, faults, urls = context.new_page(), [], []
    page.on("pageerror", lambda error: faults.append(str(error)))
    context.on("request", lambda request: urls.append(request.url))
    yield page
    context.close()
    assert faults == []
    assert [url for url in urls if url.startswith("http") and not url.startswith("http://127.0.0.1")] == []


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    return tmp_path_factory.mktemp("runs")


@pytest.fixture(scope="module")
def app(home, browser):
    with serving(home, HF_HUB_OFFLINE="1") as address:
        yield address
