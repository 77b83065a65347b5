"""Patched views, attention, and what the background does to accuracy."""

import plotly.graph_objects as go
import streamlit as st

from gcd_app import components, library, view
from gcd_app.render import show
from gcd_app.text import plain
from gcd_app.widgets import chart
from gcd_core.analysis import shortcuts
from gcd_core.export import blocks
from gcd_core.export.figures import charts, style
from gcd_core.runs.reader import Run

_WITH_SSR = "Shortcut suppression (SSR) pulls images predicted as known to the right, and pushes novel ones left."


def views(runs: dict[str, Run]) -> None:
    lead = next(iter(runs.values()))
    rows = library.derived(Run.probes, lead).rows
    captions = lead.extras["shortcut"].iloc[rows].tolist() if "shortcut" in lead.extras else [""] * len(rows)
    explained = " Its background *agrees* with its class, or *conflicts*." if any(captions) else ""
    st.caption(f"Click an image.{explained}")
    telling = library.derived(lambda *each: shortcuts.most_informative_probe(list(each)), *runs.values())
    at = components.one_of(lead, rows, captions, "image", telling)
    if lead.truth[rows[at]] >= 0:
        st.markdown(f"True class: **{plain(lead.manifest.classes[lead.truth[rows[at]]])}**")
    show([library.derived(lambda *_: blocks.probed(runs, at), lead, *runs.values(), at)])
    st.caption(
        "ClearGCD's semantic view alignment (SVA) swaps an image's background for another "
        "class's, and trains the prediction to be the same as on the weak view, a plain crop. Bright areas are where "
        "the last block's class token attends."
    )


def backgrounds(runs: dict[str, Run]) -> None:
    shown = blocks.backgrounds(runs)
    if shown is None:
        st.info(
            "This needs true classes and a column named 'shortcut' that says, for each image, whether its background "
            "'agrees' or 'conflicts' with its class. The bundled shortcut runs have one."
        )
        st.button(f"Show {library.title(library.CLEARGCD)}", on_click=view.choose, args=(library.CLEARGCD,))
        return
    show([shown])


def bank(runs: dict[str, Run]) -> None:
    figures = style.on_one_axis([_similarities(run) for run in runs.values()])
    for side, (title, run), figure in zip(st.columns(len(runs)), runs.items(), figures, strict=True):
        with side:
            st.markdown(f"**{plain(title)}**")
            caption = _WITH_SSR if run.settings.get("ssr") else "This run did not use shortcut suppression (SSR)."
            chart(figure, caption, f"bank:{title}")


def _similarities(run: Run) -> go.Figure:
    table, what = library.derived(shortcuts.bank_similarity, run), "classes" if run.has_truth else "categories"
    groups = {
        f"{kind} {what}": (table["similarity"][table["kind"] == kind].to_numpy(), colour)
        for kind, colour in style.KINDS.items()
    }
    return charts.histograms(groups, "Cosine with the nearest known class's mean", "Unlabelled images (%)", (-0.3, 1))
