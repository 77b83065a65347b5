import pytest
from playwright.sync_api import expect, sync_playwright

from benchmarks.server import serving
from tests.browser import require_browser

expect.set_options(timeout=40_000)


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=require_browser(), args=["--enable-unsafe-swiftshader"])


@pytest.fixture
def page(browser):
    """A page that may reach only this machine, and must raise no script error."""
    context = browser.new_context(viewport={"width": 1440, "height": 1000})
    context.set_default_timeout(40_000)
    page, faults = context.new_page(), []
    page.on("pageerror", lambda error: faults.append(str(error)))
    context.route(
        lambda url: url.startswith("http") and not url.startswith("http://127.0.0.1"),
        lambda route: (faults.append(route.request.url), route.abort()),
    )
    yield page
    context.close()
    assert faults == []


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    return tmp_path_factory.mktemp("runs")


@pytest.fixture(scope="module")
def app(home, browser):
    with serving(home, HF_HUB_OFFLINE="1") as address:
        yield address
