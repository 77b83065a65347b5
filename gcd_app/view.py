"""The run, epoch and classes in focus, which the pages that show a run share through the address."""

import math
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NoReturn

import streamlit as st

from gcd_app import address, controls, launcher, library
from gcd_app.text import plain, reporting
from gcd_app.widgets import typed_path
from gcd_core import jobs
from gcd_core.analysis.classes import Classes, classes_of
from gcd_core.analysis.overview import describe
from gcd_core.api import open_run
from gcd_core.errors import GCDError
from gcd_core.runs.format import MANIFEST, SUMMARY
from gcd_core.runs.reader import Run
from gcd_core.support import read_only

_SUITED = {"shortcuts": library.CLEARGCD, "compare": "demo:ncgcd"}
"""The bundled run that a page opens on, where the first does not suit it."""
_NO_CLASS = "none"


class NothingToShow(Exception):
    """The page has said why."""


def run_name() -> str:
    return address.get("run") or _SUITED.get(address.page(), library.DEMO)


def carried_to(page: str) -> dict[str, str]:
    """What a link to another page takes along from the last page that showed a run.

    An epoch and a focus belong to one run, so they travel with that run's name or not at all.
    """
    shared, was_chosen = st.session_state.get("shared", ({}, False))
    if not was_chosen and page in _SUITED and shared.get("run") != _SUITED[page]:
        return {}
    if page == "review" and shared.get("run", library.DEMO).startswith("demo:"):
        return {}  # Review then opens the user's own latest run.
    return dict(shared)


def remember() -> None:
    """Keep this page's view for `carried_to`. Beside a longer run, the epoch may be past this run's last."""
    shared = address.values(address.SHARED)
    if shared:
        shared["run"] = run_name()
    with suppress(GCDError, IndexError):
        if (epoch() or 0) > (last := library.open_run(run_name()).epochs[-1]):
            shared["epoch"] = str(last)
    st.session_state["shared"] = shared, bool(address.get("run"))


def open_latest() -> None:
    """Where the address names no run, name the user's latest, even if it is still training."""
    if address.get("run") or read_only.is_on():
        return
    own = {name: path for name, path in library.runs().items() if path.is_relative_to(library.home())}
    begun = {name: (path / MANIFEST).stat().st_mtime for name, path in own.items()}
    for job in jobs.list_jobs(library.home()):
        if job.state == "running" and job.arguments[0] == "train":
            begun[library.name_of(job.out)] = job.record["started"]
    if begun:
        address.follow(address.values() | {"run": max(begun, key=begun.__getitem__)})


def choose(name: str) -> None:
    """All else in the address belongs to the run that was shown."""
    address.replace({"run": name, **address.values(["colour", "tab"])})


def run_picker() -> None:
    names = {name: library.title(name) for name in [*library.runs(), run_name()]}
    with st.sidebar:
        where = None if read_only.is_on() else plain(f"The bundled runs, and yours from {library.home()}.")
        controls.select("Run", "run", names, run_name(), choose, help=where)
        if read_only.is_on():
            return
        with st.popover("Open from elsewhere", type="tertiary"), st.form("elsewhere", border=False), reporting():
            path = st.text_input("Run folder")
            if st.form_submit_button("Open") and path:
                choose(library.name_of(open_run(typed_path(path)).path))
                st.rerun()


def run_where(applies: Callable[[Run], bool], reason: str) -> Run:
    """The chosen run. If the page does not apply to it, say why, offer one that it does apply to, and stop."""
    job = jobs.job_for(library.home(), library.home() / run_name())
    if job and job.state == "running" and not (job.out / MANIFEST).exists():
        _wait_for(job.out)
    if job and job.state == "failed" and not (job.out / MANIFEST).exists():
        raise GCDError(job.error)
    run = library.open_run(run_name())
    if run.is_preview:
        _preview_notice(run.folder)
    if applies(run):
        st.caption(plain(" · ".join([describe(run), *run.manifest.notes])))
        _check_address(run)
        return run
    if job and job.state == "running" and not run.is_preview:
        _wait_for(job.out)
    if not run.finished or run.is_preview:
        how = "Its job is on the Train page." if job else "To resume it, repeat its command, or its form and name."
        reason = f"This run has not got that far yet. {how}"
    elif not run.epochs:
        reason = "This run kept only its measures, not its maps."
    st.info(reason)
    for name in list(library.runs_where(applies))[:1]:
        st.button(plain(f"Show {library.title(name)} instead"), on_click=choose, args=(name,), type="primary")
    raise NothingToShow


