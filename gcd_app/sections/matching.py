"""The Semantic Consistency Matcher's tables, and top-α selection."""

from functools import partial

import numpy as np
import pandas as pd
import plotly.graph_objects as go
import streamlit as st

from gcd_app import controls, library, view
from gcd_app.render import show
from gcd_app.widgets import Point, chart, gallery, table
from gcd_core.analysis import classes, rounds
from gcd_core.analysis.classes import key_epochs
from gcd_core.export import blocks
from gcd_core.export.blocks import FOUND, RENUMBERED, ROUND
from gcd_core.export.figures import matrices
from gcd_core.runs.reader import Run
from gcd_core.support.text import counted

_OFF = "SCM was off, so each cluster and each known class takes the prototype with the same number."


def overlaps(run: Run) -> None:
    epoch = view.epoch_slider(run.rounds[1:], ROUND, default=0)
    counts, ids = library.derived(rounds.shown_overlaps, run, epoch)
    chosen = controls.cell("cell", (2, len(ids), len(ids))) or (1, *classes.worst_confusion(counts[1]))
    *sides, beside = st.columns([4, 4, 2.2])
    for at, shown in enumerate(library.derived(blocks.overlaps, run, epoch, chosen)):
        with sides[at]:
            chart(shown.figure, f"{shown.caption} Click any cell.", shown.name, partial(_cell, at))
    (current, previous), row, column = rounds.with_previous(run, epoch), ids[chosen[1]], ids[chosen[2]]
    axis, assigned = (RENUMBERED, current.targets) if chosen[0] else (FOUND, current.clusters)
    images = np.flatnonzero((assigned == row) & (previous.targets == column))
    with beside:
        gallery(
            run,
            images,
            f"{axis}: {row} · Previous prototype: {column}",
            partial(rounds.class_names, run),
            most=6,
            epoch=epoch,
        )


def tables(run: Run) -> None:
    epoch = view.epoch_slider(run.rounds[1:], ROUND, default=0)
    current, previous = rounds.with_previous(run, epoch)
    on = run.settings["scm"]
    left, right = st.columns(2)
    with left:
        st.markdown("**Step 1: cluster to prototype**")
        st.caption("The renumbering under which the most images keep last round's prototype." if on else _OFF)
        table(rounds.permutation_table(current, previous), "permutation")
    with right:
        st.markdown("**Step 2: known class to prototype**")
        st.caption("Each known class takes the prototype whose cluster holds its labelled images." if on else _OFF)
        table(rounds.class_table(run, current), "class-prototypes")


def flow(run: Run) -> None:
    names = classes.classes_of(run)
    default = names.sample(6) if len(names.names) > 12 else []
    focus = view.focus_picker(names, "Follow the images of", default)
    chart(
        library.derived(_flow_diagram, run, focus),
        "Each column is a round and each box a prototype. A band that changes colour is a group of images that was "
        "given a new target.",
        "flow",
    )
    twins = library.runs_where(lambda other: _is_twin(run, other))
    show([library.derived(lambda *runs: blocks.churn(runs), run, *list(twins.values())[:1])])


def selection(run: Run) -> None:
    epoch = view.epoch_slider(run.rounds, ROUND, default=0)
    current = run.round(epoch)
    show([blocks.selection_text(run, epoch)])
    sizes = pd.Series(current.targets).value_counts().sort_index()
    options = {str(at): f"{at} ({counted(size, 'image')})" for at, size in sizes.items()}
    groups = rounds.kept_and_dropped(current, int(controls.select("Prototype", "prototype", options, width=240)))
    for side, heading, rows in zip(st.columns(2), ("Kept", "Dropped"), groups, strict=True):
        with side:
            gallery(run, rows, heading, partial(rounds.class_names, run), 18, f"-{heading.lower()}", epoch)


def _flow_diagram(run: Run, focus: list[int]) -> go.Figure:
    chosen = np.isin(classes.membership(run), focus) if focus else np.ones(len(run.labels), dtype=bool)
    epochs = key_epochs(run.rounds, 7)
    return matrices.flow_diagram(rounds.flows(run, epochs, chosen), epochs)


def _cell(which: int, point: Point) -> dict[str, str]:
    return {"cell": f"{which},{round(point['y'])},{round(point['x'])}"}


def _is_twin(run: Run, other: Run) -> bool:
    """The same run but for SCM."""
    flipped = {**run.settings, "scm": not run.settings["scm"], "device": other.settings.get("device")}
    return (
        other.settings == flipped and other.manifest.fingerprint == run.manifest.fingerprint and len(other.rounds) > 1
    )
