"""Find images: by text, by name, by likeness or by a lasso; and those that look like faults in the data."""

import numpy as np
import streamlit as st

from gcd_app import address, controls, library, steps
from gcd_app.sections import columns, selection
from gcd_app.text import plain
from gcd_app.widgets import table
from gcd_core.export import player
from gcd_core.review import cards, disputes
from gcd_core.review.cards import near_misses
from gcd_core.review.issues import likely_mistakes, near_duplicates
from gcd_core.runs.reader import Run
from gcd_core.support.text import counted


def find(run: Run) -> None:
    steps.undo_bar(run)
    images, namer = run.index, library.namer(run)
    like, lasso = address.get("like"), player.lassoed(run, address.get("lasso"))
    with st.container(horizontal=True, vertical_alignment="bottom"):
        ways = {"text": "What it shows", "name": "Its file name"} if namer.model else {"name": "Its file name"}
        way = controls.select("Find an image by", "by", ways, on_change=lambda way: _search(by=way), width=170)
        text = controls.text("Search", "search", on_change=lambda text: _search(search=text or None), width=300)
        most = 0
        if like or way == "text":
            most = controls.number("Best matches", "best", range(1, 1_001), 24, step=12, width=150)
    if like and like not in images:
        controls.not_on_offer("like", "This run has no image of that name.")
    if address.get("lasso") and lasso is None:
        controls.not_on_offer("lasso", "It was drawn on another run.")
    passes = columns.filtered(run)
    if like in images:
        ranked = cards.similar(run.model, images.get_loc(like), most if passes.all() else len(images))[0]
        rows, heading = ranked[passes[ranked]][:most], f"Most like {like}"
    elif lasso is not None:
        rows, heading = lasso[passes[lasso]], "Your lasso"
    elif text and way == "text":
        with st.spinner("Reading the text…"):
            ranked = namer.search(text)
        rows, heading = ranked[passes[ranked]][:most], f"Most like “{text}”"
    else:
        matches = np.flatnonzero(images.str.contains(text, case=False, regex=False) & passes)
        rows, heading = matches[np.argsort(images[matches])], f"Names with “{text}”" if text else "All images"
    st.markdown(f"**{plain(heading)}** · {counted(len(rows), 'image')}")
    if len(rows):
        selection.show(run, rows, "found")


def one_class(run: Run) -> None:
    """A category's least sure images, and the near misses outside it."""
    steps.undo_bar(run)
    state = run.state
    live = {state.names[at]: at for at in sorted(np.flatnonzero(state.sizes), key=state.sizes.__getitem__)}
    with st.container(horizontal=True, vertical_alignment="bottom"):
        name = controls.select("Class, the rarest first", "checked-class", {name: name for name in live}, width=300)
        side = controls.segments("Show", "side", {"both": "Both", "inside": "Its images", "outside": "Near misses"})
    members = np.flatnonzero(state.category == live[name])
    members = members[np.argsort(state.confidence[members], kind="stable")]
    misses = library.derived(lambda run, at: near_misses(run.model, run.state, at, 30), run, live[name])
    st.caption(
        "Its own images come first, the least sure at the start. The near misses are the most similar images that are "
        "in other categories. Tick those that have the wrong name, and correct them."
    )
    rows = {"both": np.append(members[:30], misses), "inside": members, "outside": misses}[side]
    if len(rows):
        selection.show(run, rows, "one-class")
    else:
        st.info("No unanswered image lies outside this category.")


def doubts(run: Run) -> None:
    steps.undo_bar(run)
    kinds = {"labels": "Labels that are probably wrong", "duplicates": "Near-duplicates"}
    first = "labels" if run.manifest.known else "duplicates"
    if run.store.disputes() or address.get("doubts") == "disputes":
        kinds, first = {"disputes": "Reviewers disagree", **kinds}, "disputes"
    kind = controls.segments("Doubts", "doubts", kinds, first, label_visibility="collapsed")
    {"disputes": _disputes, "labels": _mistakes, "duplicates": _duplicates}[kind](run)


def _search(**changes: str | None) -> None:
    address.change({**changes, "lasso": None, "like": None})


def _disputes(run: Run) -> None:
    found = disputes.table(run.state, run.store.disputes())
    if found.empty:
        st.info("The reviewers agree on every image.")
        return
    words = found["category"] + ", or " + found["also called"] + "?"
    st.caption("Two reviewers gave each of these different names. The later name counts until you give it one more.")
    selection.show(run, found.index.to_numpy(), "disputes", lambda rows: words[rows].tolist())
    table(found, "disputes")


def _mistakes(run: Run) -> None:
    found = library.derived(lambda run: likely_mistakes(run.model, run.state), run)
    if found.empty:
        st.info("No labelled image lies among the images of another category.")
        return
    words = found["label"] + ", or " + found["looks like"] + "?"
    st.caption(
        "Each lies among the images of another category. Give it the right name, or its own again to confirm it."
    )
    selection.show(run, found.index.to_numpy(), "mistakes", lambda rows: words[rows].tolist())
    table(found, "mistakes")


def _duplicates(run: Run) -> None:
    found = library.derived(lambda run: near_duplicates(run.model, run.state), run)
    if found.empty:
        st.info("No two images are nearly the same.")
        return
    st.caption(f"{counted(found['group'].max(), 'group')} of images that are nearly the same. None is left out.")
    selection.show(run, found.index.to_numpy(), "duplicates", lambda rows: [f"group {n}" for n in found["group"][rows]])
    table(found, "duplicates")