def other_run(label: str, names: Sequence[str], applies: Callable[[Run], bool]) -> str:
    """A second run. The address may name one that is not listed, such as a sweep's."""
    wanted = address.get("with")
    with suppress(GCDError):
        if wanted and wanted not in (*names, run_name()) and applies(library.open_run(wanted)):
            names = [*names, wanted]
    chosen = controls.select(label, "with", {name: library.title(name) for name in names}, width=380)
    st.caption(plain(describe(library.open_run(chosen))))
    return chosen


def epoch() -> float | None:
    try:
        wanted = float(address.get("epoch"))
    except ValueError:
        return None
    return wanted if math.isfinite(wanted) else None


def epoch_slider(epochs: Sequence[int], label: str = "Epoch", default: int = -1) -> int:
    """A slider over `epochs` that stands nearest to the shared epoch, or else at `epochs[default]`."""
    wanted = epoch()
    chosen = epochs[default] if wanted is None else min(epochs, key=lambda each: abs(each - wanted))
    if len(epochs) > 1:
        st.select_slider(label, epochs, key=controls.linked("epoch", chosen))
    return chosen


def focus_of(classes: Classes) -> list[int]:
    parts = address.get("focus").split(",")
    numbers = dict.fromkeys(int(part) for part in parts if part.isdecimal() and len(part) < 9)
    return [index for index in numbers if index < len(classes.names)][:10]


def focus_picker(classes: Classes, label: str, default: Sequence[int] = (), most: int = 10) -> list[int]:
    """Choose classes. `default` stands in while nothing is in focus, until the user clears it."""
    focus = focus_of(classes) or ([] if address.get("focus") == _NO_CLASS else [int(index) for index in default])
    if len(focus) > most:
        st.caption(f"{len(focus)} classes are in focus, and this view takes the first {most}.")
    st.multiselect(
        label,
        range(len(classes.names)),
        format_func=classes.names.__getitem__,
        max_selections=most,
        placeholder="Choose classes",
        key=controls.linked("focus", focus[:most], lambda chosen: ",".join(map(str, chosen)) or _NO_CLASS),
    )
    return focus[:most]


def _wait_for(folder: Path) -> NoReturn:
    st.info("Your run is still training. This page will show it when it is ready.")
    launcher.job_list(lambda job: job.out == folder, opens="review")
    raise NothingToShow


@st.fragment(run_every=3.0)
def _preview_notice(folder: Path) -> None:
    """The page changes over only when asked, so that nothing moves under a hand."""
    if (folder / SUMMARY).exists():
        if st.button("The full run is ready, with all your answers. Show it", type="primary"):
            st.rerun()
        return
    job, state = jobs.job_for(library.home(), folder), "The full run will replace it"
    if job is not None and job.state == "running":
        progress = job.progress
        state = f"The full run ({progress['stage']}: {progress['done']:,} of {progress['total']:,}) will replace it"
    st.info(f"**This is a preview,** from small views and no training. {plain(state)}, and keep every answer.")


def check_epoch(runs: Collection[Run]) -> None:
    first, last, wanted = min(run.epochs[0] for run in runs), max(run.epochs[-1] for run in runs), epoch()
    if address.get("epoch") and (wanted is None or not first <= wanted <= last):
        controls.not_on_offer("epoch", f"The epochs are {first} to {last}.")


def _check_address(run: Run) -> None:
    if address.page() != "compare":  # Two runs share the clock there.
        check_epoch([run])
    classes, focus = classes_of(run), address.get("focus")
    if focus not in ("", _NO_CLASS) and len(focus_of(classes)) < len(set(focus.split(","))):
        controls.not_on_offer("focus", f"It takes up to ten class numbers from 0 to {len(classes.names) - 1}.")
