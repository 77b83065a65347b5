"""Two runs side by side, and all runs in a table."""

from functools import partial

import pandas as pd
import plotly.graph_objects as go
import streamlit as st

from gcd_app import components, controls, library
from gcd_app.text import plain
from gcd_app.widgets import chart, gallery, table
from gcd_core.analysis import classes
from gcd_core.analysis.comparison import COMMON_READOUT, Comparison, by_method, split_of
from gcd_core.analysis.overview import runs_table
from gcd_core.export.figures import charts
from gcd_core.runs.reader import Run

_NO_TRUTH = "This needs the true classes of both runs' unlabelled images. The players work without them."


def players(runs: dict[str, Run]) -> None:
    components.player(runs)
    st.caption("One clock, zoom and selection for both maps. Lasso images in one to find them in the other.")


def results(runs: dict[str, Run]) -> None:
    """Of the two runs, or of every run on the first one's split."""
    first = next(iter(runs.values()))
    if not first.has_truth:
        st.info(_NO_TRUTH)
        return
    split, among = split_of(first), {"two": "These two", "split": "All on the first one's split"}
    if any(split_of(run) != split for run in runs.values()):
        del among["two"]
    if controls.segments("Runs", "among", among) == "two":
        chosen = list(runs.values())
        found = library.derived(lambda *_: Comparison({name: [run] for name, run in runs.items()}), *chosen)
    else:
        chosen = [first, *library.runs_where(lambda run: run.finished and split_of(run) == split).values()]
        found = library.derived(lambda *each: Comparison(by_method(each)), *chosen)
    chart(charts.start_own_and_common(found.runs), f"Each mark is one run. {COMMON_READOUT}", "comparison")
    table(found.table, "comparison", height="content")
    if len(found.differences):
        table(found.printed_differences, "paired-differences", height="content")
        st.caption(
            "A difference is clear if its interval excludes zero. An interval that is paired by classes says nothing "
            "of how much another seed would change the result. For that, train each method with three seeds."
        )


def per_class(runs: dict[str, Run]) -> None:
    (first_name, first), (second_name, second) = runs.items()
    if not (first.has_truth and second.has_truth):
        st.info(_NO_TRUTH)
        return
    rows = library.derived(classes.class_differences, first, second)
    if rows.empty:
        st.info("These runs have no class in common.")
        return
    names = rows["class"].tolist()
    name = controls.chosen("class", {name: name for name in names})
    chart(
        library.derived(_differences, first, second, name),
        plain(f"The largest differences first. Above zero, {second_name} did better than {first_name}. Click a bar."),
        "class-differences",
        lambda point: {"class": names[round(point["x"])]},
    )
    for side, which, (title, run) in zip(st.columns(2), ("", "-other"), runs.items(), strict=True):
        with side:
            images = classes.images_of(run, run.epochs[-1], run.manifest.classes.index(name))
            heading = f"{name} in {title}, mistakes first"
            gallery(run, images, heading, partial(classes.captions, run, run.epochs[-1]), 12, which)
    table(rows.round(1).rename(columns={"first": f"{first_name} (%)", "second": f"{second_name} (%)"}), "differences")


def _differences(first: Run, second: Run, chosen: str) -> go.Figure:
    rows = classes.class_differences(first, second)
    return charts.class_bars(
        rows, "difference", "Difference in accuracy (points)", rows["class"].tolist().index(chosen)
    )


def errors(runs: dict[str, Run]) -> None:
    if not all(run.has_truth for run in runs.values()):
        st.info(_NO_TRUTH)
        return
    kinds = pd.DataFrame({name: classes.error_kinds(run, run.epochs[-1]) for name, run in runs.items()}).T
    chart(
        charts.grouped_bars(kinds, "Share of the unlabelled images (%)"),
        "Mistakes at the last epoch. *Old* is a known class and *new* a novel one: new→old is an image of a novel "
        "class that was taken for a known one.",
        "error-kinds",
    )


def all_runs() -> None:
    runs = library.runs_where(lambda run: run.finished and "k" in run.summary)
    table(runs_table({library.title(name): run for name, run in runs.items()}), "runs")
    st.caption(
        "Accuracy in percent at the last epoch. Compare only rows with the same split. Each row is one seed; "
        "a sweep gives means over several."
    )
