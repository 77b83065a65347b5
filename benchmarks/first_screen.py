"""The time from launching the app to its first screen in Chromium, beside that of another checkout."""

import shutil
import time
from pathlib import Path

import pandas as pd
from playwright.sync_api import Browser, sync_playwright

from benchmarks import common
from benchmarks.server import serving


def first_screen(browser: Browser, checkout: Path, runs: Path) -> float:
    """Seconds until the photos of the front door are drawn, in a browser with an empty cache."""
    with browser.new_context(viewport={"width": 1440, "height": 900}) as context:
        page, began = context.new_page(), time.perf_counter()
        with serving(runs, PYTHONPATH=str(checkout)) as app:
            page.goto(app)
            page.wait_for_selector(".heaps canvas")
            return time.perf_counter() - began


def main() -> None:
    command = common.parser(__doc__, data="")
    command.add_argument("--against", type=Path, help="a checkout of another version")
    command.add_argument("--launches", type=int, default=5)
    options = command.parse_args()
    options.out.mkdir(parents=True, exist_ok=True)
    checkouts = {"This version": Path(__file__).resolve().parents[1]}
    checkouts |= {options.against.name: options.against.absolute()} if options.against else {}
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        launches = [
            {name: first_screen(browser, path, options.out.absolute()) for name, path in checkouts.items()}
            for _ in range(options.launches + 1)
        ]
    seconds = pd.DataFrame(launches[1:]).agg(["median", "min", "max"])  # The first launch compiles the modules.
    print(common.markdown(seconds.T.round(2).reset_index(names="Seconds")))


if __name__ == "__main__":
    main()
