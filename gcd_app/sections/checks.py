"""Reasons to trust a run, or not, when there is no truth."""

from dataclasses import replace

import pandas as pd
import streamlit as st

from gcd_app import address, launcher, library, once
from gcd_app.text import plain
from gcd_app.widgets import chart, table
from gcd_core.analysis import columns
from gcd_core.cli import commands
from gcd_core.export.figures import charts
from gcd_core.jobs import Job
from gcd_core.review import issues
from gcd_core.runs.reader import Run
from gcd_core.support import read_only

_BY_GAIN = (
    "The images are joined step by step into one tree. A score that was fitted on other collections predicts how much "
    "accuracy each join gains or loses. The curve shows how many points each K is expected to lose against the best. "
    "It uses no true class of these images. The grey band is the plausible range."
)
_BY_BITS = (
    "Each image is linked to those most like it. The curve shows how well the best K categories explain those links "
    "and the labels: it is highest where categories are small and few links cross between them. The grey band is "
    "the plausible range."
)
_BY_LABELS = (
    "All images were clustered into K groups without labels, and the groups were checked against the labels. "
    "Too few groups merge known classes and too many split them. A flat top means that K is uncertain."
)


def checks(run: Run) -> None:
    _rediscovery(run)
    _evidence_for_k(run)
    _confounds(run)
    if skipped := run.manifest.skipped:
        st.subheader(f"Skipped files and rows: {len(skipped):,}", anchor=False)
        table(pd.DataFrame(skipped, columns=["skipped", "reason"]), "skipped")
    if launcher.has_command(run) and not read_only.is_on():
        st.subheader("The command that repeats this run", anchor=False)
        source = library.originals(run).source()
        words = commands.arguments("train", source, commands.departures(run.settings, run.method_info), "RUN")
        st.code(commands.shown(words), "bash", wrap_lines=True)


def _rediscovery(run: Run) -> None:
    st.subheader("Would it find a class that you had not labelled?", anchor=False)
    found, state = issues.rediscovery(run.images["hidden"].to_numpy(), run.store.start), run.state
    known = sorted(state.names[index] for index in set(state.evidence.label.tolist()) - {-1})
    if len(found):
        st.markdown(f"**{found['rediscovered'].sum()} of {len(found)}** hidden classes were rediscovered.")
        table(found, "rediscovery")
        st.caption("A class counts as rediscovered when most of its hidden images share a novel category of their own.")
    elif read_only.is_on():
        st.caption("This check trains again with some classes' labels hidden, which a read-only app cannot do.")
    elif not launcher.can_repeat(run) or len(known) < 2:
        st.caption(
            "This check trains again, so it needs an installed method, data on disk and two or more known classes."
        )
    else:
        with st.container(horizontal=True, vertical_alignment="bottom"):
            hidden = st.multiselect("Hide the labels of", known, max_selections=len(known) - 1, width=480)
            job = once.button("Train without them", lambda: _train_without(run, tuple(hidden)), disabled=not hidden)
        st.caption(
            "A second run trains from the cache without those labels. Its Checks tab then shows where they went."
        )
        if job:
            address.go("train", address.as_left("train"))


def _train_without(run: Run, hidden: tuple[str, ...]) -> Job:
    """Start a run like this one, as it has been corrected."""
    source, settings = launcher.repeated(run)
    return launcher.train(replace(source, hide=hidden), settings, library.unused_folder(f"{run.path.name}-check"))


def _evidence_for_k(run: Run) -> None:
    st.subheader(f"Why K = {run.k} categories?", anchor=False)
    if run.k_evidence.empty:
        st.caption("K was given, not estimated. Leave it on auto to see the evidence for a number.")
        return
    if "clouds" in run.k_evidence:
        st.caption("The images form that many separate, round clouds, so no other number comes near.")
        return
    figure = charts.k_evidence(run.k_evidence, run.k, run.summary.get("k_range"))
    caption = _BY_GAIN if "gain" in run.k_evidence else _BY_BITS if "bits" in run.k_evidence else _BY_LABELS
    chart(figure, caption, "evidence-for-k")


def _confounds(run: Run) -> None:
    st.subheader("Is a category only a site, a date or a camera?", anchor=False)
    names = library.derived(columns.groupable, run)
    if not names:
        st.caption(
            "Add such columns to your label table, or keep each site's images in a folder. They are checked here."
        )
        return
    for name, value in library.derived(columns.followed, run).items():
        st.markdown(plain(f"The categories follow “{name}”: agreement {value:.2f}, where 0 is chance and 1 the same."))
    suspect = library.derived(lambda run: columns.confounds(run.columns[columns.of_places(run)], run.state), run)
    if suspect.empty:
        st.caption("No category is made up of one value of a column or a folder.")
        return
    st.warning("Nearly all images of these categories share a value that most other images lack. Look at their cards.")
    table(suspect, "confounds")
