"""The user's own columns and folders: counts by one, a filter, and a notice if the categories follow one."""

from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import streamlit as st

from gcd_app import address, controls, launcher, library, once
from gcd_app.text import plain
from gcd_app.widgets import chart, table
from gcd_core.analysis import columns
from gcd_core.analysis import counts as counting
from gcd_core.export import report
from gcd_core.export.figures import charts, style
from gcd_core.runs.reader import Run
from gcd_core.support.text import counted

_ALL = "*"


def counts(run: Run) -> None:
    names = library.derived(columns.groupable, run)
    without = ", ".join(f"{title}: {count:,}" for title, count in columns.frames_without_boxes(run).items())
    if names:
        _counts_by(run, controls.select("Count the categories by", "count", {name: name for name in names}, width=300))
    else:
        table(report.counts(run.state, None), "counts")
        st.caption("To count by site, give a table with such a column, or keep each site's images in a folder.")
    if without:
        st.caption(f"In all, {without}.")


def _counts_by(run: Run, name: str) -> None:
    with st.container(horizontal=True, vertical_alignment="bottom"):
        per, gap, has_check = None, None, library.derived(Run.spot_check, run) is not None
        if numeric := library.derived(counting.numeric_columns, run):
            per = controls.select("Divide by", "per", {_ALL: "Nothing"} | {each: each for each in numeric}, width=200)
        if library.derived(counting.capture_times, run).notna().any():
            why = "A category's images at one place count as one event until a longer pause."
            gap = controls.optional_number(
                "Minutes between events", "gap", range(100_000), placeholder="Count images", help=why, width=200
            )
    how = counting.Counting(name, None if per == _ALL else per, gap)
    found = library.derived(counting.counts_by, run, how)
    shown, what = counting.for_chart(found), "Boxes, and empty frames" if len(run.frame_table) else "Images"
    if how.per or gap is not None:
        unit = "Events" if gap is not None else "Boxes" if len(run.frame_table) else "Images"
        shown, what = (
            shown.drop(columns="(empty frames)", errors="ignore"),
            unit + f" ÷ {style.plain(how.per)}" * bool(how.per),
        )
    some = f" The chart has the {len(shown)} fullest of {len(found):,} rows." if len(shown) < len(found) else ""
    chart(charts.stacked_bars(shown, what), f"These include what the model sorted and nobody checked.{some}", "counts")
    table(found, "counts")

    st.subheader("True counts, with 95% intervals", anchor=False)
    if has_check or not run.state.open.any():
        table(library.derived(counting.estimates_by, run, how), "counts-with-intervals")
        st.caption(
            "*count* is what the model and you have sorted. *estimate* corrects it for the errors that the spot check "
            "found, by prediction-powered inference, and the true count lies between *low* and *high*."
        )
    else:
        st.caption("Answer a *Spot check* first. It shows how often the model is wrong, and for which categories.")


def only(run: Run) -> tuple[str, str] | None:
    """Draw the filter in the sidebar. Returns the column and the value that are chosen."""
    if not (names := library.derived(columns.groupable, run)):
        return None
    options = {_ALL: "All images"} | {name: name for name in names}
    name = controls.select("Filter by", "where", options, on_change=_choose_column, aside=True)
    if name == _ALL:
        return None
    values = {value or columns.NOT_GIVEN: value for value in sorted(set(run.columns[name]))}
    return name, values[controls.select("Show only", "is", {title: title for title in values}, aside=True)]


def filtered(run: Run) -> np.ndarray:
    """Whether each image passes the filter. The page says so if some do not."""
    if (chosen := only(run)) is None:
        return np.ones(len(run.index), bool)
    passes = (run.columns[chosen[0]] == chosen[1]).to_numpy()
    st.caption(plain(f"Only where {chosen[0]} is {chosen[1] or 'not given'}: {counted(int(passes.sum()), 'image')}."))
    return passes


def notice(run: Run) -> None:
    if sentence := columns.uncorrected(run):
        with st.container(key="notice"):
            st.markdown(plain(sentence))
        return
    for name in list(library.derived(columns.followed, run))[:1]:
        with st.container(horizontal=True, vertical_alignment="center", key="notice"):
            if columns.is_ignored(run, name):
                st.markdown(plain(f"The categories still follow “{name}”, so its values may hold different classes."))
                return
            st.markdown(plain(f"The categories follow “{name}”. Is that a place or a batch, and not the class?"))
            may_repeat = library.is_editable(run) and launcher.can_repeat(run)
            if may_repeat and (out := once.button("Sort again, ignoring it", partial(_sort_again, run, name))):
                address.go("review", {"run": library.name_of(out)})


def _sort_again(run: Run, confounder: str) -> Path:
    source, settings = launcher.repeated(run)
    if run.summary["k_estimated"]:
        settings["k"] = "auto"
    out = library.unused_folder(f"{run.path.name}-adjusted")
    return launcher.train(replace(source, confounder=confounder), settings, out).out


def _choose_column(name: str) -> None:
    address.change({"where": None if name == _ALL else name, "is": None})
