"""The lab in a browser, with its real worker."""

import re

import pytest
from playwright.sync_api import expect

from gcd_core import jobs
from gcd_core.errors import GCDError
from gcd_core.runs.reader import Run

_STATE = "(node) => JSON.stringify(node.parentNode.view.frame, (_, value) => value?.buffer ? [...value] : value)"


def press(page, name):
    page.get_by_role("button", name=name, exact=True).first.click()


def test_it_trains_is_steered_restores_from_its_address_saves_and_answers_an_experiment(app, page, home):
    page.goto(f"{app}/lab")
    clock = page.locator(".clock")
    expect(clock).to_contain_text("step 0 ")
    press(page, "Take one step")
    expect(clock).to_contain_text("step 1 ")
    page.get_by_role("slider", name="α, share pulled").fill("2")
    expect(page.locator(".round")).to_contain_text(re.compile("Round 2: .* (29|30)% are pulled"))
    press(page, "Play")
    expect(clock).to_have_text(re.compile(r"step (1[3-9]|[2-9]\d) "))
    press(page, "Pause")
    expect(page).to_have_url(re.compile(r"(?=.*set=1-0-alpha-0.3)(?=.*at=\d\d)"))
    step = re.search(r"at=(\d+)", page.url)[1]
    expect(clock).to_contain_text(f"step {step} ")
    shown = page.locator(".lab").evaluate(_STATE)
    page.reload()
    expect(clock).to_contain_text(f"step {step} ")
    assert page.locator(".lab").evaluate(_STATE) == shown

    press(page, "Save as a run")
    expect(page.get_by_text("Saved as lab.")).to_be_visible()
    assert Run(home / "lab").epochs[-1] == int(step) // 6

    press(page, "K too small")
    expect(page).to_have_url(re.compile("experiment=small-k"))
    page.go_back()
    expect(clock).to_contain_text(f"step {step} ")
    page.goto(f"{app}/lab?sides=2&set=0-1-k-3&experiment=small-k&guess=1&at=118")
    expect(clock).to_contain_text("step 118 ")
    press(page, "Play")
    expect(page.locator(".answer")).to_contain_text("✗ Not this time. Left: K = 4.")

    page.goto(f"{app}/lab?set=0-0-alpha-7")
    expect(page.get_by_text("no setting alpha = 7")).to_be_visible()
    press(page, "Start over")
    expect(clock).to_contain_text("step 0 ")


def test_workers_are_capped_and_a_closed_tab_frees_its_own(monkeypatch):
    monkeypatch.setenv(jobs.LAB_WORKERS_VARIABLE, "2")
    pool = jobs.LabPool()
    first, second = pool.of("a"), pool.of("b")
    try:
        assert pool.of("a") is first is not second
        with pytest.raises(GCDError, match="in use"):
            pool.of("c")
        pool.release("a")
        assert pool.of("c") is first
        pool.release("b")
        pool.release("c")
        assert sorted(worker.process.poll() is None for worker in (first, second)) == [False, True]
    finally:
        first.stop()
        second.stop()
