"""Questions by keyboard: the most useful ones, or those of a spot check."""

from typing import Any

import numpy as np
import streamlit as st

from gcd_app import components, controls, library, steps
from gcd_app.mounting import mount
from gcd_app.widgets import table
from gcd_core.export import report
from gcd_core.review import questions, spot_check
from gcd_core.review.edits import steps_since_draw
from gcd_core.review.labels import ReviewState
from gcd_core.review.questions import Question
from gcd_core.runs.reader import Run
from gcd_core.support.labels import is_placeholder
from gcd_core.support.text import counted

_AHEAD = 3
_KINDS = {"unnamed": "Many at once for unnamed groups", "always": "Always many at once", "never": "One image at a time"}


def ask(run: Run) -> None:
    question, choice = st.container(), st.container()
    with choice:
        kind = controls.segments("How to ask", "sheets", _KINDS)
    seen, state, turns = steps.seen(run), run.state, steps.turns(run)
    upcoming = questions.upcoming(run.model, state, _AHEAD, kind, turns.first, turns.skipped)
    with question:
        _show(run, f"ask-{kind}", seen, upcoming, *_naming_progress(state))


def check(run: Run) -> None:
    seen, log = steps.seen(run), run.store.read()
    if len(waiting := spot_check.waiting(state := log.state)):
        total = int(np.count_nonzero(state.drawn))
        done, upcoming = total - len(waiting), [questions.about(run.model, state, row) for row in waiting[:_AHEAD]]
        _show(run, "check", seen, upcoming, done / total, f"Spot check: {done:,} of {total:,} random images answered")
        return
    steps.undo_bar(run)
    result = library.derived(Run.spot_check, run)
    if result is None:
        st.markdown(
            "How many images have the right name? Answer a random sample to find out. Name the categories first."
        )
    else:
        st.success(result.summary())
        st.markdown(result.unfound_summary())
        if since := steps_since_draw(state, log.edits):
            st.info(f"Since the draw you took {counted(since, 'other step')}, whose gain may not show.")
    if state.open.any():
        with st.container(horizontal=True, vertical_alignment="bottom"):
            size = controls.number("Images to draw", "draw", range(5, 2_001), 100, step=25, width=160)
            batch = "0"
            if (last := int(run.batches.max())) > 1:
                batches = {str(number): f"Batch {number}" for number in range(1, last + 1)}
                batch = controls.select("From", "batch", {"0": "All images"} | batches, width=160)
            steps.button(
                run, "Draw at random", "check", primary=True, box="Images to draw", count=size, batch=int(batch)
            )
    if result is not None:
        table(report.counts(state, result), "counts")
        st.caption("A category's true count allows for the images that it wrongly holds, and those that it lacks.")


def _show(run: Run, name: str, seen: dict[str, Any], upcoming: list[Question], share: float, progress: str) -> None:
    steps.undo_bar(run)
    state, key = run.state, f"{name}-{run.manifest.id}"
    data = {
        "id": f"{key}-{run.path}",
        "run": library.pictured(run),
        "questions": [_packed(run, question) | {"view": seen} for question in upcoming],
        "names": [state.names[index] for index in np.flatnonzero(state.sizes)],
        "maySkip": name != "check",
        "share": share,
        "progress": progress,
        "finished": "No question is left. Reload to see those that you skipped.",
    }
    mount("questions", data, key)


def _packed(run: Run, question: Question) -> dict[str, Any]:
    names, namer, rows = run.state.names, library.namer(run), question.rows
    options = [
        {"name": names[index], "remark": "", "examples": components.tile_data(run, examples)}
        for index, examples in question.options
    ]
    these = "is this" if len(rows) == 1 else f"are these {len(rows)}"
    title = f"What {these}?"
    if question.confidence:
        title = f"{these.capitalize()} {options[0]['name']}?"
        options[0]["remark"] = f"{question.confidence:.0%} sure"
    if question.confidence < 0.6:
        offered = {str(option["name"]).casefold() for option in options}
        suggested = [name for name in namer.suggest(rows) if name.casefold() not in offered]
        options += [{"name": name, "remark": "suggestion", "examples": []} for name in suggested]
    return {
        "title": title,
        "tiles": components.tile_data(run, rows),
        "large": components.original(run, rows[0], 640) if len(rows) == 1 else "",
        "options": options,
        "accepts": bool(question.confidence),
    }


def _naming_progress(state: ReviewState) -> tuple[float, str]:
    sizes = state.sizes
    named = np.array([not is_placeholder(name) for name in state.names]) & (sizes > 0)
    share = float(sizes[named].sum() / max(1, sizes.sum()))
    return share, (
        f"{share:.0%} of the images have a name · {named.sum():,} of {np.count_nonzero(sizes):,} categories named · "
        f"{counted(int(state.checked.sum()), 'image')} checked"
    )
