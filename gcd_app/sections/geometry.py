"""Prototypes, angles and the collapse measures."""

import streamlit as st

from gcd_app import components, controls, library, view
from gcd_app.render import show
from gcd_app.text import plain
from gcd_app.widgets import chart
from gcd_core.analysis import classes
from gcd_core.cluster.geometry import ideal_cosine
from gcd_core.export import blocks
from gcd_core.export.figures import charts, style
from gcd_core.runs.reader import Run

_MEANINGS = {
    "nc1": "Falls to 0 as every image moves onto its class's mean.",
    "nc2": "Falls to 0 as the class means reach equal, widest angles.",
    "nc3": "Falls to 0 as each class mean points the same way as its prototype.",
    "nc4": "The share of images whose nearest prototype is not that of their nearest class mean.",
}


def span(run: Run) -> None:
    names, matched = classes.classes_of(run), classes.prototype_of_class(run)
    if len(matched) < 3:
        st.info("This picture needs three or more classes that have a prototype.")
        return
    usual = [index for index in dict.fromkeys([*names.sample(3), *matched]) if index in matched]
    label = "Three classes for a plane, or four for a space that you can turn"
    asked = view.focus_picker(names, label, usual[:3], most=4)
    chosen = [index for index in asked if index in matched]
    added = [index for index in usual if index not in chosen][: max(0, 3 - len(chosen))]
    remarks = [f"{names.names[index]} has no prototype, so it is not drawn." for index in asked if index not in matched]
    if added:
        remarks.append(f"To make three classes, the picture adds {', '.join(names.names[index] for index in added)}.")
    st.caption(plain(" ".join(remarks)) or "&nbsp;")
    components.player({library.title(view.run_name()): run}, {"epoch": str(run.epochs[-1])}, chosen + added)
    st.caption(blocks.SPAN_CAPTION)


def angles(run: Run) -> None:
    epoch = view.epoch_slider(run.epochs)
    show(library.derived(blocks.cosines, run, epoch))
    snapshot, k = run.snapshot(epoch), len(run.names)
    groups = {
        f"class means, epoch {run.epochs[0]}": (
            classes.pair_angles(run.snapshot(run.epochs[0]).class_cosines),
            style.NOVEL,
        ),
        f"class means, epoch {epoch}": (classes.pair_angles(snapshot.class_cosines), style.KNOWN),
    }
    if not run.rounds:
        groups["prototypes"] = (classes.pair_angles(snapshot.prototype_cosines), style.PALETTE[2])
    chart(
        charts.angles(groups, classes.ideal_angle(max(2, len(snapshot.class_cosines)))),
        "The angle between every two centred class means. In a simplex ETF all pairs stand on the dashed line.",
        "angles",
    )
    if not run.rounds:
        st.markdown(
            f"This method does not fix its prototypes. Their cosines are on average "
            f"**{classes.etf_distance(snapshot.prototype_cosines):.3f}** away from an ETF's {ideal_cosine(k):.3f}."
        )


def collapse(run: Run) -> None:
    source = "the true classes" if run.has_truth else "the model's own categories, since this run has no truth"
    st.caption(f"The four signs of neural collapse (NC), measured on {source}.")
    for column, (measure, title) in zip([*st.columns(2), *st.columns(2)], charts.COLLAPSE.items(), strict=True):
        with column:
            st.markdown(f"**{title}**")
            chart(charts.collapse(run.history, measure), _MEANINGS[measure], measure)


def sandbox() -> None:
    show(blocks.simplex(controls.number("K, the number of classes", "k", range(2, 201), 4, slider=True)))
