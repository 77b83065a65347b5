from functools import partial

import streamlit as st

from gcd_app import library, shell, view
from gcd_app.controls import sections
from gcd_app.sections import comparison
from gcd_core.analysis.comparison import split_of
from gcd_core.runs.reader import Run


def applies(run: Run) -> bool:
    return run.finished and bool(run.epochs)


with shell.page("compare", "Compare runs"):
    first = view.run_where(applies, "This run cannot be compared.")
    name, split = view.run_name(), first.manifest.fingerprint
    others = library.runs_where(lambda run: applies(run) and run.path != first.path)
    same_split_first = sorted(others, key=lambda other: others[other].manifest.fingerprint != split)
    other = view.other_run("Compare with", same_split_first, applies)
    runs = {library.title(each): library.open_run(each) for each in (name, other)}
    view.check_epoch(runs.values())
    if library.open_run(other).manifest.fingerprint != split and split_of(library.open_run(other)) != split_of(first):
        st.warning("These runs have different images or labels, so their accuracies cannot be compared fairly.")
    sections(
        {
            "Players": partial(comparison.players, runs),
            "Results": partial(comparison.results, runs),
            "Per class": partial(comparison.per_class, runs),
            "Kinds of error": partial(comparison.errors, runs),
            "All runs": comparison.all_runs,
        }
    )
