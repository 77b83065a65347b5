"""Accuracy class by class, for runs that have truth."""

from functools import partial

import numpy as np
import pandas as pd
import streamlit as st

from gcd_app import controls, library, view
from gcd_app.text import plain
from gcd_app.widgets import chart, gallery, table
from gcd_core.analysis import classes, verdicts
from gcd_core.export.figures import charts, matrices, style
from gcd_core.runs.reader import Run

_ORDERS = {"Worst first": ("accuracy", True), "Best first": ("accuracy", False), "By name": ("class", True)}
_HEADINGS = {
    "accuracy": "accuracy (%)",
    "since": "since epoch",
    "probe_before": "probe before (%)",
    "probe_after": "probe after (%)",
}


def per_class(run: Run) -> None:
    names = classes.classes_of(run)
    left, right = st.columns([2, 1])
    with left:
        epoch = view.epoch_slider(run.epochs)
    with right:
        by, ascending = _ORDERS[controls.select_title("Order", "order", _ORDERS)]
    rows = library.derived(_verdicts, run, epoch).sort_values(by, ascending=ascending, kind="stable")
    scores = run.measures(epoch)
    measured = {title: scores[key] for key, (title, _) in style.SCORES.items() if scores[key] is not None}
    chosen = int(controls.chosen("class", {str(index): name for index, name in rows["class"].items()}))
    left, right = st.columns(2)
    with left:
        tally = ", ".join(f"{count} {kind}" for kind, count in rows["verdict"].value_counts().items())
        chart(
            charts.class_bars(rows, "accuracy", "Accuracy (%)", rows.index.get_loc(chosen)),
            f"Each bar is the share of a class's unlabelled images that are in its category. Classes: {tally}. "
            "Click a bar for its verdict and images.",
            "accuracy-by-class",
            lambda point: {"class": rows.index[round(point["x"])], "cell": None},
        )
        st.markdown(" · ".join(f"{title} **{value:.1%}**" for title, value in measured.items()))
        st.caption(
            "All, Old and New first match each category to a class. *By name* does not: it is the share of the known "
            "classes' images that got their own name. *Balanced* is All with every class counting equally."
        )
    with right:
        images = classes.images_of(run, epoch, chosen)
        gallery(
            run,
            images,
            f"{names.names[chosen]}, mistakes first",
            partial(classes.captions, run, epoch),
            most=10,
            epoch=epoch,
        )
        _verdict(run, epoch, rows, chosen)

    focus = view.focus_picker(names, "Follow classes over the epochs", list(rows.index[:3]))
    history, colours = classes.accuracy_history(run), style.class_colours(len(names.names), focus)
    series = {names.names[index]: (history.loc[index], colours[index]) for index in focus}
    chart(charts.lines(series, "Accuracy (%)"), "A jump means that clusters split, merged or swapped.", "class-history")
    columns = [*rows.columns.drop(["sentence", "with"]), "with"]
    table(rows[columns].round(1).rename(columns=_HEADINGS), "accuracy-by-class")


def _verdicts(run: Run, epoch: int) -> pd.DataFrame:
    return verdicts.table(run, epoch, library.derived(verdicts.probes, run))


def _verdict(run: Run, epoch: int, rows: pd.DataFrame, chosen: int) -> None:
    row = rows.loc[chosen]
    with st.container(border=True):
        st.markdown(plain(row["sentence"]))
        focus = ",".join(map(str, verdicts.companions(run, epoch, chosen)))
        wanted = {"run": view.run_name(), "epoch": str(row["since"]), "focus": focus, "colour": "truth"}
        label = f":primary[See epoch {row['since']} on the map →]"
        st.page_link("pages/evolution.py", label=label, query_params=wanted)
        st.caption(
            "A *linear probe* is a simple classifier that is given the true classes, to see what the features allow. "
            "It scores 100% (F1) if it misses none of the class and takes nothing else for it."
        )


def _opening_cell(counts: np.ndarray, shown: list[int]) -> tuple[int, int]:
    """The commonest mistake of the class that is chosen, or else that between any two classes."""
    chosen = controls.whole_number("class", range(max(shown) + 1))
    if chosen not in shown:
        return classes.worst_confusion(counts[:, : len(shown)])
    row = shown.index(chosen)
    mistakes = np.where(np.arange(counts.shape[1]) == row, 0.5, counts[row])
    return row, int(mistakes.argmax())


def confusion(run: Run) -> None:
    names = classes.classes_of(run)
    epoch = view.epoch_slider(run.epochs)
    counts = classes.confusion(run, epoch)
    shown = names.sample(classes.MOST_SHOWN)
    columns = [*shown, len(names.names)] if counts[:, -1].any() else shown
    titles, part = [*names.names, "no class"], counts[np.ix_(shown, columns)]
    row, column = controls.cell("cell", part.shape) or _opening_cell(part, shown)
    left, right = st.columns([3, 2])
    with left:
        down, across = ([titles[at] for at in axis] for axis in (shown, columns))
        figure = matrices.counts(part, down, across, "True class", "Taken for", chosen=(row, column))
        chart(
            figure,
            f"Unlabelled images of {len(shown)} of {len(names.names)} classes, known classes first. The diagonal is "
            "right, and the rest are mistakes. *No class* is a category that stands for none. Click a cell to see its "
            "images.",
            "confusion",
            lambda point: {"cell": f"{round(point['y'])},{round(point['x'])}"},
        )
    with right:
        images = classes.images_of(run, epoch, shown[row], columns[column])
        gallery(run, images, f"{titles[shown[row]]} taken for {titles[columns[column]]}", most=20, epoch=epoch)
