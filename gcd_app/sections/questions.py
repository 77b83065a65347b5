"""Questions by keyboard: the most useful ones, or those of a spot check."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import streamlit as st

from gcd_app import components, controls, editing, library
from gcd_app.text import counted, reporting
from gcd_app.widgets import table
from gcd_core.export import report
from gcd_core.review import questions, spot_check
from gcd_core.review.questions import Question
from gcd_core.runs.reader import Run
from gcd_core.support.labels import is_placeholder
from gcd_core.workflows.review import Review

_AHEAD = 3
_KINDS = {"unnamed": "Sheets for unnamed groups", "always": "Always sheets", "never": "One image at a time"}


@dataclass
class Turns:
    """What this tab has put off or brought forward, by row."""

    skipped: set[int] = field(default_factory=set)
    first: list[int] = field(default_factory=list)


def ask(run: Run) -> None:
    kind = controls.segments("Show", "sheets", _KINDS, label_visibility="collapsed")

    def upcoming(turns: Turns) -> list[Question]:
        return questions.upcoming(run, _AHEAD, kind, turns.first, turns.skipped)

    _component(
        run, f"ask-{kind}", upcoming, _naming_progress, "No question is left. Reload to see those that you skipped."
    )


def check(run: Run) -> None:
    def draw(size: int) -> None:
        with reporting():
            if not len(spot_check.waiting(run.edits.replay())):  # A second click draws no more.
                Review(run).spot_check(size)
            st.rerun()

    def upcoming(_: Turns) -> list[Question]:
        rows = spot_check.waiting(run.edits.replay())[:_AHEAD]
        if not len(rows):
            st.rerun()
        return [questions.about(run, row) for row in rows]

    if len(spot_check.waiting(run.edits.replay())):
        _component(run, "check", upcoming, _check_progress, "The spot check is done.")
        return
    result = spot_check.evaluate(run)
    if result is None:
        st.markdown(
            "How many images have the right name? Answer a random sample to find out. Name the categories first."
        )
    else:
        st.success(result.summary())
        if result.edits_since:
            st.info(f"Since the draw you took {counted(result.edits_since, 'other step')}, whose gain may not show.")
    with st.container(horizontal=True, vertical_alignment="bottom"):
        size = controls.number("Images to draw", "draw", range(5, 2_001), 100, step=25, width=160)
        if st.button("Draw at random", type="primary", disabled=not run.categories().open.any()):
            draw(size)
    editing.undo_bar(run)
    if result is not None:
        table(report.counts(run.categories(), result), "counts")
        st.caption("A category's true count allows for the images that it wrongly holds, and those that it lacks.")


@st.fragment
def _component(
    run: Run,
    name: str,
    upcoming: Callable[[Turns], list[Question]],
    progress: Callable[[Run], tuple[float, str]],
    finished: str,
) -> None:
    key = f"{name}-{run.manifest.id}"
    turns = st.session_state.setdefault(f"turns-{run.path}", Turns())
    inbox = editing.receive(key, lambda command: _carry_out(run, command, turns))
    with reporting():
        share, words = progress(run)
        ledger = run.edits.replay()
        data = {
            "id": f"{key}-{run.path}",
            "run": library.pictured(run),
            "questions": [_packed(run, question) for question in upcoming(turns)],
            "names": [ledger.names[index] for index in np.flatnonzero(run.categories(ledger).sizes)],
            "history": [edit["id"] for edit in run.edits.entries()[-50:]],
            "maySkip": name != "check",
            "share": share,
            "progress": words,
            "finished": finished,
        }
        components.mount("questions", data | inbox.reply(), key, "outbox")


def _carry_out(run: Run, command: editing.Command, turns: Turns) -> str:
    """An edit takes its command's id, by which the page can undo it."""
    action, before = command["action"], run.categories()
    if action == "undo":
        return f"Undone: {editing.describe(run.edits.undo(command['step']), run)}."
    later = before.images.get_indexer(command["later"]).tolist()
    turns.first = [*later, *turns.first]
    if action == "skip":
        passed = set(before.images.get_indexer(command["shown"]).tolist()) - set(later)
        turns.skipped |= passed
        turns.first = [row for row in turns.first if row not in passed]
        return "Skipped."
    images = counted(len(command["images"]), "image")
    if action == "answer":
        run.edits.add("answer", id=command["id"], answers=dict.fromkeys(command["images"], command["name"]))
        after = run.categories()
        (name,) = after.name_of(after.images.get_indexer(command["images"][:1]))
        return f"Named {images} {name}. That moved {counted(after.moved_since(before), 'other image')}."
    run.edits.add("exclude" if action == "exclude" else "unsure", id=command["id"], images=command["images"])
    return f"Excluded {images}." if action == "exclude" else f"Not sure of {images}: no more questions about that."


def _packed(run: Run, question: Question) -> dict[str, Any]:
    names, namer, rows = run.edits.replay().names, library.namer(run), question.rows
    options = [
        {"name": names[index], "remark": "", "examples": components.tile_data(run, examples)}
        for index, examples in question.options
    ]
    these = "is this" if len(rows) == 1 else f"are these {len(rows)}"
    title = f"What {these}?"
    if question.confidence:
        title = f"{these.capitalize()} {options[0]['name']}?"
        options[0]["remark"] = f"{question.confidence:.0%} sure"
    if namer.model and question.confidence < 0.6:
        offered = {str(option["name"]).casefold() for option in options}
        suggested = [name for name in namer.suggest([rows])[0] if name.casefold() not in offered]
        options += [{"name": name, "remark": "suggestion", "examples": []} for name in suggested]
    return {
        "title": title,
        "tiles": components.tile_data(run, rows),
        "large": components.original(run, rows[0], 640) if len(rows) == 1 else "",
        "options": options,
        "accepts": bool(question.confidence),
    }


def _naming_progress(run: Run) -> tuple[float, str]:
    categories = run.categories()
    sizes = categories.sizes
    named = np.array([not is_placeholder(name) for name in categories.names]) & (sizes > 0)
    share = float(sizes[named].sum() / max(1, sizes.sum()))
    return share, (
        f"{share:.0%} of the images have a name · {named.sum():,} of {np.count_nonzero(sizes):,} categories named · "
        f"{counted(int(categories.checked.sum()), 'image')} checked"
    )


def _check_progress(run: Run) -> tuple[float, str]:
    ledger = run.edits.replay()
    total = int(np.count_nonzero(ledger.drawn))
    done = total - len(spot_check.waiting(ledger))
    return float(done / max(1, total)), f"Spot check: {done:,} of {total:,} random images answered"
