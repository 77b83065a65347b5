"""How fast the app answers in Chromium: changing page, playing, and the lab."""

import os
import shutil
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
from playwright.sync_api import Page, sync_playwright

from benchmarks import common
from benchmarks.server import serving
from gcd_core import cli

_PAGES = ("Accuracy by class", "Geometry", "Cluster matching", "Compare", "Map over time")
_FRAMES = """() => new Promise((done) => {
  const [start, frames] = [performance.now(), []];
  const tick = (now) => (frames.push(now), now - start < 900 ? requestAnimationFrame(tick) : done(frames.length / 0.9));
  requestAnimationFrame(tick);
})"""
_LABS = {
    "four classes, two sides": "sides=2",
    "ten classes, two sides": "setup=ten&sides=2",
    "beside its t-SNE map": "experiment=tsne",
}
_LAB_RATES = """(node) => new Promise((done) => {
  const [lab, start] = [node.parentNode.view.view, performance.now()];
  let frames = 0;
  const draw = lab.draw.bind(lab);
  lab.draw = (theme) => (frames++, draw(theme));
  setTimeout(() => done([frames, lab.step].map((count) => (1000 * count) / (performance.now() - start))), 8000);
})"""


def answer(page: Page, act: Callable[[], None]) -> float:
    """Seconds from an action until Streamlit has run the page and the browser has drawn it."""
    page.wait_for_timeout(500)
    page.evaluate("""() => {
      const app = document.querySelector("[data-test-script-state]");
      let began;
      for (const kind of ["pointerup", "keyup"]) addEventListener(kind, () => (began ??= performance.now()), true);
      window.answered = new Promise((done, fail) => {
        const stop = () => requestAnimationFrame(() => done(performance.now() - began));
        new MutationObserver(() => app.dataset.testScriptState === "notRunning" && stop())
          .observe(app, { attributeFilter: ["data-test-script-state"] });
        setTimeout(() => fail(new Error("The page did not answer.")), 30000);
      });
    }""")
    act()
    return float(page.evaluate("window.answered")) / 1000


def browse(page: Page) -> str:
    """Open each page and its tabs."""
    times = {}
    for name in _PAGES:
        times[name] = answer(page, page.get_by_role("link", name=name).click)
        for tab in page.get_by_role("tab").all()[1:4]:
            times[f"{name}, {tab.inner_text()}"] = answer(page, tab.click)
    slowest = max(times, key=times.__getitem__)
    return f"median {np.median(list(times.values())):.1f} s, slowest {times[slowest]:.1f} s ({slowest})"


def lab(page: Page, app: str) -> dict[str, str]:
    """With the whole browser held to one core. Frames are counted as they are drawn."""
    for process in psutil.Process().children(recursive=True):
        with suppress(psutil.Error, OSError):
            for thread in process.threads() if "chrom" in process.name() else ():
                os.sched_setaffinity(thread.id, [min(os.sched_getaffinity(0))])
    rows = {}
    for title, query in _LABS.items():
        page.goto(f"{app}/lab?{query}")
        page.get_by_text("step 0 ").wait_for()
        page.get_by_role("button", name="Play", exact=True).click()
        frames, steps = page.locator(".lab").evaluate(_LAB_RATES)
        rows[f"The lab on one core, {title}"] = f"{frames:.0f} frames/s, {steps:.0f} steps/s"
    return rows


def many_points(out: Path) -> None:
    """Three epochs of 20,000 made-up vectors, to load the player."""
    rng, truth = np.random.default_rng(0), np.arange(20_000) % 20
    embeddings = [np.eye(20)[truth] + rng.normal(0, noise, (20_000, 20)) for noise in (0.3, 0.2, 0.1)]
    np.savez(out / "points.npz", embeddings=embeddings, labels=truth, epochs=[0, 10, 20])
    cli.main(["import", f"{out}/points.npz", "--known-classes=10", "--set=map_points=20000", f"--out={out}/points"])


def main() -> None:
    command = common.parser(__doc__, data="")
    command.add_argument(
        "runs", nargs="*", help="runs of NC-GCD or auto in the --out folder whose pages are to be timed"
    )
    options = command.parse_args()
    many_points(options.out)
    rows = {}
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 1440, "height": 900})
        with serving(options.out.absolute()) as app:
            page.goto(f"{app}/evolution?run=points&colour=truth")
            page.get_by_role("button", name="Play", exact=True).click()  # It plays for one second.
            rows["Playing 20,000 points"] = f"{page.evaluate(_FRAMES):.0f} frames/s"

            for run in options.runs:
                for visit in ("first", "second"):
                    page.goto(f"{app}/evolution?run={run}")
                    page.wait_for_selector("canvas.map")
                    rows[f"A page or tab of {run}, {visit} visit"] = browse(page)

            rows |= lab(page, app)
    print(common.markdown(pd.DataFrame(rows.items(), columns=["", "Measured"])))


if __name__ == "__main__":
    main()
